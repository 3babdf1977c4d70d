package sluice

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func wordCount(source string) Request {
	r := Request{
		Dataset: Dataset{Sources: []string{source}},
		Job:     Job{Command: []string{"wc", "{}"}, WorkDir: "/home/ann", Stdout: "{/}.txt"},
	}
	r.Job.Group = `\d+`
	return r
}

// The names here are those that release 0.1.0 gave.
func TestARunKeepsItsName(t *testing.T) {
	if got := RunID(wordCount("https://ann:secret@example.org/data/")); got != "run-b3608d525ca3" {
		t.Errorf("it is named %s", got)
	}
	stored := wordCount("https://ann@example.org/data/?sig=yesterday").named("run-c80dbd50f001")
	signedAgain := wordCount("https://ann:secret@example.org/data/?sig=today").continuing([]Request{stored})
	if signedAgain.Job.Name != stored.Job.Name {
		t.Errorf("with a new signature, it is named %s", signedAgain.Job.Name)
	}
}

func TestSourcesThatDifferOnlyInAKeyAreDifferentRuns(t *testing.T) {
	first := wordCount("https://example.org/download?key=a.nc").continuing(nil)
	if second := wordCount("https://example.org/download?key=b.nc").continuing([]Request{first}); second.Job.Name == first.Job.Name {
		t.Errorf("both are named %s", first.Job.Name)
	}
}

func TestAPathThroughALinkIsTheSameRun(t *testing.T) {
	top := t.TempDir()
	for _, folder := range []string{"real/in", "other/in"} {
		if err := os.MkdirAll(filepath.Join(top, folder), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("real", filepath.Join(top, "link")); err != nil {
		t.Fatal(err)
	}
	from := func(folder, name string) Request {
		r, err := Request{
			Dataset: Dataset{Sources: []string{"in/*.txt"}},
			Job:     Job{Name: name, Command: []string{"wc"}, WorkDir: filepath.Join(top, folder), With: map[string]string{"ref": "in"}},
		}.Resolve()
		if err != nil {
			t.Fatal(err)
		}
		return r
	}
	for _, name := range []string{"", "named"} {
		for _, order := range [][2]string{{"real", "link"}, {"link", "real"}} {
			first := from(order[0], name).continuing(nil)
			second := from(order[1], name).continuing([]Request{first})
			if second.Job.Name != first.Job.Name || !slices.Equal(second.Dataset.Sources, first.Dataset.Sources) {
				t.Errorf("%v: %s on %q became %s on %q", order, first.Job.Name, first.Dataset.Sources, second.Job.Name, second.Dataset.Sources)
			}
		}
	}
	first := from("real", "").continuing(nil)
	if other := from("other", "").continuing([]Request{first}); other.Job.Name == first.Job.Name {
		t.Errorf("a run in another folder took the name %s", first.Job.Name)
	}
}
