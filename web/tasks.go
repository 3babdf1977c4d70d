package web

import (
	"context"

	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func (s *server) registerTasks() {
	register(s, s.listTasks, operation{
		id: "listTasks", route: "GET /jobs/{name}/tasks", roles: readers,
		summary: "Page through a job's tasks",
	})
	register(s, s.getTask, operation{
		id: "getTask", route: "GET /jobs/{name}/tasks/{number}", roles: readers,
		summary: "Show a task",
	})
	register(s, s.getLog, operation{
		id: "getLog", route: "GET /jobs/{name}/tasks/{number}/log", roles: readers,
		summary: "Read the end of a task's output",
	})
}

type listTasksParams struct {
	NameParam
	PageParams
	State model.TaskState `query:"state" enum:"pending,done,failed" doc:"Only the tasks in this state."`
}

func (s *server) listTasks(
	ctx context.Context, key auth.Key, in *listTasksParams,
) (*pageReply[model.TaskRecord], error) {
	job, err := s.visibleJob(key, in.Name)
	if err != nil {
		return nil, err
	}
	tasks, err := s.engine.Records().Tasks(ctx, job.ID, in.State, in.After, in.Limit+1)
	return firstPage(tasks, in.Limit, func(t model.TaskRecord) int64 { return t.Number }), err
}

type taskParams struct {
	NameParam
	Number int64 `path:"number" doc:"The task's number, from 1."`
}

func (s *server) visibleTask(ctx context.Context, key auth.Key, in *taskParams) (model.TaskRecord, error) {
	job, err := s.visibleJob(key, in.Name)
	if err != nil {
		return model.TaskRecord{}, err
	}
	return s.engine.Records().Task(ctx, model.TaskID{Job: job.ID, Number: in.Number})
}

func (s *server) getTask(ctx context.Context, key auth.Key, in *taskParams) (*reply[model.TaskRecord], error) {
	return replyWith(s.visibleTask(ctx, key, in))
}

func (s *server) getLog(ctx context.Context, key auth.Key, in *taskParams) (*reply[api.Log], error) {
	task, err := s.visibleTask(ctx, key, in)
	if err != nil {
		return nil, err
	}
	log, err := s.engine.Records().TaskLog(ctx, task.TaskID)
	return replyWith(api.Log{Command: log.Command, Output: string(log.Output)}, err)
}
