package catalog

import (
	"cmp"
	"context"
	"io"

	"github.com/sluice/sluice/internal/archive"
	"github.com/sluice/sluice/model"
)

// A memberLister makes rows of the members of one archive.
type memberLister struct {
	*unpacker
	whole    *openedRow
	sidecars *sidecarJoiner // nil without any
}

func (u *unpacker) newMemberLister(o *openedRow) *memberLister {
	l := &memberLister{unpacker: u, whole: o}
	if len(u.Sidecar) > 0 {
		l.sidecars = &sidecarJoiner{suffixes: newSuffixes(u.Sidecar), out: l.accept}
	}
	return l
}

// eachMember gives the members that are known from an earlier pass, and then those that have to be read.
// JustRead says that a member is the one that the archive is at. Skipped counts links and special files.
func (u *unpacker) eachMember(
	ctx context.Context, o *openedRow, each func(entry archive.Entry, justRead bool) error,
) (skipped int64, err error) {
	if err := u.open(ctx, o); err != nil {
		return 0, err
	}
	if o.index != nil {
		for _, entry := range o.index.known() {
			if err := each(entry, false); err != nil {
				return 0, err
			}
		}
		if o.index.complete {
			return o.index.skipped, nil
		}
	}
	isTar := o.archive.Format() == model.Tar
	for err == nil {
		var entry archive.Entry
		entry, err = o.archive.Next()
		if err == nil && isTar {
			err = o.index.add(ctx, entry)
		}
		if err == nil {
			err = each(entry, true)
		}
	}
	if err == io.EOF { //nolint:errorlint // Only the archive's own EOF is its end.
		err = nil
	}
	skipped = int64(o.archive.Skipped())
	if isTar && ctx.Err() == nil {
		err = cmp.Or(o.index.finish(ctx, skipped, err), err)
	}
	return skipped, err
}

// offer passes a member on unless it is filtered out.
func (l *memberLister) offer(entry archive.Entry, justRead bool) error {
	memberPath := l.whole.files[0].Path + "/" + entry.Name
	isSidecar := l.sidecars != nil && l.sidecars.suffixes.match(memberPath)
	if !isSidecar && !l.filter.admits(memberPath) {
		l.countsOf(l.whole.Source).Filtered++
		return nil
	}
	// The member has the columns of its archive's row.
	r := row{header: l.whole.header, inListedDir: true}
	r.savedRow = savedRow{Source: l.whole.Source, Columns: l.whole.Columns, Facts: l.whole.Facts}
	if entry.Problem != "" {
		return l.accept(r.rejected("%q: %s, or leave it out with %s", memberPath, entry.Problem, excludeAdvice(memberPath)))
	}
	file := l.memberFile(entry, memberPath)
	if justRead {
		// With sidecars, no row is recorded before the archive's end, so there is no order to wait for.
		file.held = l.whole.archive.Hold(file.URLs[0], l.sidecars == nil)
	}
	r.files = []listedFile{file}
	if l.sidecars != nil {
		l.sidecars.add(r)
		return nil
	}
	return l.accept(r)
}

func (l *memberLister) memberFile(entry archive.Entry, memberPath string) listedFile {
	mirrors := l.whole.files[0].URLs
	urls := make([]model.URL, len(mirrors))
	for i, u := range mirrors {
		at := split(u)
		at.path += "/" + escape(entry.Name, "")
		urls[i] = at.url()
	}
	file := newListedFile(memberPath, entry.Size, urls...)
	file.describeMember(entry, l.whole.index)
	return file
}

// describeMember adds what an archive says of a file. A list's own digest for it stands.
func (f *listedFile) describeMember(entry archive.Entry, index *tarIndex) {
	f.Size, f.Listed = entry.Size, true
	f.Modified = entry.Modified
	f.Digest = cmp.Or(f.Digest, entry.Digest)
	f.Member = &entry.Member
	if f.Digest == "" {
		// Nothing would show that its content has changed, so it is taken to change whenever its archive does.
		f.Tag = index.Generation
	}
}

func (l *memberLister) accept(r row) error {
	l.countsOf(l.whole.Source).count(r)
	return l.out(r)
}
