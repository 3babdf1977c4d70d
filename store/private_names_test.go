package store

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/sluice/sluice/model"
)

// openUpgraded makes a journal of format 5 with some rows, and opens it.
func openUpgraded(t *testing.T, rows string) *Store {
	t.Helper()
	path := filepath.Join(t.TempDir(), "journal")
	old := &Store{writer: pool(path, "_foreign_keys=on", 1)}
	migrator, err := old.migrator()
	check(t, err)
	_, err = migrator.UpTo(t.Context(), 5)
	check(t, err)
	_, err = old.writer.Exec(rows)
	check(t, err)
	check(t, old.writer.Close())
	return openJournal(t, path, Options{})
}

func TestAuthorsNamesFromFormat5BecomeTheirOwn(t *testing.T) {
	s := openUpgraded(t, `
		INSERT INTO datasets (name, owner, spec) VALUES ('z', '', '{"name": "z"}'), ('raw', 'ann', '{"name": "raw"}'),
			('train/ref', 'ann', '{"name": "train/ref"}');
		INSERT INTO jobs (name, owner, spec, state, started) VALUES
			('train', 'ann', '{"name": "train", "datasets": ["z", "raw"], "lease": true}', 'running', 1),
			('check', '', '{"name": "check", "datasets": ["raw"]}', 'done', 1);
		INSERT INTO series VALUES (1, 'job', 'train', 'ann', 'm', 0), (2, 'host', 'ftp://h', 'ann', 'm', 0)`)
	for name, datasets := range map[string][]string{"ann:train": {"z", "ann:raw"}, "check": {"ann:raw"}} {
		job, err := s.Job(t.Context(), name)
		if err != nil || job.Name != name || !slices.Equal(job.Datasets, datasets) || job.Lease != (job.Owner == "ann") {
			t.Errorf("job %s is %+v (%v)", name, job.Job, err)
		}
	}
	names, err := collect(t.Context(), s, scanOne[string], `SELECT name FROM datasets WHERE name = spec ->> 'name' ORDER BY id`)
	if want := []string{"z", "ann:raw", model.FullName("ann", "train/ref")}; err != nil || !slices.Equal(names, want) {
		t.Errorf("the datasets are %q (%v)", names, err)
	}
	subjects, err := collect(t.Context(), s, scanOne[string], `SELECT subject FROM series ORDER BY id`)
	if err != nil || !slices.Equal(subjects, []string{"ann:train", "ftp://h"}) {
		t.Errorf("the series are of %q (%v)", subjects, err)
	}
}
