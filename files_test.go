package sluice_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/model"
)

// readAll returns what each file holds, and breaks out of the loop while it has the one at position stopAt.
func readAll(t *testing.T, site *sluice.Site, r sluice.Request, stopAt int) (contents []string) {
	t.Helper()
	for task, err := range site.Files(t.Context(), r) {
		if err != nil {
			t.Error(err)
			break
		}
		content, err := os.ReadFile(task.Path())
		if err != nil {
			t.Error(err)
		}
		contents = append(contents, string(content))
		if len(contents) == stopAt {
			break
		}
	}
	return contents
}

func TestANamedLoopResumesAtTheFileThatItBrokeOutOf(t *testing.T) {
	t.Parallel()
	site := openSite(t, sluice.Options{})
	request := sluice.Request{Dataset: numberedFiles(t, 5), Job: sluice.Job{Name: "loop"}}
	first := readAll(t, site, request, 3)
	rest := readAll(t, site, request, 0)
	if len(rest) != 3 || rest[0] != first[2] {
		t.Errorf("the loop saw %q and then %q", first, rest)
	}
	if again := readAll(t, site, request, 0); len(again) > 0 {
		t.Errorf("a loop that was done saw %q", again)
	}
}

func TestLoopsWithoutANameShareASiteAndLeaveNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	site := openSite(t, sluice.Options{Dir: dir})
	request := sluice.Request{Dataset: numberedFiles(t, 20)}
	var loops sync.WaitGroup
	for _, stopAt := range []int{0, 0, 7} {
		loops.Go(func() {
			contents := readAll(t, site, request, stopAt)
			slices.Sort(contents)
			if distinct := len(slices.Compact(contents)); distinct != 20 && distinct != stopAt {
				t.Errorf("a loop saw %q", contents)
			}
		})
	}
	loops.Wait()
	if status := site.Status(); len(status.Jobs)+len(status.Datasets) > 0 {
		t.Errorf("the site still has %+v", status)
	}
	if err := site.Close(); err != nil {
		t.Fatal(err)
	}
	if left := stagedFiles(t, dir); len(left) > 0 {
		t.Errorf("still staged: %q", left)
	}
}

func TestALoopEndsWithAnErrorIfAFileIsMissing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "here"), "x")
	writeFile(t, filepath.Join(dir, "list.txt"), "here\nmissing\n")
	request := sluice.Request{Dataset: sluice.Dataset{Listing: model.Listing{Lists: []string{filepath.Join(dir, "list.txt")}}}}
	var errs []error
	for _, err := range openSite(t, sluice.Options{}).Files(t.Context(), request) {
		errs = append(errs, err)
	}
	if len(errs) != 2 || errs[0] != nil || !errors.Is(errs[1], sluice.ErrTasksFailed) {
		t.Errorf("the loop got %v", errs)
	}
}

func TestAFileStaysWhileTheLoopHasItThoughItsContextEnds(t *testing.T) {
	t.Parallel()
	site := openSite(t, sluice.Options{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var last error
	for task, err := range site.Files(ctx, sluice.Request{Dataset: numberedFiles(t, 50)}) {
		last = err
		if err != nil {
			continue
		}
		cancel()
		if _, err := os.Stat(task.Path()); err != nil {
			t.Error(err)
		}
	}
	if !errors.Is(last, context.Canceled) {
		t.Errorf("the loop ended with %v", last)
	}
}

func TestEachRetriesAFunctionThatFails(t *testing.T) {
	t.Parallel()
	site := openSite(t, sluice.Options{})
	request := sluice.Request{Dataset: numberedFiles(t, 4), Job: sluice.Job{Retries: 1}}
	var tried sync.Map
	status, err := site.Each(t.Context(), request, func(_ context.Context, task sluice.Task) error {
		name := task.Files[0].Name()
		if _, again := tried.LoadOrStore(name, true); name == "03" || name == "02" && !again {
			return errors.New("bad file")
		}
		return nil
	})
	if want := (model.TaskCounts{Total: 4, Done: 3, Failed: 1}); status.Tasks != want || !errors.Is(err, sluice.ErrTasksFailed) {
		t.Errorf("got %+v and %v", status.Tasks, err)
	}
}
