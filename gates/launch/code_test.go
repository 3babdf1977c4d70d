package launch_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/gates/launch"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

func TestAFolderIsShippedAndCoveredByTheDigest(t *testing.T) {
	dir := t.TempDir()
	put := func(name, text string) { testbed.WriteFile(t, filepath.Join(dir, name), []byte(text), 0o600) }
	put("app.xml", `<application><node name="a"/>
		<stage name="s" node="a"><filter src="code/bin/main.sh" folder="code"/></stage></application>`)
	put("code/bin/main.sh", "#!/bin/sh\ncd \"${0%/*}/..\"; cat lib/word; find . -type f | sort\n")
	put("shared/word", "first\n")
	put("code/.git/config", "")
	if err := os.Symlink("../shared", filepath.Join(dir, "code/lib")); err != nil {
		t.Fatal(err)
	}
	reload := func() *launch.Application {
		a, err := launch.Load(t.Context(), filepath.Join(dir, "app.xml"), nil, launch.Library{})
		if err != nil {
			t.Fatal(err)
		}
		return a
	}

	first := reload()
	put("code/__pycache__/x.pyc", "")
	if reload().Digest != first.Digest {
		t.Error("a cache of Python's changed the digest")
	}
	put("shared/word", "second\n")
	if reload().Digest == first.Digest {
		t.Error("a changed file left the digest as it was")
	}
	if got := mustRun(t, first, apart); got != "first\n./bin/main.sh\n./lib/word\n" {
		t.Errorf("the node printed %q", got)
	}
}

func TestFoldersThatCannotBeShipped(t *testing.T) {
	script := write(t, "main.sh", "")
	large := filepath.Join(filepath.Dir(script), "large")
	if err := errors.Join(os.WriteFile(large, nil, 0o600), os.Truncate(large, 256<<20+1)); err != nil {
		t.Fatal(err)
	}
	for folder, want := range map[string]string{
		t.TempDir():            "inside the folder",
		"https://repo.invalid": "only a local folder",
		filepath.Dir(script):   "over the limit",
	} {
		_, err := tryLoad(t, "", `<stage name="s"><filter src="`+script+`" folder="`+folder+`"/></stage>`, nil)
		wantError(t, err, want)
		if !errors.Is(err, model.ErrInvalid) {
			t.Errorf("%v is not ErrInvalid", err)
		}
	}
}

// Checkpoints store the digest. This one follows the first release's formula.
func TestTheDigestOfAnApplicationIsStable(t *testing.T) {
	t.Chdir(t.TempDir())
	testbed.WriteFile(t, "s.py", []byte("code\n"), 0o600)
	testbed.WriteFile(t, "app.xml", []byte(`<application><setting name="a"/><stage name="s"><program src="s.py"/></stage></application>`), 0o600)
	a, err := launch.Load(t.Context(), "app.xml", map[string]string{"a": "b"}, launch.Library{})
	if err != nil {
		t.Fatal(err)
	}
	if want := model.Digest("sha256:e838db995cb7b59e68d51d02227742032f165fa6d7ca85b60f6149bfe401d35f"); a.Digest != want {
		t.Errorf("the digest is %s, want %s", a.Digest, want)
	}
}
