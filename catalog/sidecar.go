package catalog

import (
	"context"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/model"
)

// suffixes are the endings of sidecars' names.
type suffixes []string

// newSuffixes reads "bai" as ".bai".
func newSuffixes(written []string) suffixes {
	var all suffixes
	for _, suffix := range written {
		if isAlphanumeric(suffix[0]) {
			suffix = "." + suffix
		}
		all = append(all, suffix)
	}
	return all
}

func (s suffixes) match(name string) bool {
	return slices.ContainsFunc(s, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// sidecarPaths returns the paths that a file's sidecar may have, the usual one first: x.bam.bai and x.bai.
func sidecarPaths(file, suffix string) []string {
	withoutExtension := strings.TrimSuffix(file, path.Ext(file))
	if withoutExtension == file || strings.HasSuffix("/"+withoutExtension, "/") {
		return []string{file + suffix}
	}
	return []string{file + suffix, withoutExtension + suffix}
}

// A sidecarJoiner adds each file's sidecars to its row. A sidecar may be listed before or
// long after its file, with a digest of its own, so rows wait until their directory or list ends.
type sidecarJoiner struct {
	suffixes suffixes
	remote   Remote
	out      func(row) error

	waiting []row
	listed  map[sidecarKey]listedFile
}

// A sidecarKey is a path on one server.
type sidecarKey struct {
	source       int
	server, path string
}

func keyFor(r *row, f *listedFile, filePath string) sidecarKey {
	return sidecarKey{r.Source, split(f.URLs[0]).server, filePath}
}

func (j *sidecarJoiner) isSidecar(f *listedFile) bool { return f.Dir == "" && j.suffixes.match(f.Path) }

// add takes the sidecars out of a row, and keeps the rest of it waiting.
func (j *sidecarJoiner) add(r row) {
	if j.listed == nil {
		j.listed = map[sidecarKey]listedFile{}
	}
	var others []listedFile
	for _, f := range r.files {
		if j.isSidecar(&f) {
			j.listed[keyFor(&r, &f, f.Path)] = f
		} else {
			others = append(others, f)
		}
	}
	r.files = others
	if len(others) > 0 || r.Problem != "" {
		j.waiting = append(j.waiting, r)
	}
}

// reset forgets the waiting rows. It does nothing for a nil joiner.
func (j *sidecarJoiner) reset() {
	if j != nil {
		j.waiting, j.listed = nil, nil
	}
}

// flush passes on the waiting rows with their sidecars. It does nothing for a nil joiner.
func (j *sidecarJoiner) flush(ctx context.Context) error {
	if j == nil {
		return nil
	}
	defer j.reset()
	for rows := range slices.Chunk(j.waiting, 4*maxRequests) {
		var requests errgroup.Group
		requests.SetLimit(maxRequests)
		for i := range rows {
			if rows[i].inListedDir {
				rows[i] = j.join(ctx, rows[i])
				continue
			}
			requests.Go(func() error {
				rows[i] = j.join(ctx, rows[i])
				return ctx.Err()
			})
		}
		if err := requests.Wait(); err != nil {
			return err
		}
		for _, r := range rows {
			if err := j.out(r); err != nil {
				return err
			}
		}
	}
	return nil
}

// join returns a row with each file followed by its sidecars. One that has none at all is rejected.
func (j *sidecarJoiner) join(ctx context.Context, r row) row {
	var joined []listedFile
	var lacking *listedFile
	for i := range r.files {
		f := &r.files[i]
		joined = append(joined, *f)
		if f.Dir != "" {
			continue
		}
		lacking = f
		for _, suffix := range j.suffixes {
			sidecar, err := j.find(ctx, &r, f, suffix)
			if err != nil {
				return r.withProblem("look for the sidecar of %q: %v", f.Path, err)
			}
			if sidecar != nil {
				sidecar.Sidecar = true
				joined = append(joined, *sidecar)
			}
		}
	}
	if lacking != nil && len(joined) == len(r.files) {
		return r.withProblem("%q has no %s beside it: add one, or leave the file out with %s",
			lacking.Path, strings.Join(j.suffixes, " or "), excludeAdvice(lacking.Path))
	}
	r.files = joined
	return r
}

// find returns the sidecar of f that has a suffix, or nil if it has none.
func (j *sidecarJoiner) find(ctx context.Context, r *row, f *listedFile, suffix string) (*listedFile, error) {
	paths := sidecarPaths(f.Path, suffix)
	for _, p := range paths {
		if sidecar, found := j.listed[keyFor(r, f, p)]; found {
			return &sidecar, nil
		}
	}
	at := split(f.URLs[0])
	// If the file's name is not in its URL, then there is no telling the sidecar's URL.
	if r.inListedDir || path.Base(at.name()) != f.Name() {
		return nil, nil
	}
	for _, p := range paths {
		beside := at.sibling(path.Base(p))
		e, err := j.remote.Stat(ctx, beside.url())
		if isAbsent(e, err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		sidecar := describedFile(beside, p, e)
		sidecar.URLs = append(sidecar.URLs, siblingsAt(f.URLs[1:], path.Base(p))...)
		return &sidecar, nil
	}
	return nil, nil
}

// siblingsAt returns where a name would be beside each of a file's mirrors.
func siblingsAt(mirrors []model.URL, name string) []model.URL {
	urls := make([]model.URL, len(mirrors))
	for i, mirror := range mirrors {
		urls[i] = split(mirror).sibling(name).url()
	}
	return urls
}
