package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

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
	Modified int64 // Unix nanoseconds, or 0
	Tag      string
}

const fileColumns = `id, dataset, position, revision, urls, path, size, declared, digest`

func scanFile(rows *sql.Rows, f *model.File) error { return scanFileAnd(rows, f) }

func scanFileAnd(rows *sql.Rows, f *model.File, more ...any) error {
	var urls string
	err := rows.Scan(append([]any{(*int64)(&f.ID), (*int64)(&f.Dataset), &f.Position, &f.Revision,
		&urls, &f.Path, (*int64)(&f.Size), &f.Declared, (*string)(&f.Digest)}, more...)...)
	for u := range strings.SplitSeq(urls, "\n") {
		f.URLs = append(f.URLs, model.URL(u))
	}
	return err
}

// Files pages through the files of a dataset's current listing.
func (s *Store) Files(ctx context.Context, dataset model.DatasetID, afterPosition int64, limit int) ([]model.File, error) {
	return collect(ctx, s, scanFile, `SELECT `+fileColumns+` FROM files
		WHERE dataset = ?1 AND position > max(?2, (SELECT start FROM listings WHERE dataset = ?1))
		ORDER BY position LIMIT ?3`, dataset, afterPosition, limit)
}

// File returns one file, or an error that matches model.ErrNotFound.
func (s *Store) File(ctx context.Context, id model.FileID) (model.File, error) {
	files, err := s.FilesByID(ctx, []model.FileID{id})
	if err == nil && len(files) == 0 {
		err = model.Mark(model.ErrNotFound, fmt.Errorf("there is no file %d", id))
	}
	return files[id], err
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

// KnownFiles returns those of the files that any listing of the dataset has had.
func (s *Store) KnownFiles(ctx context.Context, dataset model.DatasetID, ids []Identity) (map[Identity]*FileRecord, error) {
	files, err := collectAll(ctx, s, func(rows *sql.Rows, f *FileRecord) error {
		return scanFileAnd(rows, &f.File, &f.Identity, &f.Modified, &f.Tag)
	}, `SELECT `+fileColumns+`, identity, modified, tag FROM files WHERE dataset = ? AND identity IN (?...)`, blobs(ids), dataset)
	known := make(map[Identity]*FileRecord, len(ids))
	for i := range files {
		known[files[i].Identity] = &files[i]
	}
	return known, err
}

// ReserveFileIDs sets n IDs aside and returns the first.
func (s *Store) ReserveFileIDs(ctx context.Context, n int) (first model.FileID, err error) {
	err = s.write(ctx, func(tx *sql.Tx) error {
		return tx.QueryRow(`UPDATE file_ids SET last = last + ?1 RETURNING last - ?1 + 1`, n).Scan(&first)
	})
	return first, err
}

func saveFiles(tx *sql.Tx, files []*FileRecord) error {
	return insertAll(tx, `INSERT OR FAIL INTO files (`+fileColumns+`, identity, modified, tag) VALUES ?...
		ON CONFLICT (id) DO UPDATE SET position = excluded.position, revision = excluded.revision,
			urls = excluded.urls, path = excluded.path, size = excluded.size, declared = excluded.declared,
			digest = excluded.digest, modified = excluded.modified, tag = excluded.tag`,
		files, func(args []any, f *FileRecord) []any {
			urls := string(f.URLs[0])
			for _, mirror := range f.URLs[1:] {
				urls += "\n" + string(mirror)
			}
			return append(args, int64(f.ID), int64(f.Dataset), f.Position, f.Revision, urls, f.Path,
				int64(f.Size), f.Declared, string(f.Digest), f.Identity[:], f.Modified, f.Tag)
		})
}
