package sluice

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// A stored run is found by its name, so a later release must give the same one.
func TestTheNameOfARunNeverChanges(t *testing.T) {
	r := Request{
		Dataset: Dataset{Sources: []string{"https://ann:secret@example.org/data/?sig=today"}},
		Job:     Job{Command: []string{"wc", "{}"}, WorkDir: "/home/ann", Stdout: "{/}.txt"},
	}
	r.Job.Group = `\d+`
	if got := RunID(r); got != "run-c80dbd50f001" {
		t.Errorf("it is named %s", got)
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
