package scheduler

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/model"
)

// refs are the files of a job's With. Each name has a hidden dataset, whose
// files join every task on its way into the policy.
type refs struct {
	datasets []*dataset
	files    []model.File
	paths    map[string]string
	fresh    bool // they are from this spell's listing, and not from the journal
}

// refName cannot be a user's, because it has a slash.
func refName(job, placeholder string) string { return job + "/" + placeholder }

func splitRefName(dataset string) (job, placeholder string, isRef bool) {
	return strings.Cut(dataset, "/")
}

func (w *work) withRefs(t model.Task) model.Task {
	if len(w.refs.files) > 0 {
		t.Files = append(slices.Clip(t.Files), w.refs.files...)
	}
	return t
}

func (w *work) withoutRefs(t model.Task) model.Task {
	if i := slices.IndexFunc(t.Files, func(f model.File) bool {
		return slices.ContainsFunc(w.refs.datasets, func(d *dataset) bool { return d.ID == f.Dataset })
	}); i >= 0 {
		t.Files = t.Files[:i]
	}
	return t
}

// prepareRefs registers the job's hidden datasets and begins to list them. The caller holds e.admin.
func (e *Engine) prepareRefs(w *work, how activation) (err error) {
	if w.with == nil {
		w.with = map[string]*dataset{}
	}
	for _, name := range slices.Sorted(maps.Keys(w.With)) {
		if w.with[name] == nil {
			spec := model.Dataset{Owner: w.Owner, DatasetSpec: model.DatasetSpec{Name: refName(w.Name, name), Sources: []string{w.With[name]}}}
			if spec.ID, err = e.store.SaveDataset(e.ctx, spec); err != nil {
				return err
			}
			if w.with[name], err = e.register(spec, w.job); err != nil {
				return err
			}
		}
		w.refs.datasets = append(w.refs.datasets, w.with[name])
	}
	if len(how.resumed) > 0 {
		if w.refs.files, w.refs.paths, err = e.readRefs(e.ctx, w); err != nil {
			return err
		}
	}
	for _, d := range w.refs.datasets {
		if err := e.relist(d, how.again); err != nil {
			return err
		}
	}
	return nil
}

// awaitRefs gives the job its files once they have been listed. It runs beside the loop.
func (e *Engine) awaitRefs(ctx context.Context, w *work) error {
	for _, d := range w.refs.datasets {
		var l *lister
		if err := e.call(func() error { l = d.lister; return nil }); err != nil {
			return err
		}
		if l != nil {
			select {
			case <-l.done:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if err := e.call(func() error { return d.fault }); err != nil {
			return err
		}
	}
	files, paths, err := e.readRefs(ctx, w)
	if err == nil {
		e.post(func() { w.refs.files, w.refs.paths, w.refs.fresh = files, paths, true })
	}
	return err
}

func (e *Engine) readRefs(ctx context.Context, w *work) (all []model.File, paths map[string]string, err error) {
	paths = map[string]string{}
	for _, d := range w.refs.datasets {
		had := len(all)
		if all, err = e.catalog.AppendWith(ctx, all, d.ID); err != nil {
			return nil, nil, err
		}
		files := all[had:]
		if len(files) == 0 {
			return nil, nil, fmt.Errorf("%s has not been listed", model.Redact(d.Sources[0]))
		}
		_, name, _ := splitRefName(d.Name)
		place := d.place(files[0])
		if paths[name] = e.area.Folder(place); len(files) == 1 && names(d.Sources[0], files[0]) {
			paths[name] = e.area.Path(place)
		}
	}
	return all, paths, nil
}

// names says whether a source is the file itself, and not a directory or a glob that holds it.
func names(source string, f model.File) bool {
	located, err := catalog.Locate(source, "")
	if err != nil {
		return false
	}
	u, err := located.Parse()
	return err == nil && strings.HasSuffix(u.Path, "/"+f.Path)
}
