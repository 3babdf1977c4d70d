package web

import (
	"context"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func (s *Server) addTasks() {
	register(s, operation{id: "listTasks", route: "GET /jobs/{name}/tasks", summary: "Page through a job's tasks", roles: readers}, s.listTasks)
	register(s, operation{id: "getTask", route: "GET /jobs/{name}/tasks/{number}", summary: "Show a task", roles: readers}, s.getTask)
	register(s, operation{id: "getLog", route: "GET /jobs/{name}/tasks/{number}/log", summary: "Read the end of a task's output", roles: readers}, s.getLog)
}

type tasksQuery struct {
	Paged
	State model.TaskState `query:"state" enum:"pending,done,failed"`
}

func (s *Server) listTasks(ctx context.Context, key access.Key, in *tasksQuery) (*reply[api.Page[model.TaskRecord]], error) {
	job, err := s.ownJob(key, in.Name)
	if err != nil {
		return nil, err
	}
	tasks, err := s.Engine.Store().Tasks(ctx, job.ID, in.State, in.After, in.Limit+1)
	return page(tasks, err, in.Limit, func(t model.TaskRecord) int64 { return t.Number })
}

type taskPath struct {
	Named
	Number int64 `path:"number"`
}

func (s *Server) getTask(ctx context.Context, key access.Key, in *taskPath) (*reply[model.TaskRecord], error) {
	job, err := s.ownJob(key, in.Name)
	if err != nil {
		return nil, err
	}
	return answer(s.Engine.Store().Task(ctx, model.TaskID{Job: job.ID, Number: in.Number}))
}

func (s *Server) getLog(ctx context.Context, key access.Key, in *taskPath) (*reply[api.Log], error) {
	task, err := s.getTask(ctx, key, in)
	if err != nil {
		return nil, err
	}
	log, err := s.Engine.Store().TaskLog(ctx, task.Body.TaskID)
	return answer(api.Log{Command: log.Command, Output: string(log.Output)}, err)
}
