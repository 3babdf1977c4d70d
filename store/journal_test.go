package store_test

import (
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

func TestALogThatOutlivesItsJobBreaksNoCommit(t *testing.T) {
	s, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "journal"), store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	log := store.TaskLog{Task: model.TaskID{Job: 7, Number: 1}, Failed: true}
	if err := s.Commit(t.Context(), &store.Batch{Logs: []store.TaskLog{log}}); err != nil {
		t.Error(err)
	}
}
