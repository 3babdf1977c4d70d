package web_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func findTasks(t *testing.T, s *apitest.Site, query url.Values) (numbers []int64, total int64) {
	t.Helper()
	page := apitest.Decode[api.TaskPage](t, s.Admin.Send(http.StatusOK, "GET /jobs/j/tasks?"+query.Encode(), ""))
	for _, task := range page.Items {
		numbers = append(numbers, task.Number)
	}
	return numbers, page.Total
}

func failureGroups(t *testing.T, s *apitest.Site) []model.FailureGroup {
	t.Helper()
	return apitest.Decode[api.Page[model.FailureGroup]](t, s.Admin.Send(http.StatusOK, "GET /jobs/j/failures", "")).Items
}

func TestASearchFindsWhatAScanOfAllTasksWould(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 1))
	s := apitest.Serve(t, "")
	for i := range 120 {
		s.Write(fmt.Sprintf("files/%s/%03d%s.dat", []string{"Émile", "b_c", "d%"}[random.IntN(3)], i, []string{"", " x"}[random.IntN(2)]), "x")
	}
	s.Admin.NewDataset("d", s.Path("files"))
	s.Admin.NewJob("j", "d", `"lease": true, "batch": 2, "keep_going": true`)
	for range 40 {
		lease := s.Admin.TakeLease("j", 0)
		reports := []string{`"succeeded"`, `"succeeded"`, `"failed", "cause": "Out of memory"`, `"failed", "cause": "bad header"`}
		s.Admin.Send(http.StatusNoContent, "POST /jobs/j/leases/"+lease.ID+"/report", `{"result": `+reports[random.IntN(4)]+`}`)
	}
	s.Admin.AwaitJob("j", "has recorded all that", func(j api.Job) bool { return j.Tasks.Left() == 20 })
	var all []model.TaskRecord
	for task, err := range s.Admin.Tasks(t.Context(), "j", "") {
		check(t, err)
		all = append(all, task)
	}

	searches := []string{"", "émile", "B_C/0", "%", "_", " x.", "01", "1", "MEMORY", "header", "dat\td", "nothing"}
	for range 200 {
		search := searches[random.IntN(len(searches))]
		state := []model.TaskState{"", model.TaskPending, model.TaskDone, model.TaskFailed}[random.IntN(4)]
		cause := []string{"", "", "bad header"}[random.IntN(3)]
		holds := func(text string) bool {
			return strings.Contains(strings.ToLower(text), strings.ToLower(strings.TrimSpace(search)))
		}
		var want []int64
		for _, task := range all {
			found := holds(task.Cause) || slices.ContainsFunc(task.Files, func(f model.File) bool { return holds(f.Path) })
			if found && (state == "" || state == task.State) && (cause == "" || cause == task.Cause) {
				want = append(want, task.Number)
			}
		}
		offset, limit := random.IntN(12), 1+random.IntN(30)
		query := url.Values{"search": {search}, "state": {string(state)}, "cause": {cause}, "offset": {fmt.Sprint(offset)}, "limit": {fmt.Sprint(limit)}}
		got, total := findTasks(t, s, query)
		if page := want[min(offset, len(want)):min(offset+limit, len(want))]; !slices.Equal(got, page) || total != int64(len(want)) {
			t.Fatalf("%v found %v of %d, want %v of %d", query, got, total, page, len(want))
		}
	}
	for search, want := range map[string][]int64{"#17": {17}, "#61": nil, "#0": nil} {
		if got, _ := findTasks(t, s, url.Values{"search": {search}}); !slices.Equal(got, want) {
			t.Errorf("%s found %v, want %v", search, got, want)
		}
	}
}

