package sluice_test

import (
	"errors"
	"testing"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

// startBlocked starts a run whose tasks never end, and waits until one is running.
func startBlocked(t *testing.T, site *sluice.Site) *sluice.Run {
	t.Helper()
	run, err := site.Start(t.Context(), sluice.Request{Dataset: numberedFiles(t, 4), Job: sluice.Job{Shell: ": {}; sleep 600"}})
	if err != nil {
		t.Fatal(err)
	}
	testbed.Await(t, "a task runs", func() bool { return run.Status().Running > 0 })
	return run
}

func openDirectory(t *testing.T, path string) *sluice.Directory {
	t.Helper()
	directory, err := sluice.OpenDirectory(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { directory.Close() })
	return directory
}

func TestARunCanBeCancelledFromOutsideButNotRemoved(t *testing.T) {
	t.Parallel()
	site := openSite(t, sluice.Options{})
	run := startBlocked(t, site)
	directory := openDirectory(t, site.Dir())
	if err := directory.Remove(t.Context(), run.Name); !errors.Is(err, sluice.ErrLocked) {
		t.Errorf("removing it gives %v", err)
	}
	if err := directory.Cancel(t.Context(), run.Name); err != nil {
		t.Fatal(err)
	}
	if err := run.Wait(t.Context()); !errors.Is(err, sluice.ErrCancelled) {
		t.Errorf("the run ended with %v", err)
	}
}

func TestRemovingAStoppedRunLeavesNoRecordAndNoFile(t *testing.T) {
	t.Parallel()
	site := openSite(t, sluice.Options{})
	run := startBlocked(t, site)
	if err := site.Close(); err != nil {
		t.Fatal(err)
	}
	if len(stagedFiles(t, site.Dir())) == 0 {
		t.Fatal("nothing was staged")
	}
	directory := openDirectory(t, site.Dir())
	if err := directory.Remove(t.Context(), run.Name); err != nil {
		t.Fatal(err)
	}
	if _, err := directory.Job(t.Context(), run.Name); !errors.Is(err, model.ErrNotFound) {
		t.Errorf("looking it up gives %v", err)
	}
	if left := stagedFiles(t, site.Dir()); len(left) > 0 {
		t.Errorf("still staged: %q", left)
	}
}
