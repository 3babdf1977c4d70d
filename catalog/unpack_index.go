package catalog

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/archive"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/transfer"
)

// A page of an index is saved once it has this many entries, or they cover this much of the archive.
const entriesPerIndexPage, bytesPerIndexPage = 4096, 64 << 20

// errJournal marks a failure that is the site's, and not an archive's.
var errJournal = errors.New("the journal has failed")

// A tarIndex is what passes have found in one version of a tar archive. With it, a later run reads
// no archive only to list it, and carries on from the middle of one that can be read at any offset.
type tarIndex struct {
	store    *store.Store
	dataset  model.DatasetID
	identity store.Identity
	tarVersion

	// listed has the entries that need not be read again, and complete says that those are all.
	listed   []archive.Entry
	complete bool
	skipped  int64

	pages   int // that are saved
	unsaved []archive.Entry
}

// A tarVersion is the first page of an index. Pages are in gob, so the names of these fields are a stored format.
type tarVersion struct {
	Size     model.Bytes
	Modified time.Time
	Tag      string
	Digest   model.Digest
	// Generation is new whenever the archive has changed, or has proved to be damaged.
	Generation string
}

// A tarIndexPage is any later page. The names of its fields are a stored format too.
type tarIndexPage struct {
	Entries []archive.Entry
	// Last says that the archive has ended as it should. Only then is Skipped set.
	Last    bool
	Skipped int64
}

func (v tarVersion) record() *store.FileRecord {
	return &store.FileRecord{File: model.File{Size: v.Size, Modified: v.Modified, Digest: v.Digest}, Tag: v.Tag}
}

// provesSame says whether two versions agree on something besides their size.
func (v tarVersion) provesSame(other tarVersion) bool {
	return !v.Modified.IsZero() && !other.Modified.IsZero() || v.Tag != "" && v.Tag == other.Tag ||
		v.Digest != "" && v.Digest == other.Digest
}

// loadTarIndex returns what is known of a file, which is nothing if it is new, has changed, or is no tar.
func (u *unpacker) loadTarIndex(ctx context.Context, f *listedFile) (*tarIndex, error) {
	now := tarVersion{Size: f.Size, Modified: f.Modified, Tag: f.Tag, Digest: f.Digest}
	if !now.provesSame(now) && !f.Listed {
		// A list has only named it. If its server will not describe it, reading it will say what is wrong.
		if entry, err := u.remote.Stat(ctx, f.URLs[0]); err == nil {
			now = tarVersion{Size: entry.Size, Modified: entry.ModTime, Tag: entry.Tag}
		}
	}
	index := &tarIndex{store: u.store, dataset: u.ID, identity: f.forms.lastingIdentity(), tarVersion: now}
	index.Generation = rand.Text()
	saved, err := loadPage[tarVersion](ctx, index, 0)
	if err != nil || saved == nil || Differ(saved.record(), now.record()) {
		return index, err
	}
	index.Generation = saved.Generation
	// A digest that no pass has checked yet calls for one over the whole archive.
	if !saved.provesSame(now) || now.Digest != "" && now.Digest != saved.Digest {
		return index, nil
	}
	return index, index.loadEntries(ctx)
}

func (x *tarIndex) loadEntries(ctx context.Context) error {
	pages := 1
	for ; !x.complete; pages++ {
		page, err := loadPage[tarIndexPage](ctx, x, pages)
		if err != nil {
			return err
		}
		if page == nil {
			break
		}
		x.listed = append(x.listed, page.Entries...)
		x.complete = page.Last
		x.skipped = page.Skipped
	}
	switch {
	case x.complete:
	case x.Digest == "" && canCarryOnAfter(x.listed):
		x.pages = pages
	default:
		x.listed = nil
	}
	return nil
}

// canCarryOnAfter says whether a pass can begin at the last of some entries.
// It would not know of the hard links before that, which are listed only at the archive's end.
func canCarryOnAfter(entries []archive.Entry) bool {
	return len(entries) > 0 && !entries[0].Member.Sequential && !entries[len(entries)-1].AfterLink
}

// known returns the entries that no pass will give. One that carries on gives the last that was listed again.
func (x *tarIndex) known() []archive.Entry {
	if x.complete || len(x.listed) == 0 {
		return x.listed
	}
	return x.listed[:len(x.listed)-1]
}

// add takes the next entry of a pass.
func (x *tarIndex) add(ctx context.Context, entry archive.Entry) error {
	if len(x.listed) > 0 {
		x.listed = nil
		return nil // This is the one that is given again.
	}
	if x.pages == 0 {
		// The members' tags must last, even if the pass is killed before its first page.
		if err := savePage(ctx, x, x.tarVersion); err != nil {
			return err
		}
	}
	x.unsaved = append(x.unsaved, entry)
	isFull := len(x.unsaved) >= entriesPerIndexPage || entry.Member.End-x.unsaved[0].Member.Start >= bytesPerIndexPage
	if !isFull {
		return nil
	}
	page := tarIndexPage{Entries: x.unsaved}
	x.unsaved = nil
	return savePage(ctx, x, page)
}

// finish records how a pass has ended.
func (x *tarIndex) finish(ctx context.Context, skipped int64, passErr error) error {
	isInterrupted := errors.Is(passErr, archive.ErrTruncated) || errors.Is(passErr, transfer.ErrUnreached) || errors.Is(passErr, errJournal)
	switch {
	case x.pages == 0 || isInterrupted:
		return nil
	case passErr == nil:
		return savePage(ctx, x, tarIndexPage{Entries: x.unsaved, Last: true, Skipped: skipped})
	}
	// The damage may lie in a large member that has been processed. With a new tag, that is done again.
	x.pages = 0
	x.Generation = rand.Text()
	return savePage(ctx, x, x.tarVersion)
}

// loadPage returns nil if the index has no such page.
func loadPage[Page tarVersion | tarIndexPage](ctx context.Context, x *tarIndex, number int) (*Page, error) {
	content, err := x.store.TarIndexPage(ctx, x.dataset, x.identity, number)
	if content == nil {
		return nil, model.Mark(errJournal, err)
	}
	var page Page
	return &page, model.Mark(errJournal, gob.NewDecoder(bytes.NewReader(content)).Decode(&page))
}

// savePage adds a page to the index, and deletes any that an earlier pass has left after it.
func savePage[Page tarVersion | tarIndexPage](ctx context.Context, x *tarIndex, page Page) error {
	var content bytes.Buffer
	err := gob.NewEncoder(&content).Encode(page)
	if err == nil {
		err = x.store.SaveTarIndexPage(ctx, x.dataset, x.identity, x.pages, content.Bytes())
	}
	x.pages++
	return model.Mark(errJournal, err)
}
