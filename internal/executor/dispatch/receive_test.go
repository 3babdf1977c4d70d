package dispatch

import (
	"archive/tar"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/node/protocol"
	"github.com/sluice/sluice/model"
)

// receiveStray takes in a file that a task has left in its working directory, and does not publish it yet.
func receiveStray(t *testing.T, d *Dispatcher, task int64, name, text string) *receipt {
	t.Helper()
	r := &receipt{dispatcher: d, attempt: executor.Attempt{Task: model.Task{TaskID: model.TaskID{Number: task}}}}
	header := &tar.Header{Typeflag: tar.TypeReg, Name: path.Join(protocol.WorkFolder, name), Mode: 0o644}
	if err := r.store(header, strings.NewReader(text)); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestATasksNextAttemptClearsAwayTheStrayThatAKillHasLeft(t *testing.T) {
	d := newIdleDispatcher(t, 2)
	defer d.Close(t.Context(), false)
	// A site that is killed closes no receipt.
	receiveStray(t, d, 1, "notes", "half")
	again := receiveStray(t, d, 1, "notes", "whole")
	other := receiveStray(t, d, 2, "notes", "another task's")
	if err := again.publish(&executor.Outcome{Result: executor.Succeeded}); err != nil {
		t.Fatal(err)
	}
	again.close()
	other.close()

	if got, err := os.ReadFile(filepath.Join(d.job.WorkDir, "notes")); string(got) != "whole" {
		t.Errorf("the file holds %q (%v)", got, err)
	}
	if entries, _ := os.ReadDir(d.job.WorkDir); len(entries) != 1 {
		t.Errorf("the working directory has %v", entries)
	}
}
