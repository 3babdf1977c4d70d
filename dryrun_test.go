package sluice_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

func TestADryRunRefusesWhatARunDoes(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*sluice.Request){
		"limits":       func(r *sluice.Request) { r.Dataset.Limits = model.Limits{Lower: 2e6, Upper: 1e6} },
		"name":         func(r *sluice.Request) { r.Job.Name = "a b" },
		"place":        func(r *sluice.Request) { r.Job.On = "bogus" },
		"program":      func(r *sluice.Request) { r.Job.Command = []string{"no-such-program"} },
		"placeholder":  func(r *sluice.Request) { r.Job.Command = []string{"true", "{pth}"} },
		"shared file":  func(r *sluice.Request) { r.Job.With = map[string]string{"ref": "missing"} },
		"same output":  func(r *sluice.Request) { r.Job.Stdout = "same.txt" },
		"source":       func(r *sluice.Request) { r.Dataset.Sources = []string{"missing/"} },
		"endless list": func(r *sluice.Request) { r.Dataset.Follow, r.Job.Epochs = true, 2 },
		"destination": func(r *sluice.Request) {
			r.Job.UploadTo = "bogus://host/"
			r.Job.Stdout = "{out}/{/}"
		},
		"pipeline": func(r *sluice.Request) {
			r.Job.Command = nil
			r.Job.Pipeline = &model.Pipeline{App: "missing.xml"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := sluice.Request{Dataset: numberedFiles(t, 2), Job: sluice.Job{Command: []string{"true"}, WorkDir: t.TempDir()}}
			spoil(&r)
			options := sluice.Options{Dir: t.TempDir(), Budget: 10e6}
			_, dryErr := sluice.DryRun(t.Context(), options, r)
			_, runErr := openSite(t, options).Run(t.Context(), r)
			if runErr == nil || !errors.Is(dryErr, model.ErrInvalid) {
				t.Errorf("a run gives %v, and a dry run %v", runErr, dryErr)
			}
		})
	}
}

func TestADryRunKnowsWhatIsDoneAndChangesNothing(t *testing.T) {
	t.Parallel()
	options := sluice.Options{Dir: t.TempDir(), Budget: 10e6}
	work := t.TempDir()
	r := sluice.Request{Dataset: numberedFiles(t, 5), Job: sluice.Job{Shell: "touch {/}", WorkDir: work}}
	trial := r
	trial.Job.First = 2
	site := openSite(t, options)
	if _, err := site.Run(t.Context(), trial); err != nil {
		t.Fatal(err)
	}
	for fresh, done := range map[bool]int64{false: 2, true: 0} {
		r.Fresh = fresh
		plan, err := sluice.DryRun(t.Context(), options, r)
		if err != nil {
			t.Fatal(err)
		}
		want := sluice.Amount{Files: 5 - done, Bytes: model.Bytes(2 * (5 - done))}
		if plan.Tasks.Done != done || plan.ToFetch != want || plan.WouldFail != 0 {
			t.Errorf("with Fresh %v, the plan is %+v", fresh, plan)
		}
	}
	if made, _ := os.ReadDir(work); len(made) != 2 {
		t.Errorf("these tasks have run: %v", made)
	}
	r.Fresh = false
	run, err := site.Start(t.Context(), r)
	if err != nil || run.DoneAlready != 2 {
		t.Errorf("afterwards, a run gives %+v, %v", run, err)
	}
}

func TestADryRunTriesTheServersOfAList(t *testing.T) {
	t.Parallel()
	server := testbed.Nginx(t)
	server.Write(t, "here", []byte("x"))
	for file, wouldFail := range map[string]int64{"here": 0, "missing": 1} {
		list := filepath.Join(t.TempDir(), "list.txt")
		writeFile(t, list, server.URL+file+"\n")
		plan, err := sluice.DryRun(t.Context(), sluice.Options{Dir: t.TempDir(), Budget: 10e6}, sluice.Request{
			Dataset: sluice.Dataset{Listing: model.Listing{Lists: []string{list}}},
			Job:     sluice.Job{Command: []string{"true"}},
		})
		if err != nil || plan.WouldFail != wouldFail || int64(len(plan.Unreachable)) != wouldFail {
			t.Errorf("for %s, got %+v, %v", file, plan, err)
		}
	}
}

func TestADryRunCountsWhatWouldBeFetched(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		grouping     model.Grouping
		tasks, files int64
	}{
		"a window fetches each file once": {model.Grouping{Window: "3"}, 8, 10},
		"each epoch fetches all again":    {model.Grouping{Epochs: 50_000}, 500_000, 500_000},
	} {
		plan, err := sluice.DryRun(t.Context(), sluice.Options{Dir: t.TempDir(), Budget: 10e6}, sluice.Request{
			Dataset: numberedFiles(t, 10),
			Job:     sluice.Job{Command: []string{"true"}, Grouping: tc.grouping},
		})
		if err != nil || plan.Tasks.Total != tc.tasks || plan.ToFetch.Files != tc.files {
			t.Errorf("%s: got %+v, %v", name, plan, err)
		}
	}
}
