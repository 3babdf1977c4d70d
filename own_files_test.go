package sluice_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/testbed"
)

func TestARunsOwnFilesAreNotItsInputsUntilItIsRemoved(t *testing.T) {
	t.Parallel()
	source := t.TempDir()
	testbed.WriteFile(t, filepath.Join(source, "a.dat"), []byte("a"), 0o644)
	failedList := testbed.WriteFile(t, filepath.Join(source, "failed.csv"), []byte("url"), 0o644)
	redirected, err := os.Create(filepath.Join(source, "all.txt"))
	if err != nil {
		t.Fatal(err)
	}
	defer redirected.Close()
	request := sluice.Request{Dataset: sluice.Dataset{Sources: []string{source}}}
	request.Job = sluice.Job{Name: "echo", Command: []string{"echo"}, WorkDir: source, JobLog: "log.tsv"}
	dir := t.TempDir()
	wantTasks := func(when string, options sluice.Options, want int64) {
		t.Helper()
		options.Dir, options.Budget = dir, 1e6
		site, err := sluice.Open(t.Context(), options)
		if err != nil {
			t.Fatal(err)
		}
		defer site.Close()
		if status, err := site.Run(t.Context(), request); err != nil || status.Tasks.Total != want {
			t.Fatalf("%s there are %d tasks, want %d: %v", when, status.Tasks.Total, want, err)
		}
	}
	writing := sluice.Options{Stdout: redirected, OwnFiles: []string{failedList}}
	wantTasks("at first", writing, 1)
	wantTasks("the second time", writing, 1)

	request.Job.JobLog = ""
	request.Fresh = true
	wantTasks("in a fresh start that writes elsewhere", sluice.Options{}, 1)

	directory, err := sluice.OpenDirectory(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	defer directory.Close()
	if err := directory.Remove(t.Context(), "echo"); err != nil {
		t.Fatal(err)
	}
	wantTasks("once the run has been removed", sluice.Options{}, 4)
}
