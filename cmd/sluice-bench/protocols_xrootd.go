package main

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/wire"
)

func xrootdContest(t testing.TB, names []string, far *wire.End) contest {
	server := testbed.XRootDAt(t, far)
	c := onDisk("root://"+server.Address+"//data/", server)
	// xrdcp is told the names, which spares it the listing.
	var sources []string
	for _, name := range names {
		sources = append(sources, c.url+name)
	}
	xrdcp := func(flags ...string) []string {
		return slices.Concat([]string{"xrdcp", "--silent"}, flags, sources, []string{"{dir}/"})
	}
	// One xrdcp shares its connections among all its files, so several can do better.
	perProcess := (len(names) + 15) / 16
	script := fmt.Sprintf(`printf '%%s\n' "$@" | xargs -P 16 -n %d sh -c 'xrdcp --silent --parallel 16 --streams 8 "$@" .' -`, perProcess)
	c.fetchers = []rival{
		{"xrdcp", xrdcp()},
		{"xrdcp, tuned: 128 at once, 15 streams", xrdcp("--parallel", "128", "--streams", "15")},
		{"xrdcp, tuned: 16 processes, 8 streams each", append([]string{"sh", "-c", script, "-"}, sources...)},
	}
	return c
}
