package batch

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

// These tests cover what a Slurm of one cluster, with no accounting, cannot be made to say.

func TestSlurmListing(t *testing.T) {
	for listed, want := range map[string]phase{
		"7|REVOKED|tag-a|None":                            absent,
		"7|REVOKED|tag-a|None\n7|RUNNING|tag-a|None":      running,
		"CLUSTER: other\n7|PENDING|tag-a|Priority":        queued,
		"7|PENDING|tag-a|PartitionNodeLimit":              queued,
		"7|PENDING|tag-a|QOSMaxCpuPerUserLimit":           queued,
		"7|PENDING|tag-a|AccountNotAllowed":               held,
		"7|PENDING|tag-a|QOSMaxMemoryPerNode":             held,
		"7|PENDING|tag-a|AssocMaxWallDurationPerJobLimit": held,
	} {
		if got := parseSlurmListing(listed, "tag")["a"].phase; got != want {
			t.Errorf("%q gives phase %d, want %d", listed, got, want)
		}
	}
}

func TestEveryCommandGoesToTheClusterThatSbatchUses(t *testing.T) {
	for _, tc := range []struct{ args, env []string }{
		{args: []string{"-Mother"}},
		{args: []string{"--clusters=other"}, env: []string{"SBATCH_CLUSTERS=first"}},
		{env: []string{"SBATCH_CLUSTERS=other", "SLURM_CLUSTERS=first"}},
	} {
		s := newSlurm(tools{env: slices.Clone(tc.env)}, tc.args)
		got, err := s.run(t.Context(), "", "", "printenv", "SLURM_CLUSTERS")
		if err != nil || got != "other\n" {
			t.Errorf("%+v: commands go to %q, %v", tc, got, err)
		}
	}
	err := newSlurm(tools{}, []string{"-Ma,b"}).validate(t.Context(), request{})
	if field, ok := errors.AsType[*model.FieldError](err); !ok || field.Field != "submit_args" {
		t.Errorf("two clusters gave %v", err)
	}
}

func TestOnlyTemporaryRefusalsPassTheDryRun(t *testing.T) {
	const policy = "allocation failure: Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
	bin := t.TempDir()
	testbed.WriteFile(t, filepath.Join(bin, "sbatch"), []byte("#!/bin/sh\necho \"$REFUSAL\" >&2; exit 1\n"), 0o755)
	t.Setenv("PATH", bin)
	for refusal, temporary := range map[string]bool{
		policy: false,
		"QOSMaxWallDurationPerJobLimit " + policy:              false,
		"a message from the site's own plugin":                 false,
		"QOSMaxSubmitJobPerUserLimit " + policy:                true,
		"Unable to contact slurm controller (connect failure)": true,
	} {
		err := newSlurm(tools{env: []string{"REFUSAL=" + refusal}}, nil).validate(t.Context(), request{folder: bin})
		if errors.Is(err, model.ErrInvalid) == temporary {
			t.Errorf("%q gave %v", refusal, err)
		}
	}
}

// A stuckSystem has one job, which never leaves its queue.
type stuckSystem struct {
	slurm
	listings atomic.Int64
}

func (s *stuckSystem) list(context.Context, string) (map[string]queueEntry, error) {
	s.listings.Add(1)
	return map[string]queueEntry{"a": {id: "7", phase: leaving}}, nil
}

func TestTheQueueIsListedSeldom(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		system := &stuckSystem{}
		p := startPoller(system, "tag")
		defer p.stop()
		defer p.subscribe()()
		time.Sleep(40 * time.Second)
		if n := system.listings.Swap(0); n < 3 || n > 10 {
			t.Errorf("it was listed %d times in the first 40 s", n)
		}
		if _, err := p.remove("a"); err == nil {
			t.Error("a job that stayed was taken to be gone")
		}
		if n := system.listings.Load(); n < 3 || n > 15 {
			t.Errorf("it was listed %d times in %v of waiting for a job to leave", n, removeTimeout)
		}
	})
}

func TestInstallTriesAgainAfterAnError(t *testing.T) {
	q := &queue{dir: filepath.Join(t.TempDir(), "batch")}
	testbed.WriteFile(t, q.dir, nil, 0o600)
	if _, err := q.install(); err == nil {
		t.Fatal("a file was used as the queue's directory")
	}
	if err := errors.Join(os.Remove(q.dir), os.Mkdir(q.dir, 0o700)); err != nil {
		t.Fatal(err)
	}
	if program, err := q.install(); err != nil || !exists(filepath.Join(q.dir, program)) {
		t.Errorf("the second try gave %q, %v", program, err)
	}
}

func TestTransferredJobsAreFollowedOnlyFromTheirSubmitHost(t *testing.T) {
	q := &queue{dir: t.TempDir(), cluster: model.Cluster{On: model.HTCondor, Transfer: true}}
	testbed.WriteFile(t, filepath.Join(q.folder("a"), specFile), nil, 0o600)
	if _, err := q.install(); err != nil || q.checkSubmitHost() != nil {
		t.Fatalf("on the same host: %v, %v", err, q.checkSubmitHost())
	}
	if err := save(filepath.Join(q.dir, submitHostFile), "login2.invalid"); err != nil {
		t.Fatal(err)
	}
	if err := q.checkSubmitHost(); !errors.Is(err, model.ErrInvalid) {
		t.Errorf("on another host: %v", err)
	}
}
