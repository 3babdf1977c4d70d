package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/transfer"
)

// record adds rows to the listing in one commit.
func (l *listing) record(ctx context.Context, rows []row) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	r, err := l.beginRecording(ctx, rows)
	if err != nil {
		return err
	}
	for _, row := range rows {
		r.addRow(row)
	}
	defer r.announceHeld(rows)
	if len(r.changed)+len(r.rows) == 0 {
		return nil
	}
	if err := l.save(ctx, r.Listing, r.changed, r.rows); err != nil {
		l.names = nil // it has names for files that were not saved
		return err
	}
	for _, f := range r.changed {
		if r.Recent > 0 && f.ID >= r.Recent {
			l.recent[f.Identity] = f.ID
		}
	}
	if len(l.recent) < maxRecent {
		return nil
	}
	return l.indexRecent(ctx)
}

// A recording is one commit in the making.
type recording struct {
	store.Listing
	known  knownFiles
	names  nameOwners
	nextID model.FileID

	changed []*store.FileRecord
	rows    []savedRow
	held    map[*transfer.HeldMember]*store.FileRecord
	// lastHeader is that of the last row, whose columns are among the listing's already.
	lastHeader []string
}

// beginRecording reads all that it takes to record some rows.
func (l *listing) beginRecording(ctx context.Context, rows []row) (*recording, error) {
	known, err := l.lookUp(ctx, rows)
	if err != nil {
		return nil, err
	}
	r := &recording{Listing: l.snapshot().Listing, known: known, rows: make([]savedRow, 0, len(rows))}
	r.held = map[*transfer.HeldMember]*store.FileRecord{}
	files := 0
	var needIDs, needNames bool
	for f := range filesOf(rows) {
		files++
		first := known.byIdentity[f.Identity]
		needIDs = needIDs || first == nil || first.URLs[0] != f.URLs[0]
		needNames = needNames || f.naming != namedPlainly
	}
	if needNames {
		if err := l.loadNames(ctx); err != nil {
			return nil, err
		}
		r.names = l.names
	}
	if needIDs {
		// Which files are new depends on the rows before them, so there is an ID for every one.
		r.nextID, err = l.store.ReserveFileIDs(ctx, files)
	}
	return r, err
}

// announceHeld tells a pass over a tar which files its members have become, so that it can be moved on from them.
func (r *recording) announceHeld(rows []row) {
	for f := range filesOf(rows) {
		if f.held == nil {
			continue
		}
		if stored := r.held[f.held]; stored != nil {
			f.held.Recorded(stored.File)
		} else {
			f.held.Drop() // Its row was rejected.
		}
	}
}

func (r *recording) addRow(listed row) {
	if !slices.Equal(listed.header, r.lastHeader) {
		r.lastHeader = listed.header
		r.Columns = union(r.Columns, listed.header)
	}
	listed = r.rejectConflict(listed)
	saved := listed.savedRow
	// Only a bare file is known here to be a repeat. Planners judge other rows.
	isNews := len(listed.files) != 1 || len(listed.Columns) > 0 || listed.files[0].Dir != ""
	renamed := false
	for i := range listed.files {
		f := &listed.files[i]
		role := f.Role
		stored, changed := r.addFile(f)
		if f.held != nil {
			r.held[f.held] = stored
		}
		isNews = isNews || changed
		renamed = renamed || f.naming != namedPlainly && stored.Path != f.urlPath
		saved.Inputs = append(saved.Inputs, store.Input{File: stored.ID, Revision: stored.Revision, Role: role})
		saved.Paths = append(saved.Paths, stored.Path)
		switch {
		case !beginsOperand(saved.Inputs, i):
		case role.Dir != "":
			saved.Dirs += dirURL(f) + "\n"
		default:
			saved.Query += queryOf(f.forms.lasting)
		}
	}
	if renamed {
		for _, f := range listed.files {
			saved.URLPaths = append(saved.URLPaths, f.urlPath)
		}
	}
	if isNews {
		r.rows = append(r.rows, saved)
	}
}

// dirURL is the lasting URL of the directory that a file is part of.
func dirURL(f *listedFile) string {
	at := split(model.URL(f.forms.lasting))
	for range strings.Count(f.Path, "/") - strings.Count(f.Dir, "/") {
		at.path = strings.TrimSuffix(at.parent().path, "/")
	}
	return string(at.url())
}

