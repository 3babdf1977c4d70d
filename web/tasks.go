package web

import (
	"context"

	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/internal/tasksearch"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/web/api"
)

func (s *server) registerTasks() {
	register(s, s.listTasks, operation{
		id: "listTasks", route: "GET /jobs/{name}/tasks", roles: readers,
		summary: "Find a job's tasks, a page at a time",
	})
	register(s, s.getTask, operation{
		id: "getTask", route: "GET /jobs/{name}/tasks/{number}", roles: readers,
		summary: "Show a task",
	})
	register(s, s.getLog, operation{
		id: "getLog", route: "GET /jobs/{name}/tasks/{number}/log", roles: readers,
		summary: "Read the end of a task's output",
	})
	register(s, s.listFailures, operation{
		id: "listFailures", route: "GET /jobs/{name}/failures", roles: readers,
		summary: "Group a job's failed tasks by cause, the largest group first",
	})
	register(s, s.retryFailures, operation{
		id: "retryFailures", route: "POST /jobs/{name}/failures/retry", roles: authors,
		summary: "Queue one group of failed tasks again, or one task, and carry on",
	})
}

type listTasksParams struct {
	NameParam
	PageParams
	Offset int64           `query:"offset" minimum:"0" doc:"How many tasks to skip, for jumping to a page."`
	State  model.TaskState `query:"state" enum:"pending,running,done,failed" doc:"Only the tasks in this state. A running task is also pending."`
	Cause  string          `query:"cause" doc:"Only the failed tasks of the group with this cause."`
	Search string          `query:"search" doc:"Only the tasks whose files' paths, key or group's cause hold this text, in any case. #12 is task 12."`
}

func (s *server) listTasks(ctx context.Context, key auth.Key, in *listTasksParams) (*reply[api.TaskPage], error) {
	if _, err := s.visibleJob(key, in.Name); err != nil {
		return nil, err
	}
	found, err := s.engine.Tasks().Find(ctx, in.Name, tasksearch.Query{
		State: in.State, Cause: in.Cause, Search: in.Search,
		NumberRange: store.NumberRange{After: in.After, Offset: in.Offset, Limit: int64(in.Limit) + 1},
	})
	page := firstPage(found.Tasks, in.Limit, func(t model.TaskRecord) int64 { return t.Number })
	return replyWith(api.TaskPage{Page: page.Body, Total: found.Total}, err)
}

type taskParams struct {
	NameParam
	Number int64 `path:"number" doc:"The task's number, from 1."`
}

func (s *server) getTask(ctx context.Context, key auth.Key, in *taskParams) (*reply[model.TaskRecord], error) {
	if _, err := s.visibleJob(key, in.Name); err != nil {
		return nil, err
	}
	return replyWith(s.engine.Tasks().Get(ctx, in.Name, in.Number))
}

func (s *server) getLog(ctx context.Context, key auth.Key, in *taskParams) (*reply[api.Log], error) {
	if _, err := s.visibleJob(key, in.Name); err != nil {
		return nil, err
	}
	log, err := s.engine.Tasks().Log(ctx, in.Name, in.Number)
	return replyWith(api.Log{Command: log.Command, Output: string(log.Output)}, err)
}

type listFailuresParams struct {
	NameParam
	Limit int `query:"limit" minimum:"1" maximum:"1000" default:"100" doc:"The most items to return."`
}

func (s *server) listFailures(ctx context.Context, key auth.Key, in *listFailuresParams) (*pageReply[model.FailureGroup], error) {
	job, err := s.visibleJob(key, in.Name)
	if err != nil {
		return nil, err
	}
	groups, err := s.engine.Tasks().FailureGroups(ctx, job.ID, in.Limit)
	return wholeList(groups), err
}

func (s *server) retryFailures(ctx context.Context, key auth.Key, in *namedRequest[model.FailureFilter]) (*reply[api.Job], error) {
	retry := func(ctx context.Context, job string) error { return s.engine.Jobs().RetryOnly(ctx, job, in.Body) }
	return s.actOnJob(ctx, key, in.Name, api.Retry, retry)
}
