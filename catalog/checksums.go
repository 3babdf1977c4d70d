package catalog

import (
	"context"
	"strings"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// checksums supplies digests for files that are found by other means.
type checksums struct {
	name   string
	self   store.Identity // of the list, which often lies among its files
	folder address
	byPath map[store.Identity]model.Digest
}

func (f *finder) readChecksums(ctx context.Context) (*checksums, error) {
	// Only its paths are used, so any base will do.
	list, err := f.openList(ctx, f.Checksums, "http://checksums/")
	if err != nil {
		return nil, err
	}
	defer list.close()
	c := &checksums{name: list.name, folder: list.resolver.folder, byPath: map[store.Identity]model.Digest{}}
	if at, err := locateExactly(f.Checksums); err == nil {
		c.self = firstIdentity(at)
	}
	return c, list.each(ctx, c.add)
}

func (c *checksums) add(r row) error {
	for _, file := range r.files {
		key := identify(0, []byte(file.urlPath))
		switch earlier := c.byPath[key]; {
		case file.Digest == "":
			r = r.rejected("%q has no digest: give `checksums` what md5sum or sha256sum writes", file.Path)
		case earlier != file.Digest && earlier.Algorithm() == file.Digest.Algorithm():
			r = r.rejected("%q has another digest earlier: remove the wrong one", file.Path)
		}
		c.byPath[key] = file.Digest
	}
	if r.Problem != "" {
		return model.FieldErrorf("checksums", "%s", r.Problem)
	}
	return nil
}

// complete gives each file of a row its digest. A file that has none must not
// pass for checked, so its row fails.
func (c *checksums) complete(r row) row {
	for i := range r.files {
		f := &r.files[i]
		if f.Digest == "" {
			f.Digest = c.find(f.File)
		}
		if f.Digest == "" {
			r = r.withProblem("%s has no digest for %q: add one, or leave the file out with %s",
				c.name, f.Path, excludeAdvice(f.Path))
		}
	}
	return r
}

// find tries the file's path from the list's folder, from its source, and from each folder above.
func (c *checksums) find(f model.File) model.Digest {
	at := split(f.URLs[0])
	names := []string{f.Path}
	if below, ok := strings.CutPrefix(at.server+at.path, c.folder.server+c.folder.path); ok {
		names = []string{unescape(below), f.Path}
	}
	elements := strings.Split(at.name(), "/")
	for i := range elements {
		names = append(names, strings.Join(elements[i:], "/"))
	}
	for _, name := range names {
		if digest := c.byPath[identify(0, []byte(name))]; digest != "" {
			return digest
		}
	}
	return ""
}
