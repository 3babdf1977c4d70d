package dashboard

import (
	"cmp"
	"net/url"
	"strconv"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

type tasksPage struct {
	Job   model.JobStatus
	Tasks []model.TaskRecord
	Tabs  []stateTab
	// Search, State and Cause are the conditions that the address gives.
	Search, Cause string
	State         model.TaskState
	pager
}

// A stateTab leads to the tasks in one state that match the same search.
type stateTab struct {
	Name, Link string
	Count      int64
	Current    bool
}

func tasks(r *request) tasksPage {
	path := "/jobs/" + r.pathSegment("name")
	p := tasksPage{
		Job:    require[api.Job](r, path).JobStatus,
		Search: r.Query.Get("search"),
		Cause:  r.Query.Get("cause"),
		State:  model.TaskState(r.Query.Get("state")),
	}
	read := func(offset int64) {
		query := url.Values{
			"search": {p.Search}, "cause": {p.Cause}, "state": {string(p.State)},
			"offset": {strconv.FormatInt(offset, 10)}, "limit": {strconv.Itoa(rowsPerPage)},
		}
		found := require[api.TaskPage](r, path+"/tasks?"+query.Encode())
		p.Tasks = found.Items
		p.pager = newPager(r, found.Total)
	}
	offset := (r.pageNumber() - 1) * rowsPerPage
	read(offset)
	if p.First-1 != offset {
		read(p.First - 1)
	}
	p.Tabs = p.stateTabs()
	return p
}

func (p tasksPage) stateTabs() (tabs []stateTab) {
	for _, state := range []model.TaskState{"", model.TaskRunning, model.TaskPending, model.TaskDone, model.TaskFailed} {
		tab := stateTab{
			Name:    capitalize(cmp.Or(string(state), "all")),
			Link:    "?" + url.Values{"state": {string(state)}, "search": {p.Search}}.Encode(),
			Count:   p.Job.Tasks.InState(state),
			Current: state == p.State,
		}
		if state == model.TaskRunning {
			tab.Count = int64(p.Job.Running)
		}
		tabs = append(tabs, tab)
	}
	return tabs
}

// taskBadge tells the pending tasks that run, or wait in a batch system, from the others.
func taskBadge(t model.TaskRecord) badge {
	switch {
	case t.Attempt == nil:
		return badge{tone(t.State), string(t.State)}
	case t.Attempt.Waiting != "":
		return badge{warn, "queued"}
	default:
		return badge{busy, string(model.TaskRunning)}
	}
}

// runTime is how long a task's command ran, or has been running. It is empty if none has.
func runTime(t model.TaskRecord) string {
	switch {
	case t.Attempt != nil:
		return duration(model.Duration(time.Since(t.Attempt.Started)))
	case t.Execution != nil:
		return duration(model.Duration(t.Seconds * float64(time.Second)))
	default:
		return ""
	}
}

// taskNode is the machine that runs a task or ran it, if that is known.
func taskNode(t model.TaskRecord) string {
	switch {
	case t.Attempt != nil:
		return t.Attempt.Host
	case t.Execution != nil:
		return t.Host
	default:
		return ""
	}
}

type taskPage struct {
	model.TaskRecord
	Job      model.JobStatus
	Log      api.Log
	LogError error
	Written  []outputLink
}

func task(r *request) taskPage {
	jobPath := "/jobs/" + r.pathSegment("name")
	path := jobPath + "/tasks/" + r.pathSegment("number")
	p := taskPage{TaskRecord: require[model.TaskRecord](r, path), Job: require[api.Job](r, jobPath).JobStatus}
	p.Log, p.LogError = get[api.Log](r, path+"/log")
	if p.Execution != nil && len(p.Outputs) > 0 {
		p.Written = linkOutputs(r, p.Job, p.Outputs)
	}
	return p
}
