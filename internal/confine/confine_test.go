package confine

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
)

func TestWhatIsAllowedNeverCoversWhatIsPrivate(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		top := ResolveLinks(t.TempDir())
		randomPath := func(depth int) string {
			path := top
			for range depth {
				path = filepath.Join(path, []string{"a", "ab", "b"}[random.IntN(3)])
			}
			return path
		}
		var files []string
		for range 20 {
			files = append(files, testbed.WriteFile(t, randomPath(3), nil, 0o600))
		}
		private := []string{randomPath(1 + random.IntN(3)), randomPath(3)}
		allowed := []string{randomPath(random.IntN(3)), randomPath(random.IntN(4))}
		// Links lead to one of the private paths, and the other is named through a link.
		if err := errors.Join(os.Symlink(private[0], top+"/to-private"), os.Symlink(top, top+"/loop")); err != nil {
			t.Fatal(err)
		}
		named := []string{private[0], strings.Replace(private[1], top, top+"/loop", 1)}

		covering := resolveAll(without(named, append(allowed, top+"/to-private")))
		for _, file := range files {
			want := isInsideAny(file, allowed) && !isInsideAny(file, private)
			if got := isInsideAny(file, covering); got != want {
				t.Fatalf("seed %d: %s is covered: %v; allowed %q, private %q, got %q", seed, file, got, allowed, private, covering)
			}
		}
		if slices.ContainsFunc(private, func(path string) bool { return isInsideAny(path, covering) }) {
			t.Fatalf("seed %d: %q covers one of %q, which may yet be created", seed, covering, private)
		}
	}
}

func TestAWrappersValuesStayInTheirWords(t *testing.T) {
	w := Wrapper{"run", "--as={account} now", "--ro {read} {read}", "--rw={write}", "--cd", "{workdir}"}
	got := w.Expand(WrapperValues{Account: "ann", WorkDir: "/w", Read: []string{"/a b", "/{account}; $x"}})
	want := []string{"run", "--as=ann now", "--ro", "/a b", "/a b", "--ro", "/{account}; $x", "/{account}; $x", "--cd", "/w"}
	if !slices.Equal(got, want) || w.Check() != nil {
		t.Errorf("got %q, %v; want %q", got, w.Check(), want)
	}
	for _, wrong := range []Wrapper{{"sudo", "-u", "{user}"}, {"{read}:{write}"}} {
		if wrong.Check() == nil {
			t.Errorf("%q was accepted", wrong)
		}
	}
}

func TestAMachineThatCannotConfineNeedsAWrapper(t *testing.T) {
	for _, machine := range []Support{{}, {Landlock: 5, Seccomp: true}, {Landlock: 6}} {
		if _, err := newSandbox(Policy{Account: "ann"}, machine); !errors.Is(err, ErrUnsupported) {
			t.Errorf("%+v: got %v", machine, err)
		}
		for _, policy := range []Policy{{Wrapper: Wrapper{"sudo"}}, {BestEffort: true}} {
			if _, err := newSandbox(policy, machine); err != nil {
				t.Errorf("%+v under %+v: %v", machine, policy, err)
			}
		}
	}
}
