package scheduler

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/model"
)

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$`)

func checkName(name string) error {
	if !namePattern.MatchString(name) {
		return model.Invalidf("%q cannot be a name: use up to 100 letters, digits, dots, dashes and underscores, starting with a letter or digit", name)
	}
	return nil
}

func (e *Engine) budget() (budget model.Bytes) {
	_ = e.call(func() error { budget = e.config.Budget; return nil }) // a closed engine refuses the request later
	return budget
}

func (e *Engine) checkDataset(d model.DatasetSpec) error {
	if err := checkName(d.Name); err != nil {
		return err
	}
	for _, source := range d.Sources {
		if _, err := catalog.Locate(source, ""); err != nil {
			return err
		}
	}
	if d.Cover != nil && *d.Cover < 0 {
		return model.Invalidf("the cover cannot be negative")
	}
	if err := catalog.Check(d.Listing, model.Grouping{}); err != nil {
		return err
	}
	return e.checkLimits(d.Limits)
}

func (e *Engine) checkLimits(l model.Limits) error {
	switch budget := e.budget(); {
	case l.Lower < 0 || l.Upper < 0:
		return model.Invalidf("a limit cannot be negative")
	case l.Upper > 0 && l.Lower > l.Upper:
		return model.Invalidf("the lower limit (%v) is above the upper (%v): swap them", l.Lower, l.Upper)
	case max(l.Lower, l.Upper) > budget:
		return model.Invalidf("a limit of %v is above the budget (%v): lower it, or raise the budget", max(l.Lower, l.Upper), budget)
	}
	return nil
}

func (e *Engine) checkJob(j model.JobSpec, datasets []model.DatasetSpec) error {
	if err := checkName(j.Name); err != nil {
		return err
	}
	kinds := slices.DeleteFunc([]bool{len(j.Command) > 0, j.Shell != "", j.Lease, j.Pipeline != nil}, func(given bool) bool { return !given })
	switch budget := e.budget(); {
	case len(kinds) != 1:
		return model.Invalidf("a job needs exactly one of command, shell, lease and pipeline")
	case len(j.Datasets) == 0:
		return model.Invalidf("a job needs at least one dataset")
	case len(slices.Compact(slices.Sorted(slices.Values(j.Datasets)))) < len(j.Datasets):
		return model.Invalidf("a dataset is named twice: name each once")
	case j.Slots < 0 || j.Weight < 0 || j.Retries < 0 || j.Scratch < 0 || j.Timeout < 0:
		return model.Invalidf("slots, weight, retries, scratch and timeout cannot be negative")
	case j.Slots > maxSlots || j.Weight > maxWeight:
		return model.Invalidf("a job can have at most %d slots and a weight of %d", maxSlots, maxWeight)
	case j.Scratch >= budget:
		return model.Invalidf("a scratch of %v leaves nothing of the budget (%v) for a task's files: raise the budget", j.Scratch, budget)
	}
	for name, source := range j.With {
		if _, err := catalog.Locate(source, ""); err != nil {
			return fmt.Errorf("with %s: %w", name, err)
		}
	}
	for _, d := range datasets {
		if err := catalog.Check(d.Listing, j.Grouping); err != nil {
			return err
		}
	}
	return nil
}

const maxSlots, maxWeight = 1_000_000, 1_000_000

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
