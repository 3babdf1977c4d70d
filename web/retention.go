package web

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/configs"
	"github.com/sluice/sluice/model"
)

// Forget removes the jobs, logs and events that have outlived their retention, and expired tokens.
func (s *Server) Forget(ctx context.Context, keep configs.Retention) error {
	now := time.Now()
	s.desks.Clear()
	s.Feed.forget(now.Add(-keep.Events.Std()))
	for _, job := range s.Engine.Status().Jobs {
		if !job.State.Ended() || now.Sub(job.Finished) < keep.Jobs.Std() {
			continue
		}
		switch err := s.Engine.RemoveJob(ctx, job.Name); {
		case err == nil:
			s.Log.Info("a job has outlived its retention", "job", job.Name)
		case !errors.Is(err, model.ErrConflict) && !errors.Is(err, model.ErrNotFound): // unless someone has just retried or removed it
			return err
		}
	}
	return errors.Join(s.Engine.Store().ExpireLogs(ctx, now.Add(-keep.Logs.Std())), s.keys.Tidy(ctx))
}
