package local

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

// The test signals as Slurm does, in the worst order: Sluice hears last, when the task has exited with 0.
func TestTheEndOfASlurmJobIsNoSuccess(t *testing.T) {
	t.Setenv("SLURM_JOB_ID", "1")
	f := newFixture(t, model.JobSpec{Shell: "echo part of {/}", Stdout: "out{#}"}, Options{})
	if got := f.Run(t.Context(), attempt(1)); got.Result != executor.Succeeded {
		t.Fatalf("with no signal, the outcome is %+v", got)
	}
	if err := f.slurm.sleeper.Process.Signal(syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	ctx, terminate := context.WithCancel(t.Context())
	ended := make(chan executor.Outcome, 1)
	go func() { ended <- f.Run(ctx, attempt(2)) }()
	testbed.Await(t, "the task has exited", func() bool {
		f.slurm.mu.Lock()
		defer f.slurm.mu.Unlock()
		return len(ended) > 0 || !f.slurm.woken.IsZero()
	})
	terminate()
	if got := <-ended; got.Result != executor.Returned {
		t.Errorf("the outcome is %+v, want the task returned", got)
	}
	if _, err := os.Stat(filepath.Join(f.dir, "out2")); err == nil {
		t.Error("its output has appeared")
	}
}
