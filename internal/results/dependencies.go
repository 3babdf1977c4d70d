package results

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/sluice/sluice/model"
)

// ErrOutdated says that a job's done tasks were run with other code or shared files than it has now,
// or that their outputs have been rewritten. Such an error also matches model.ErrConflict.
var ErrOutdated = errors.New("done tasks are out of date")

// outdated adds the remedy to a sentence that says what has changed.
func (o Options) outdated(change string) error {
	remedy := "add `fresh` to start over, or `keep_done` to keep what is done"
	if o.Daemon {
		remedy = "retry the job to keep what is done, or remove it and submit it again to start over"
	}
	return model.Mark(model.ErrConflict, model.Mark(ErrOutdated, fmt.Errorf("%s: %s", change, remedy)))
}

// changedSince names the dependencies whose versions differ from those recorded, or returns "" if none does.
// One that has no record has not changed, so tasks that were done before records were kept stay done.
func changedSince(recorded, current []model.Dependency) string {
	var names []string
	for _, now := range current {
		differs := func(was model.Dependency) bool {
			return was.Kind == now.Kind && was.Name == now.Name && was.Version != now.Version
		}
		if !slices.ContainsFunc(recorded, differs) {
			continue
		}
		if now.Kind == model.WithDependency {
			names = append(names, fmt.Sprintf("{%s} (%s)", now.Name, now.Location))
		} else {
			names = append(names, fmt.Sprintf("%q", now.Name))
		}
	}
	if len(names) == 0 {
		return ""
	}
	return english.WordSeries(names, "and") + " " + english.PluralWord(len(names), "has", "have") + " changed"
}

// checkDependencies refuses to add to done tasks' results with anything but what they were run with.
// Unless it refuses, it records the current dependencies.
func (o Options) checkDependencies(ctx context.Context, current []model.Dependency, done int64) error {
	recorded, err := o.Record.Dependencies(ctx)
	if err != nil {
		return err
	}
	if change := changedSince(recorded, current); change != "" && done > 0 {
		return o.outdated(fmt.Sprintf("%s since %s %s done", change, count(done, "task"), english.PluralWord(int(done), "was", "were")))
	}
	isNew := func(d model.Dependency) bool { return !slices.Contains(recorded, d) }
	if !slices.ContainsFunc(current, isNew) {
		return nil
	}
	return o.Record.SaveDependencies(ctx, current)
}

// CheckWith refuses a job whose shared files, given by placeholder, have changed since some of its tasks were done.
func CheckWith(ctx context.Context, job model.Job, files map[string][]model.File, o Options) error {
	if len(files) == 0 {
		return nil
	}
	var current []model.Dependency
	for _, name := range slices.Sorted(maps.Keys(files)) {
		current = append(current, model.Dependency{
			Kind:     model.WithDependency,
			Name:     name,
			Location: model.Redact(job.With[name]),
			Version:  versionOfListed(files[name]),
		})
	}
	summary, err := o.Record.Summary(ctx)
	if err != nil {
		return err
	}
	if job.KeepDone {
		summary.Tasks = 0
	}
	return o.checkDependencies(ctx, current, summary.Tasks)
}

// versionOfListed goes by the files' revisions, which rise when a listing shows another size, time or digest.
func versionOfListed(files []model.File) string {
	files = slices.SortedFunc(slices.Values(files), func(a, b model.File) int { return cmp.Compare(a.ID, b.ID) })
	var text strings.Builder
	for _, f := range files {
		fmt.Fprintln(&text, f.ID, f.Revision)
	}
	return fmt.Sprintf("listing:%.8x", sha256.Sum256([]byte(text.String())))
}

func count(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
}
