package scheduler

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/model"
)

// sharedInputs are the files of a job's With, which every task needs. Each name
// there has a hidden dataset, whose files the policy adds to every task.
type sharedInputs struct {
	datasets []*dataset
	listing  sharedListing
	listed   bool // the listing is this run's own, and not an earlier one from the journal
	// published has the files of that listing by placeholder, for other goroutines.
	published atomic.Pointer[map[string][]model.File]
	supplier  Supplier // nil unless it is a supplier that names the files
}

type sharedListing struct {
	files         []model.File
	byPlaceholder map[string][]model.File
	paths         map[string]string // by placeholder
}

// sharedName is the name of a hidden dataset. It cannot be a user's, because it has a slash.
func sharedName(job, placeholder string) string { return job + "/" + placeholder }

func splitSharedName(dataset string) (job, placeholder string, shared bool) {
	return strings.Cut(dataset, "/")
}

// saveShared makes the hidden datasets of a job. The caller has reserved the job's name.
func (ds *Datasets) saveShared(ctx context.Context, j model.Job, left *leftovers) ([]*dataset, error) {
	var datasets []*dataset
	for _, placeholder := range slices.Sorted(maps.Keys(j.With)) {
		spec := model.Dataset{Owner: j.Owner}
		spec.Name = sharedName(j.Name, placeholder)
		spec.Sources = []string{j.With[placeholder]}
		if err := ds.takeOverRetained(ctx, spec, left); err != nil {
			return nil, err
		}
		d, err := ds.save(ctx, spec)
		if err != nil {
			return nil, err
		}
		datasets = append(datasets, d)
	}
	return datasets, nil
}

// allFilesOf returns a task's own files and then the shared ones.
func (s *sharedInputs) allFilesOf(t model.Task) []model.File {
	return slices.Concat(t.Files, s.listing.files)
}

// wroteAmongShared charges what tasks have written in a shared folder to the first file there.
func (r *jobRun) wroteAmongShared(d *dataset, bytes model.Bytes) {
	files := r.shared.listing.files
	if i := slices.IndexFunc(files, func(f model.File) bool { return f.Dataset == d.ID }); i >= 0 {
		r.site.policy.LeftBeside(files[i].ID, bytes)
	}
}

// awaitShared takes the shared files once they have been listed. It runs beside the loop.
func (r *jobRun) awaitShared(ctx context.Context) error {
	s, site := &r.shared, r.site
	for _, d := range s.datasets {
		l, err := ask(site.loop, func() (*lister, error) { return d.lister, d.listError })
		if err == nil {
			err = l.await(ctx)
		}
		if err != nil {
			return err
		}
	}
	listing, err := s.read(ctx, site)
	if err == nil && site.config.CheckWith != nil {
		err = site.config.CheckWith(ctx, r.Job, listing.byPlaceholder)
	}
	if err != nil {
		return err
	}
	site.loop.post(func() {
		s.listing = listing
		s.listed = true
		s.published.Store(&listing.byPlaceholder)
		site.policy.Share(r.ID, listing.files) // the policy has the job for as long as its planner runs
	})
	return nil
}

// read returns the files as the journal has them. It runs beside the loop.
func (s *sharedInputs) read(ctx context.Context, site *services) (listing sharedListing, err error) {
	listing.byPlaceholder = map[string][]model.File{}
	listing.paths = map[string]string{}
	for _, d := range s.datasets {
		before := len(listing.files)
		_, placeholder, _ := splitSharedName(d.Name)
		if s.supplier != nil {
			listing.files = append(listing.files, inDataset(s.supplier.SharedFiles(placeholder), d.ID)...)
		} else if listing.files, err = site.catalog.AppendWith(ctx, listing.files, d.ID); err != nil {
			return listing, err
		}
		files := listing.files[before:]
		if len(files) == 0 {
			return listing, fmt.Errorf("%s has not been listed", model.Redact(d.Sources[0]))
		}
		listing.byPlaceholder[placeholder] = slices.Clip(files)
		place := d.place(files[0])
		if len(files) == 1 && isSourceItself(d.Sources[0], files[0]) {
			listing.paths[placeholder] = site.area.Path(place)
		} else {
			listing.paths[placeholder] = site.area.Folder(place)
		}
	}
	return listing, nil
}

// isSourceItself says whether a source is the file, and not a directory or a glob that holds it.
func isSourceItself(source string, f model.File) bool {
	located, err := catalog.Locate(source, "")
	if err != nil {
		return false
	}
	u, err := located.Parse()
	return err == nil && strings.HasSuffix(u.Path, "/"+f.Path)
}
