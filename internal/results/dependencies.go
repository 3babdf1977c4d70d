package results

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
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
			return was.Kind == now.Kind && was.Name == now.Name && !sameVersion(was, now)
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
		were := english.PluralWord(int(done), "was", "were")
		return o.outdated(fmt.Sprintf("%s since %s %s done", change, count(done, "task"), were))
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
		version, err := versionOfListed(ctx, o.Record, files[name])
		if err != nil {
			return err
		}
		current = append(current, model.Dependency{
			Kind:     model.WithDependency,
			Name:     name,
			Location: model.Redact(job.With[name]),
			Version:  version,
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

// A listedFile is what a listing says of a shared file. The version of a placeholder is a JSON array of them.
type listedFile struct {
	Path     string       `json:"path"`
	Size     int64        `json:"size"`
	Digest   model.Digest `json:"digest,omitempty"`
	Tag      string       `json:"tag,omitempty"`
	Modified time.Time    `json:"modified,omitzero"`
}

func (f listedFile) record() *store.FileRecord {
	return &store.FileRecord{File: model.File{Size: model.Bytes(f.Size), Digest: f.Digest, Modified: f.Modified}, Tag: f.Tag}
}

func versionOfListed(ctx context.Context, record store.Results, files []model.File) (string, error) {
	tags, err := record.Tags(ctx, files)
	if err != nil {
		return "", err
	}
	listed := make([]listedFile, len(files))
	for i, f := range files {
		listed[i] = listedFile{Path: f.Path, Size: int64(f.Size), Digest: f.Digest, Tag: tags[f.ID], Modified: f.Modified}
	}
	slices.SortFunc(listed, func(a, b listedFile) int { return cmp.Compare(a.Path, b.Path) })
	version, err := json.Marshal(listed)
	return string(version), err
}

// sameVersion judges shared files as the catalog does inputs, since two listings of one file may be more or less precise.
func sameVersion(a, b model.Dependency) bool {
	if a.Version == b.Version || a.Kind != model.WithDependency {
		return a.Version == b.Version
	}
	var filesA, filesB []listedFile
	if json.Unmarshal([]byte(a.Version), &filesA) != nil || json.Unmarshal([]byte(b.Version), &filesB) != nil {
		return false
	}
	return slices.EqualFunc(filesA, filesB, func(a, b listedFile) bool {
		return a.Path == b.Path && !catalog.Differ(a.record(), b.record())
	})
}

func count(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
}
