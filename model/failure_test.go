package model

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestCauseGroup(t *testing.T) {
	for _, tc := range []struct{ path, cause, log, want string }{
		{"a/m31.fits", "exit status 3", "", "exit status 3"},
		{"a/m31.fits", "exit status 1", "reading\n\x1b[31mMemoryError\x1b[0m\n\n", "exit status 1: MemoryError"},
		{"orion.fits", "exit status 2", "50%\rno flat field for orion.png at line 17", "exit status 2: no flat field for … at line …"},
		{"two words.txt", "exit status 1", "gzip: two words.txt: not in gzip format", "exit status 1: gzip: …: not in gzip format"},
		{"f", "fetch https://host/f: 404 Not Found", "", "fetch …: 404 Not Found"},
		{"f", `the row "x y" has no URL`, "", "the row … has no URL"},
		{"f", "the worker says: no GPU", "no GPU\n", "the worker says: no GPU"},
		{"f", "exit status 1", "caf\xe9 1 2 3", "exit status 1: caf? …"},
	} {
		if got := CauseGroup(tc.cause, []byte(tc.log), []File{{Path: tc.path}}); got != tc.want {
			t.Errorf("%q with the log %q is in the group %q, want %q", tc.cause, tc.log, got, tc.want)
		}
	}
}

func TestOneFaultInAnyFilesIsOneGroup(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	groups := map[string]bool{}
	for range 500 {
		stem := fmt.Sprintf([]string{"run%d", "%x-left", "%o"}[random.IntN(3)], 1000+random.IntN(1e6))
		log := fmt.Appendf(nil, "started\n/staging/%d/%s.dat: checksum is %08x1 after %d bytes\n", random.Int(), stem, random.Uint32(), 1000+random.IntN(1e9))
		groups[CauseGroup("exit status 1", log, []File{{Path: stem + ".dat"}})] = true
	}
	if len(groups) != 1 {
		t.Errorf("got the groups %v, want one", groups)
	}
}
