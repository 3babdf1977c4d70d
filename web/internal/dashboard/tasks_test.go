package dashboard_test

import (
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func TestTasksAreFoundPagedAndRetriedByCause(t *testing.T) {
	t.Parallel()
	s, b := newSite(t, "10MB", 2), newBrowser(t)
	s.addDataset("survey", smallFiles(t, 150))
	const script = `[ {#} -le 12 ] || [ -e mended ] && exit
		[ {#} -eq 77 ] && echo MemoryError >&2 || echo "no flat field for {/}" >&2; exit 1`
	s.run("survey", model.JobSpec{Name: "odd", Shell: script, KeepGoing: true, WorkDir: s.dir})
	s.awaitState("odd", model.JobFailed)

	s.signIn(b, s.token, "/jobs/odd")
	b.until(`document.querySelector(".tiles .gauge .done").width.baseVal.valueInSpecifiedUnits === 8`)
	b.sees("#failures tr:last-child", "MemoryError")
	b.inspect("job-failures")
	b.click("#failures tbody a")
	b.sees(".pager", "1 to 50 of 137")
	for _, step := range []struct{ link, span, firstTask string }{
		{"next", "51 to 100", "Task 63"},
		{"last", "101 to 137", "Task 114"},
		{"previous", "51 to 100", "Task 63"},
		{"first", "1 to 50", "Task 13"},
	} {
		b.click("#" + step.link + "-page")
		b.sees(".pager", step.span)
		b.sees("tbody tr:first-child", step.firstTask)
	}
	b.inspect("tasks-group")
	testbed.WriteFile(t, filepath.Join(s.dir, "mended"), nil, 0o644)
	b.click("#retry-group button")
	b.sees(".windows", "Done 149")
	b.sees(".windows", "Failed 1")

	b.open(s.url + "/jobs/odd/tasks?page=99")
	b.sees(".pager", "101 to 150 of 150")
	b.fill("search", "F000076")
	b.sees(".pager", "1 to 1 of 1")
	b.inspect("tasks-search")
	b.click("tbody a")
	b.sees("#log", "MemoryError")
	b.click("#retry-task button")
	b.sees("h1", "Task 77 done")
	b.inspect("task-done")
}

func TestATasksPageIsLiveWhileItRuns(t *testing.T) {
	t.Parallel()
	s, b := newSite(t, "10MB", 2), newBrowser(t)
	s.addDataset("survey", smallFiles(t, 1))
	const script = `for step in first second; do echo $step; until [ -e $step ]; do sleep 0.05; done; done`
	s.run("survey", model.JobSpec{Name: "slow", Shell: script, WorkDir: s.dir})

	s.signIn(b, s.token, "/jobs/slow/tasks?state=running")
	b.click("tbody a")
	b.sees("h1", "Task 1 running")
	b.sees("#log", "first")
	testbed.WriteFile(t, filepath.Join(s.dir, "first"), nil, 0o644)
	b.sees("#log", "second")
	b.inspect("task-running")
	testbed.WriteFile(t, filepath.Join(s.dir, "second"), nil, 0o644)
	b.sees("h1", "Task 1 done")
}

func TestAnAuthorDownloadsOutputs(t *testing.T) {
	t.Parallel()
	s, b := newSite(t, "10MB", 2), newBrowser(t)
	token := s.tokenFor(api.Author, "imaging").Secret
	author := s.as(token)
	_, err := author.AddDataset(t.Context(), model.DatasetSpec{Name: "survey", Sources: []string{smallFiles(t, 60)}})
	check(t, err)
	_, err = author.Submit(t.Context(), api.JobRequest{JobSpec: model.JobSpec{Name: "heads", Datasets: []string{"survey"}}, Template: "head"})
	check(t, err)
	s.awaitState("heads", model.JobDone)
	const downloadedSize = `fetch(document.querySelector(".output a").href).then(r => r.blob()).then(b => b.size)`

	s.signIn(b, token, "/jobs/heads/tasks/3")
	b.sees(".output", "f000002.dat.head")
	if size := must[int](b, downloadedSize); size != 10 {
		t.Errorf("a task's output has %d bytes, want 10", size)
	}
	b.open(s.url + "/jobs/heads")
	b.sees(".facts", "head")
	b.click(`[href$="/outputs"]`)
	b.click("#next-page")
	b.sees(".pager", "51 to 60")
	if size := must[int](b, downloadedSize); size != 10 {
		t.Errorf("an output has %d bytes, want 10", size)
	}
	b.inspect("outputs")
	b.click("#previous-page")
	b.sees(".pager", "1 to 50")
	b.click("#delete-outputs button")
	b.sees(".empty", "no outputs")
}
