package sluice

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/model"
)

// runPrefix begins the name of every run that its user did not name.
const runPrefix = "run-"

// RunID is the name under which a resolved request is first stored: the job's own
// name if it has one, or else a hash of its sources, work, grouping and outputs.
// Resources, filters, passwords and signatures are no part of it.
func RunID(r Request) string {
	if r.Job.Name != "" {
		return r.Job.Name
	}
	return fmt.Sprintf("%s%.6x", runPrefix, sha256.Sum256([]byte(r.identity())))
}

// identity is equal for two resolved requests only if they are the same run.
// It may hold parts of queries that look like secrets, so it is only ever hashed or compared.
// A field that is added to it must add nothing while it is unset, so that runs keep their names.
func (r Request) identity() string {
	d := r.Dataset.MapLocations(catalog.LastingURL)
	j := r.Job.MapLocations(catalog.LastingURL)
	var shuffle []int64
	if j.Shuffle != nil {
		shuffle = []int64{*j.Shuffle}
	}
	// The journal keeps a pipeline without its secrets.
	pipeline := cmp.Or(r.Job.Redacted().Pipeline, &model.Pipeline{})
	parts := []string{
		fmt.Sprintf("%q %q %q %q", d.Sources, d.Lists, d.Base, d.Columns),
		fmt.Sprintf("%q %q %q %q %q %q", j.Command, j.Shell, j.WorkDir, j.With, pipeline.App, pipeline.Settings),
		fmt.Sprintf("%q %d %d %d %d", j.Group, j.GroupSize, j.Batch, j.Epochs, shuffle),
		fmt.Sprintf("%q %q", j.Stdout, j.UploadTo),
	}
	if len(j.Output) > 0 || j.Stderr != "" {
		parts = append(parts, fmt.Sprintf("output %q %q", j.Output, j.Stderr))
	}
	if len(d.Sidecar) > 0 || d.Dirs || j.GroupBy != "" || j.Window != "" {
		parts = append(parts, fmt.Sprintf("inputs %q %t %q %q", d.Sidecar, d.Dirs, j.GroupBy, j.Window))
	}
	if d.Unpack {
		parts = append(parts, "unpack")
	}
	if j.World > 0 || j.FirstEpoch > 0 {
		parts = append(parts, fmt.Sprintf("share %d %d %t %d %d", j.World, j.Rank, j.DropLast, j.FirstEpoch, j.Skip))
	}
	return strings.Join(parts, "\n")
}

// continuing names a resolved request. If the journal has the same run already,
// the request takes that run's name and its spelling of local paths. So a run that
// is reached through a symbolic link keeps its files, which are known by their URLs.
func (r Request) continuing(stored []Request) Request {
	name := RunID(r)
	if i := slices.IndexFunc(stored, func(old Request) bool { return old.Job.Name == name }); i >= 0 {
		return r.spelledLike(stored[i]).named(name)
	}
	if r.Job.Name != "" {
		return r.named(name)
	}
	for _, old := range stored {
		if !strings.HasPrefix(old.Job.Name, runPrefix) {
			continue
		}
		if respelled := r.spelledLike(old); respelled.identity() == old.identity() {
			return respelled.named(old.Job.Name)
		}
	}
	return r.named(name)
}

// spelledLike replaces each local path of r with one of old's that leads to the same place.
func (r Request) spelledLike(old Request) Request {
	spellings := map[string]string{}
	for _, location := range slices.Concat(old.Dataset.Locations(), old.Job.Locations(), []string{old.Job.WorkDir}) {
		if physical, local := physicalLocation(location); local {
			spellings[physical] = location
		}
	}
	respell := func(location string) string {
		physical, local := physicalLocation(location)
		if !local {
			return location
		}
		return cmp.Or(spellings[physical], location)
	}
	r.Dataset = r.Dataset.MapLocations(respell)
	r.Job = r.Job.MapLocations(respell)
	r.Job.WorkDir = respell(r.Job.WorkDir)
	return r
}

// physicalLocation follows the symbolic links to folders in a local path or URL.
// A link to a file is left, because its name is the name that tasks see.
func physicalLocation(location string) (physical string, local bool) {
	if filepath.IsAbs(location) {
		return catalog.PhysicalPath(location), true
	}
	url, err := model.URL(location).Parse()
	if err != nil || url.Scheme != "file" {
		return "", false
	}
	return "file://" + catalog.PhysicalPath(url.Path), true
}
