package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"
)

// OpenReadOnly opens a journal that another process, of any release, may be using. It never writes to it, and
// takes it in whatever journal mode its owner has chosen. One of an older format is read from a migrated copy.
func OpenReadOnly(ctx context.Context, path string) (*Store, error) {
	db := pool(path, "mode=ro&_query_only=on", maxReaders)
	s := &Store{path: path, reader: db, writer: db}
	current, err := s.hasCurrentFormat(ctx)
	if err != nil {
		return nil, errors.Join(s.explainOpening(err), s.Close())
	}
	if current {
		return s, nil
	}
	if err := s.Close(); err != nil {
		return nil, err
	}
	return openMigratedCopy(ctx, path)
}

func (s *Store) hasCurrentFormat(ctx context.Context) (bool, error) {
	// The table of versions is missing if the journal is only just being created.
	const versionTable = `SELECT count(*) FROM sqlite_schema WHERE name = 'goose_db_version'`
	tables, err := queryOne[int](ctx, s, versionTable)
	if err != nil || tables == 0 {
		return false, err
	}
	have, err := queryOne[int64](ctx, s, `SELECT coalesce(max(version_id), 0) FROM goose_db_version`)
	if err != nil {
		return false, err
	}
	migrator, err := s.migrator()
	if err != nil {
		return false, err
	}
	sources := migrator.ListSources()
	want := sources[len(sources)-1].Version
	return have == want, checkNotNewer(have, want)
}

func openMigratedCopy(ctx context.Context, path string) (s *Store, err error) {
	dir, err := os.MkdirTemp("", "sluice-journal-")
	if err != nil {
		return nil, err
	}
	copied := filepath.Join(dir, filepath.Base(path))
	if err = Snapshot(ctx, path, copied); err == nil {
		s, err = Open(ctx, copied, Options{})
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	s.temporaryDir = dir
	return s, nil
}
