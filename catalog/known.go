package catalog

import (
	"context"
	"maps"
	"strings"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// maxRecent is how many new files are found through memory before the store indexes them all at once.
const maxRecent = 50_000

// knownFiles has the stored files that some listed files could be.
//
// A file is stored under the first of three identities that no other file has:
// its firstIdentity, that of its lasting URL, and that of its unsigned URL.
type knownFiles struct {
	byIdentity map[store.Identity]*store.FileRecord
	// passStart is the position after which files belong to the current pass.
	passStart int64
}

// The endings keep these apart from any first identity, and from each other.
func (f urlForms) lastingIdentity() store.Identity  { return identifyName(f.lasting + "\x00") }
func (f urlForms) unsignedIdentity() store.Identity { return identifyName(f.unsigned + "\x00\x00") }

// lookUp reads what the store knows of the files of some rows. The caller holds l.writing.
func (l *listing) lookUp(ctx context.Context, rows []row) (knownFiles, error) {
	ids := make([]store.Identity, 0, len(rows))
	for f := range filesOf(rows) {
		ids = append(ids, f.Identity)
	}
	found, err := l.readFiles(ctx, ids)
	if err != nil {
		return knownFiles{}, err
	}
	ids = ids[:0]
	for f := range filesOf(rows) {
		if first := found[f.Identity]; first != nil && !isSurely(first, f) {
			ids = append(ids, f.forms.lastingIdentity(), f.forms.unsignedIdentity())
		}
	}
	others, err := l.readFiles(ctx, ids)
	maps.Copy(found, others)
	return knownFiles{found, l.snapshot().Start}, err
}

// isSurely says whether a stored file that has one of f's identities is f.
func isSurely(stored *store.FileRecord, f *listedFile) bool {
	return stored.URLs[0] == f.URLs[0] || formsOf(stored.URLs[0]).unsigned == f.forms.unsigned
}

// A match is what the store has of a listed file.
type match struct {
	// stored is nil for a new file.
	stored *store.FileRecord
	// identity is the one that the file has, or is to be stored under.
	identity store.Identity
	// renewed says that the stored URL has another token.
	renewed bool
	// twin is another file whose URL differs only in a token.
	twin *store.FileRecord
}

func (k knownFiles) match(f *listedFile) match {
	first := k.byIdentity[f.Identity]
	if first == nil || isSurely(first, f) {
		return match{stored: first, identity: f.Identity}
	}
	lastingID, unsignedID := f.forms.lastingIdentity(), f.forms.unsignedIdentity()
	if stored := k.byIdentity[unsignedID]; stored != nil {
		return match{stored: stored, identity: unsignedID}
	}
	similar := k.byIdentity[lastingID]
	if formsOf(first.URLs[0]).lasting == f.forms.lasting {
		similar = first
	}
	switch {
	case similar == nil:
		return match{identity: lastingID}
	case isSurely(similar, f):
		return match{stored: similar, identity: similar.Identity}
	case k.inThisPass(similar) || similar.Token == store.TokenSelects:
		return match{identity: unsignedID, twin: similar}
	}
	return match{stored: similar, identity: similar.Identity, renewed: true}
}

func (k knownFiles) inThisPass(f *store.FileRecord) bool { return f.Position > k.passStart }

// mayHaveBeenMerged says whether an earlier format may have run tasks on another file in place of a stored one.
func mayHaveBeenMerged(stored *store.FileRecord) bool {
	url := string(stored.URLs[0])
	if stored.Token != store.TokenUnchecked || !strings.Contains(url, "?") {
		return false
	}
	// The format knew the file by less of its query than is needed.
	return len(withoutAnySecret(queryOf(url))) < len(queryOf(LastingURL(url)))
}

// readFiles returns the stored files that have the identities.
func (l *listing) readFiles(ctx context.Context, ids []store.Identity) (map[store.Identity]*store.FileRecord, error) {
	state := l.snapshot().Listing
	if l.recent == nil {
		recent, err := l.store.RecentFiles(ctx, state)
		if err != nil {
			return nil, err
		}
		l.recent = recent
	}
	var indexed []store.Identity
	var recent []model.FileID
	for _, identity := range l.seen.candidates(ids) {
		if id, found := l.recent[identity]; found {
			recent = append(recent, id)
		} else {
			indexed = append(indexed, identity)
		}
	}
	return l.store.KnownFiles(ctx, state.Dataset, indexed, recent)
}

// indexRecent hands the recent files over to the store's index. The caller holds l.writing.
func (l *listing) indexRecent(ctx context.Context) error {
	if state := l.snapshot().Listing; state.Recent > 0 {
		if err := l.store.IndexFiles(ctx, state); err != nil {
			return err
		}
	}
	l.recent = nil
	l.update(func(s *listingStatus) { s.Recent = 0 })
	return nil
}

// freeMemory drops what only a listing that is under way needs.
func (l *listing) freeMemory(ctx context.Context) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.seen = bloomFilter{}
	l.names = nil
	return l.indexRecent(ctx)
}