// rejectConflict returns a rejected row in place of one that contradicts what has been listed already.
func (r *recording) rejectConflict(listed row) row {
	for i := range listed.files {
		f := &listed.files[i]
		m := r.known.match(f)
		if m.stored != nil && listed.Line > 0 && r.known.inThisPass(m.stored) && Differ(m.stored, &f.FileRecord) {
			return listed.rejected("%s is listed earlier with another size or digest: remove the wrong one", f.URLs[0])
		}
		if m.twin != nil && (m.twin.Token == store.TokenRenewed || m.twin.Token == store.TokenUnchecked) {
			// The twin's row is planned already, perhaps as done. Its new revision makes the next pass redo it.
			m.twin.Revision++
			r.markTokenSelects(m.twin)
			return listed.rejected("%s differs from an earlier URL only in its token, which was taken for a renewed one: "+
				"run again, and they are processed as two files", f.URLs[0])
		}
	}
	return listed
}

func (r *recording) markTokenSelects(f *store.FileRecord) {
	if f.Token != store.TokenSelects {
		f.Token = store.TokenSelects
		r.changed = append(r.changed, f)
	}
}

// addFile returns the file's record, and whether it is new to this pass or has changed.
func (r *recording) addFile(f *listedFile) (*store.FileRecord, bool) {
	m := r.known.match(f)
	old := m.stored
	if m.twin != nil {
		r.markTokenSelects(m.twin)
	}
	isRepeat := old != nil && r.known.inThisPass(old)
	if isRepeat && !Differ(old, &f.FileRecord) {
		if addDetails(old, &f.FileRecord) {
			r.changed = append(r.changed, old)
		}
		return old, false
	}

	f.Dataset, f.Identity = r.Dataset, m.identity
	storedPath := ""
	if old == nil {
		f.ID = r.nextID
		r.nextID++
		r.Recent = cmp.Or(r.Recent, f.ID)
	} else {
		f.succeed(old, m.renewed)
		storedPath = old.Path
	}
	if f.naming != namedPlainly {
		r.names.makeDistinct(f, storedPath)
	}
	if isRepeat {
		f.Position = old.Position
	} else {
		r.Files++
		r.End++
		f.Position = r.End
	}
	r.known.byIdentity[f.Identity] = &f.FileRecord
	r.changed = append(r.changed, &f.FileRecord)
	return &f.FileRecord, true
}

// succeed makes f the new record of a stored file.
func (f *listedFile) succeed(old *store.FileRecord, renewed bool) {
	f.ID, f.Revision = old.ID, old.Revision
	f.Token = old.Token
	merged := mayHaveBeenMerged(old)
	if merged || Differ(old, &f.FileRecord) {
		f.Revision++
	}
	if merged {
		f.Token = store.TokenUnchanged
	} else if renewed {
		f.Token = store.TokenRenewed
	}
}

// addDetails adds to f what a repeat of it says besides, and reports whether that is anything.
func addDetails(f, repeat *store.FileRecord) (added bool) {
	if f.Digest == "" && repeat.Digest != "" {
		f.Digest = repeat.Digest
		added = true
	}
	if !f.Declared && repeat.Declared {
		f.Size, f.Declared = repeat.Size, true
		added = true
	}
	if repeat.Member != nil && (f.Member == nil || *f.Member != *repeat.Member) { // Its archive has been made again.
		f.Member = repeat.Member
		added = true
	}
	for _, mirror := range repeat.URLs[1:] {
		if !slices.Contains(f.URLs, mirror) && len(f.URLs) < maxLocations {
			f.URLs = append(f.URLs, mirror)
			added = true
		}
	}
	return added
}

// Differ says whether two records of a file disagree on something that both state.
func Differ(a, b *store.FileRecord) bool {
	return a.Size >= 0 && b.Size >= 0 && a.Size != b.Size ||
		a.Digest != b.Digest && a.Digest.Algorithm() == b.Digest.Algorithm() ||
		a.Tag != "" && b.Tag != "" && a.Tag != b.Tag ||
		!a.Modified.IsZero() && !b.Modified.IsZero() && !sameTime(a.Modified, b.Modified)
}

// sameTime allows for one time being a rounded form of the other: an FTP
// listing shows the minute of a recent file, and only the day of an old one.
func sameTime(a, b time.Time) bool {
	for _, unit := range []time.Duration{time.Nanosecond, time.Second, time.Minute, 24 * time.Hour} {
		if a.Equal(b.Truncate(unit)) || b.Equal(a.Truncate(unit)) {
			return true
		}
	}
	return false
}

// union returns a with the rest of b after it, and leaves both as they are.
func union(a, b []string) []string {
	if len(a) == 0 || len(b) == 0 {
		return slices.Concat(a, b)
	}
	has := make(map[string]bool, len(a))
	for _, name := range a {
		has[name] = true
	}
	return slices.Concat(a, slices.DeleteFunc(slices.Clone(b), func(name string) bool { return has[name] }))
}
