// Package validate decides whether a dataset or a job is well formed. Every way
// in passes through it before anything is saved, so they all refuse the same
// requests. Its errors match model.ErrInvalid, and name the field at fault.
package validate

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/internal/executor/upload"
	"github.com/sluice/sluice/model"
)

const (
	maxSlots  = 1_000_000
	maxWeight = 1_000_000
)

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$`)

// Dataset checks a dataset for a site with the given budget.
func Dataset(d model.DatasetSpec, budget model.Bytes) error {
	if err := name(d.Name); err != nil {
		return err
	}
	for _, source := range d.Sources {
		if _, err := catalog.Locate(source, ""); err != nil {
			return inField("sources", err)
		}
	}
	if d.Cover != nil && *d.Cover < 0 {
		return model.FieldErrorf("cover", "`cover` cannot be negative")
	}
	if err := catalog.Check(d.Listing, model.Grouping{}); err != nil {
		return err
	}
	if err := headers(d); err != nil {
		return err
	}
	return Limits(d.Limits, budget)
}

// Limits checks a dataset's pinned limits.
func Limits(l model.Limits, budget model.Bytes) error {
	if l.Upper > 0 && l.Lower > l.Upper {
		lower, upper := contrast(l.Lower, l.Upper)
		return model.FieldErrorf("lower", "the lower limit (%s) is above the upper (%s): swap them", lower, upper)
	}
	if err := limit("lower", l.Lower, budget); err != nil {
		return err
	}
	return limit("upper", l.Upper, budget)
}

func limit(field string, size, budget model.Bytes) error {
	switch {
	case size < 0:
		return model.FieldErrorf(field, "`%s` cannot be negative", field)
	case size > budget:
		given, allowed := contrast(size, budget)
		return model.FieldErrorf(field, "a limit of %s is above the budget (%s): lower it, or raise the budget", given, allowed)
	}
	return nil
}

// contrast writes two sizes that differ, in bytes if they would look the same when rounded.
func contrast(a, b model.Bytes) (string, string) {
	if a.String() != b.String() {
		return a.String(), b.String()
	}
	return humanize.Comma(int64(a)) + " B", humanize.Comma(int64(b)) + " B"
}

// Job checks a job on the given datasets, for a site with the given budget.
func Job(j model.JobSpec, datasets []model.DatasetSpec, budget model.Bytes) error {
	if err := name(j.Name); err != nil {
		return err
	}
	if err := work(j, datasets); err != nil {
		return err
	}
	if err := commandOnly(j); err != nil {
		return err
	}
	if j.UsesNodes() && j.Pipeline != nil {
		return model.FieldErrorf("node_dir", "a pipeline is fed by the site: leave out `node_dir` and `fetch_on`")
	}
	if j.UsesNodes() {
		// Scratch is on the nodes, each of which checks it against a budget that is not given here.
		budget = cmp.Or(j.NodeBudget, math.MaxInt64)
	}
	if err := resources(j, budget); err != nil {
		return err
	}
	if err := inputs(j, datasets); err != nil {
		return err
	}
	if err := stream(j, datasets); err != nil {
		return err
	}
	if err := webhook(j.Webhook); err != nil {
		return err
	}
	if err := j.Check(); err != nil {
		return inField("on", err)
	}
	return inField("upload_to", upload.Check(j))
}

func name(text string) error {
	if namePattern.MatchString(text) {
		return nil
	}
	return model.FieldErrorf("name",
		"%q cannot be a name: use up to 100 letters, digits, dots, dashes and underscores, starting with a letter or digit", text)
}

// work checks that the job has one kind of work, and that any command can be parsed.
func work(j model.JobSpec, datasets []model.DatasetSpec) error {
	given := map[string]bool{
		"command":  len(j.Command) > 0,
		"shell":    j.Shell != "",
		"lease":    j.Lease,
		"pipeline": j.Pipeline != nil,
	}
	maps.DeleteFunc(given, func(_ string, isGiven bool) bool { return !isGiven })
	kinds := slices.Sorted(maps.Keys(given))
	switch {
	case len(kinds) == 0:
		return model.FieldErrorf("command", "a job needs exactly one of command, shell, lease and pipeline")
	case len(kinds) > 1:
		return model.FieldErrorf(kinds[1], "a job needs exactly one of command, shell, lease and pipeline, and this has %s",
			strings.Join(kinds, " and "))
	case j.Lease || j.Pipeline != nil:
		return nil
	}
	template, err := command.Parse(j)
	// A list's columns are placeholders too, and are known only once it has been read.
	hasLists := slices.ContainsFunc(datasets, func(d model.DatasetSpec) bool { return len(d.Lists) > 0 })
	if err == nil && !hasLists {
		err = template.Check(nil)
	}
	return inField(kinds[0], err)
}

// commandOnly refuses, for any other kind of work, the fields that only a command can honour.
func commandOnly(j model.JobSpec) error {
	given := map[string]bool{
		"output":      len(j.Output) > 0,
		"stderr":      j.Stderr != "",
		"joblog":      j.JobLog != "",
		"keep_order":  j.KeepOrder,
		"hash_inputs": j.HashInputs,
		"stream":      j.Stream,
		"depends":     len(j.Depends) > 0,
	}
	for _, field := range slices.Sorted(maps.Keys(given)) {
		if given[field] && !j.RunsCommand() {
			return model.FieldErrorf(field, "`%s` is for a job that runs a command: leave it out", field)
		}
	}
	return nil
}

func resources(j model.JobSpec, budget model.Bytes) error {
	for _, amount := range []struct {
		field string
		value int64
	}{
		{"slots", int64(j.Slots)},
		{"weight", int64(j.Weight)},
		{"retries", int64(j.Retries)},
		{"scratch", int64(j.Scratch)},
		{"timeout", int64(j.Timeout)},
	} {
		if amount.value < 0 {
			return model.FieldErrorf(amount.field, "`%s` cannot be negative", amount.field)
		}
	}
	switch {
	case j.Slots > maxSlots:
		return model.FieldErrorf("slots", "`slots` can be at most %d", maxSlots)
	case j.Weight > maxWeight:
		return model.FieldErrorf("weight", "`weight` can be at most %d", maxWeight)
	case j.Scratch >= budget:
		return model.FieldErrorf("scratch",
			"a scratch of %v leaves nothing of the budget (%v) for a task's files: raise the budget", j.Scratch, budget)
	}
	return nil
}

func inputs(j model.JobSpec, datasets []model.DatasetSpec) error {
	distinct := slices.Compact(slices.Sorted(slices.Values(j.Datasets)))
	switch {
	case len(j.Datasets) == 0:
		return model.FieldErrorf("datasets", "a job needs at least one dataset")
	case len(distinct) < len(j.Datasets):
		return model.FieldErrorf("datasets", "a dataset is named twice: name each once")
	}
	for placeholder, source := range j.With {
		if _, err := catalog.Locate(source, ""); err != nil {
			return model.FieldErrorf("with", "with %s: %w", placeholder, err)
		}
	}
	for _, d := range datasets {
		if err := catalog.Check(d.Listing, j.Grouping); err != nil {
			return err
		}
	}
	return nil
}

func webhook(location string) error {
	if location == "" {
		return nil
	}
	const maxLength = 4096
	u, err := model.URL(location).Parse()
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || len(location) > maxLength {
		return model.FieldErrorf("webhook", "`webhook` must be an http or https URL of up to %d bytes", maxLength)
	}
	return nil
}

// inField blames a field for err, unless err is nil or names a field already.
func inField(field string, err error) error {
	if _, named := errors.AsType[*model.FieldError](err); named || err == nil {
		return err
	}
	return &model.FieldError{Field: field, Err: err}
}
