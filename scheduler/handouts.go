package scheduler

import (
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/scheduler/tune"
	"github.com/sluice/sluice/store"
)

// Store is the whole journal. Records and Tokens take its place.
func (e *Engine) Store() *store.Store { return e.store }

// Tuner is the whole tuner. History, TunerStatus and TimeLeft take its place.
func (e *Engine) Tuner() *tune.Tuner { return e.tuner }

// Executor returns a job's last executor, or nil. ExecutorAs takes its place.
func (e *Engine) Executor(name string) (executor.Executor, error) {
	return readJob(e, name, func(j *job) executor.Executor { return j.executor })
}
