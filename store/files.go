package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"strings"
	"time"

	"github.com/sluice/sluice/model"
)

// An Identity is a short stand-in for a long name, by which a file, a task or
// an output is recognised in a later pass.
type Identity [16]byte

// Scan reads an Identity from a BLOB.
func (id *Identity) Scan(value any) error {
	blob, _ := value.([]byte)
	copy(id[:], blob)
	return nil
}

func blobs(ids []Identity) [][]byte {
	all := make([][]byte, len(ids))
	for i := range ids {
		all[i] = ids[i][:]
	}
	return all
}

// A FileRecord is a file and what tells whether it has changed.
type FileRecord struct {
	model.File
	Identity Identity
	Tag      string
	Token    TokenHistory
}

// A TokenHistory is what has been seen of the access token in a file's URL. A token may
// be a credential that is renewed, or may be what selects the file, and only listings can tell.
type TokenHistory int64

// The numbers are a stored format.
const (
	// TokenUnchanged is also the history of a URL that has no token.
	TokenUnchanged TokenHistory = 0
	// TokenRenewed says that a URL with another token has been taken for this file.
	TokenRenewed TokenHistory = 1
	// TokenSelects says that two URLs that differ only in it have been listed together.
	TokenSelects TokenHistory = 2
	// TokenUnchecked is for a file from an earlier format, which may have taken other files for this one.
	TokenUnchecked TokenHistory = 3
)

// The column "declared" says who vouches for a file's size. The numbers are a stored format.
const (
	sizeGuessed  = 0
	sizeDeclared = 1
	sizeListed   = 2
)

func sizeOrigin(f *model.File) int64 {
	switch {
	case f.Declared:
		return sizeDeclared
	case f.Listed:
		return sizeListed
	}
	return sizeGuessed
}

const fileColumns = `id, dataset, position, revision, urls, path, size, declared, digest, modified, member`

func scanFile(rows *sql.Rows, f *model.File) error { return scanFileAnd(rows, f) }

// scanFileAnd scans fileColumns, and the columns after them into more.
func scanFileAnd(rows *sql.Rows, f *model.File, more ...any) error {
	var urls, member string
	var origin, modified int64
	targets := []any{(*int64)(&f.ID), (*int64)(&f.Dataset), &f.Position, &f.Revision,
		&urls, &f.Path, (*int64)(&f.Size), &origin, (*string)(&f.Digest), &modified, &member}
	if err := rows.Scan(append(targets, more...)...); err != nil {
		return err
	}
	for u := range strings.SplitSeq(urls, "\n") {
		f.URLs = append(f.URLs, model.URL(u))
	}
	f.Declared = origin == sizeDeclared
	f.Listed = origin == sizeListed
	if modified != 0 {
		f.Modified = time.Unix(0, modified).UTC()
	}
	if member != "" {
		return json.Unmarshal([]byte(member), &f.Member)
	}
	return nil
}

// Files pages through the files of a dataset's current listing.
func (s *Store) Files(ctx context.Context, dataset model.DatasetID, afterPosition int64, limit int) ([]model.File, error) {
	return collect(ctx, s, scanFile, `SELECT `+fileColumns+` FROM files
		WHERE dataset = ?1 AND position > max(?2, (SELECT start FROM listings WHERE dataset = ?1))
		ORDER BY position LIMIT ?3`, dataset, afterPosition, limit)
}

// FilesByID returns those of the files that exist.
func (s *Store) FilesByID(ctx context.Context, ids []model.FileID) (map[model.FileID]model.File, error) {
	files, err := collectAll(ctx, s, scanFile, `SELECT `+fileColumns+` FROM files WHERE id IN (?...)`, ids)
	byID := make(map[model.FileID]model.File, len(files))
	for _, f := range files {
		byID[f.ID] = f
	}
	return byID, err
}

