package scheduler

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/sluice/sluice/internal/validate"
	"github.com/sluice/sluice/model"
)

func (e *Engine) budget() (budget model.Bytes) {
	_ = e.call(func() error { budget = e.config.Budget; return nil }) // a closed engine refuses the request later
	return budget
}

func (e *Engine) checkDataset(d model.DatasetSpec) error { return validate.Dataset(d, e.budget()) }

func (e *Engine) checkLimits(l model.Limits) error { return validate.Limits(l, e.budget()) }

func (e *Engine) checkJob(j model.JobSpec, datasets []model.DatasetSpec) error {
	return validate.Job(j, datasets, e.budget())
}

// sameRequest allows a request to be repeated, and refuses another for the same name.
func sameRequest[Spec model.DatasetSpec | model.JobSpec](kind, name string, sameOwner bool, old, fresh Spec) error {
	// JSON makes no difference between an empty list and none.
	was, _ := json.Marshal(old)
	now, _ := json.Marshal(fresh)
	if sameOwner && bytes.Equal(was, now) {
		return nil
	}
	return model.Mark(model.ErrConflict, fmt.Errorf("a different %s is named %q: choose another name, or remove it first", kind, name))
}
