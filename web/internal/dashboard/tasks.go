package dashboard

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

const tasksPerPage = 100

type tasksPage struct {
	taskList
	pager
	// State is the only state that is listed, or is empty.
	State model.TaskState
}

// A taskList is some of a job's tasks.
type taskList struct {
	Job   model.JobStatus
	Tasks []model.TaskRecord
}

// tasks pages through a job's tasks. The API pages only forwards, so the address
// carries the cursors of all the pages so far, which also gives the page's number.
func tasks(r *request) tasksPage {
	path := "/jobs/" + r.pathSegment("name")
	p := tasksPage{State: model.TaskState(r.Query.Get("state"))}
	p.Job = require[api.Job](r, path).JobStatus

	query := url.Values{"limit": {strconv.Itoa(tasksPerPage)}, "state": {string(p.State)}}
	cursors := strings.Fields(r.Query.Get("after"))
	if last := len(cursors) - 1; last >= 0 {
		query.Set("after", cursors[last])
		p.Previous = r.With("after", strings.Join(cursors[:last], " "))
	}
	page := require[api.Page[model.TaskRecord]](r, path+"/tasks?"+query.Encode())
	if page.Next != 0 {
		p.Next = r.With("after", strings.Join(append(cursors, strconv.FormatInt(page.Next, 10)), " "))
	}
	p.Tasks = page.Items
	p.First = len(cursors)*tasksPerPage + 1
	p.Last = p.First + len(page.Items) - 1
	p.Total = int(countInState(p.Job.Tasks, p.State))
	return p
}

func countInState(counts model.TaskCounts, state model.TaskState) int64 {
	switch state {
	case model.TaskPending:
		return counts.Left()
	case model.TaskDone:
		return counts.Done
	case model.TaskFailed:
		return counts.Failed
	default:
		return counts.Total
	}
}

type taskPage struct {
	model.TaskRecord
	JobName  string
	Log      api.Log
	LogError error
}

func task(r *request) taskPage {
	path := "/jobs/" + r.pathSegment("name") + "/tasks/" + r.pathSegment("number")
	p := taskPage{TaskRecord: require[model.TaskRecord](r, path), JobName: r.http.PathValue("name")}
	p.Log, p.LogError = get[api.Log](r, path+"/log")
	return p
}