// KnownFiles returns the dataset's files that are indexed under the identities, and those with the recent IDs.
func (s *Store) KnownFiles(
	ctx context.Context, dataset model.DatasetID, indexed []Identity, recent []model.FileID,
) (map[Identity]*FileRecord, error) {
	const query = `SELECT ` + fileColumns + `, identity, tag, token FROM files WHERE id IN `
	scan := func(rows *sql.Rows, f *FileRecord) error {
		return scanFileAnd(rows, &f.File, &f.Identity, &f.Tag, (*int64)(&f.Token))
	}
	byIdentity, err := collectAll(ctx, s, scan,
		query+`(SELECT id FROM files_by_identity WHERE dataset = ? AND identity IN (?...))`, blobs(indexed), dataset)
	if err != nil {
		return nil, err
	}
	byID, err := collectAll(ctx, s, scan, query+`(?...)`, recent)
	known := make(map[Identity]*FileRecord, len(indexed)+len(recent))
	for _, files := range [][]FileRecord{byIdentity, byID} {
		for i := range files {
			known[files[i].Identity] = &files[i]
		}
	}
	return known, err
}

// EachPath calls visit with the first URL and the path of every file that any pass over a dataset has had.
func (s *Store) EachPath(ctx context.Context, dataset model.DatasetID, visit func(model.FileID, model.URL, string)) error {
	_, err := collect(ctx, s, func(rows *sql.Rows, _ *struct{}) error {
		var id int64
		var urls, path string
		if err := rows.Scan(&id, &urls, &path); err != nil {
			return err
		}
		first, _, _ := strings.Cut(urls, "\n")
		visit(model.FileID(id), model.URL(first), path)
		return nil
	}, `SELECT id, urls, path FROM files WHERE dataset = ?`, dataset)
	return err
}

const recentFiles = `FROM files NOT INDEXED WHERE dataset = ? AND id >= ?`

// RecentFiles returns the files of a listing that are not indexed yet.
func (s *Store) RecentFiles(ctx context.Context, l Listing) (map[Identity]model.FileID, error) {
	recent := map[Identity]model.FileID{}
	if l.Recent == 0 {
		return recent, nil
	}
	_, err := collect(ctx, s, func(rows *sql.Rows, id *model.FileID) error {
		var identity Identity
		err := rows.Scan(&identity, (*int64)(id))
		recent[identity] = *id
		return err
	}, `SELECT identity, id `+recentFiles, l.Dataset, l.Recent)
	return recent, err
}

// IndexFiles indexes a listing's recent files, so that it has none.
func (s *Store) IndexFiles(ctx context.Context, l Listing) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		const index = `INSERT OR FAIL INTO files_by_identity SELECT dataset, identity, id ` + recentFiles + ` ORDER BY identity`
		if _, err := tx.Exec(index, l.Dataset, l.Recent); err != nil {
			return err
		}
		_, err := tx.Exec(`UPDATE listings SET recent = 0 WHERE dataset = ?`, l.Dataset)
		return err
	})
}

// ReserveFileIDs sets n IDs aside and returns the first.
func (s *Store) ReserveFileIDs(ctx context.Context, n int) (first model.FileID, err error) {
	err = s.write(ctx, func(tx *sql.Tx) error {
		return tx.QueryRow(`UPDATE file_ids SET last = last + ?1 RETURNING last - ?1 + 1`, n).Scan(&first)
	})
	return first, err
}

func saveFiles(tx *sql.Tx, files []*FileRecord) error {
	return insertAll(tx, `INSERT OR FAIL INTO files (`+fileColumns+`, identity, tag, token) VALUES ?...
		ON CONFLICT (id) DO UPDATE SET position = excluded.position, revision = excluded.revision,
			urls = excluded.urls, path = excluded.path, size = excluded.size, declared = excluded.declared,
			digest = excluded.digest, modified = excluded.modified, member = excluded.member,
			tag = excluded.tag, token = excluded.token`,
		files, appendFileRow)
}

func appendFileRow(args []any, f *FileRecord) []any {
	urls := make([]string, len(f.URLs))
	for i, u := range f.URLs {
		urls[i] = string(u)
	}
	var modified int64
	if !f.Modified.IsZero() {
		modified = f.Modified.UnixNano()
	}
	var member []byte
	if f.Member != nil {
		member, _ = json.Marshal(f.Member) // Numbers and strings always marshal.
	}
	return append(args, int64(f.ID), int64(f.Dataset), f.Position, f.Revision, strings.Join(urls, "\n"), f.Path,
		int64(f.Size), sizeOrigin(&f.File), string(f.Digest), modified, string(member), f.Identity[:], f.Tag, int64(f.Token))
}