func TestASearchFindsTasksThatWereAddedSinceTheLastOne(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "")
	s.Admin.Send(http.StatusCreated, "POST /datasets", `{"name": "d"}`)
	// Names are remembered in blocks of some thousands, and these steps end within a block and beyond it.
	count := 0
	for _, step := range []int{10, 9000, 10} {
		files := make([]api.NewFile, step)
		for i := range files {
			count++
			files[i].URL = fmt.Sprintf("file:///nowhere/f%d.dat", count)
		}
		_, err := s.Admin.Append(t.Context(), "d", files...)
		check(t, err)
		if count == step {
			s.Admin.NewJob("j", "d", `"lease": true, "paused": true`)
		}
		s.Admin.AwaitJob("j", "has its tasks", func(j api.Job) bool { return j.Tasks.Total == int64(count) })
		if _, total := findTasks(t, s, url.Values{"search": {".dat"}}); total != int64(count) {
			t.Errorf("a search found %d of %d tasks", total, count)
		}
	}
}

func TestOneGroupOfFailuresIsRetriedAlone(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "")
	s.Admin.NewDataset("d", apitest.Source(t, 8, 10))
	const script = `echo {/} >> ran; test -e mended && exit
		case {/} in 0[1-3]) echo "{}: no flat field" >&2; exit 1;; 0[56]) echo MemoryError >&2; exit 1;; esac`
	s.Admin.NewJob("j", "d", `"keep_going": true, `+s.Shell(script))
	s.Admin.AwaitEnd("j", model.JobFailed)
	want := []model.FailureGroup{
		{Cause: "exit status 1: …: no flat field", Tasks: 3, First: 2, Retryable: true},
		{Cause: "exit status 1: MemoryError", Tasks: 2, First: 6, Retryable: true},
	}
	if got := failureGroups(t, s); !slices.Equal(got, want) {
		t.Fatalf("got the groups %+v, want %+v", got, want)
	}

	s.Write("mended", "")
	s.Write("ran", "")
	group := fmt.Sprintf(`{"cause": %q}`, want[0].Cause)
	s.Admin.Send(http.StatusOK, "POST /jobs/j/failures/retry", group)
	s.Admin.AwaitEnd("j", model.JobFailed)
	s.Admin.Send(http.StatusConflict, "POST /jobs/j/failures/retry", group, "no such failed task")
	s.Admin.Send(http.StatusOK, "POST /jobs/j/failures/retry", `{"task": 7}`)
	s.Admin.AwaitEnd("j", model.JobFailed)
	if ran := slices.Sorted(strings.FieldsSeq(s.Read("ran"))); !slices.Equal(ran, []string{"01", "02", "03", "06"}) {
		t.Errorf("the retries ran %q", ran)
	}
	if got := failureGroups(t, s); len(got) != 1 || got[0].Tasks != 1 || got[0].First != 6 {
		t.Errorf("the groups left are %+v, want task 6 alone", got)
	}
}

func TestARunningTaskShowsItsOutputSoFar(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "")
	s.Admin.NewDataset("d", apitest.Source(t, 1, 10))
	s.Admin.NewJob("j", "d", s.Shell("echo first; "+apitest.UntilOpen+"; echo last"))
	testbed.Await(t, "its first line shows", func() bool {
		log, _ := s.Admin.Log(t.Context(), "j", 1) // The task may not have been planned yet.
		return log.Output == "first\n"
	})
	if task, err := s.Admin.Task(t.Context(), "j", 1); err != nil || task.Attempt == nil || task.Attempt.Host == "" {
		t.Errorf("the running task is %+v, %v", task, err)
	}
	running := url.Values{"state": {"running"}}
	if _, total := findTasks(t, s, running); total != 1 {
		t.Errorf("%d tasks are running, want 1", total)
	}

	s.Write("open", "")
	s.Admin.AwaitEnd("j", model.JobDone)
	s.Admin.Send(http.StatusOK, "GET /jobs/j/tasks/1/log", "", `first\nlast\n`)
	if _, total := findTasks(t, s, running); total != 0 {
		t.Errorf("%d tasks are running after the end", total)
	}
}
