// Package store is a site's journal: all of Sluice's SQL, over one SQLite file.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"sync/atomic"

	"github.com/mattn/go-sqlite3"
	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrations embed.FS

// A Store is an open journal. It is safe for concurrent use.
type Store struct {
	writer *sql.DB // one connection, so writes take turns without polling for a lock
	reader *sql.DB
	path   string
	// liveSeries is as TrimHistory last counted them.
	liveSeries atomic.Int64
}

// Options say how to open a journal.
type Options struct {
	// Shared is for a network filesystem, where SQLite's shared memory is not safe.
	Shared bool
}

// Open opens the journal at path, creating or migrating it as needed.
func Open(ctx context.Context, path string, o Options) (*Store, error) {
	// SQLite would make the file readable by all, and lists may hold signed URLs.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	journal := "_journal_mode=WAL&_synchronous=NORMAL"
	if o.Shared {
		journal = "_journal_mode=TRUNCATE&_synchronous=FULL"
	}
	s := &Store{
		path:   path,
		writer: pool(path, journal+"&_txlock=immediate&_foreign_keys=on&_cache_size=-16000", 1),
		reader: pool(path, journal+"&_query_only=on", 4),
	}
	if err := s.migrate(ctx); err != nil {
		if !Damaged(err) {
			err = fmt.Errorf("open %s: %w", path, err)
		}
		return nil, errors.Join(s.Explain(err), s.Close())
	}
	return s, nil
}

func pool(path, options string, size int) *sql.DB {
	name := url.URL{Scheme: "file", Path: path, RawQuery: options + "&_busy_timeout=30000&_stmt_cache_size=64"}
	db, _ := sql.Open("sqlite3", name.String()) // fails only if the driver is not linked in
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return db
}

func (s *Store) migrate(ctx context.Context) error {
	steps, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, s.writer, steps)
	if err != nil {
		return err
	}
	have, want, err := provider.GetVersions(ctx)
	if err != nil || have == want {
		return err
	}
	if have > want {
		return fmt.Errorf("a newer Sluice wrote it (format %d, and this one reads up to %d): upgrade Sluice", have, want)
	}
	_, err = provider.Up(ctx)
	return err
}

// Explain adds the remedy to an error that comes of a damaged file or a full disk.
func (s *Store) Explain(err error) error {
	switch {
	case Damaged(err):
		return fmt.Errorf("%s is damaged (%w); nothing was deleted: restore it from a backup, or use another --dir to start again", s.path, err)
	case full(err):
		return fmt.Errorf("%s cannot be written (%w): free some space on its disk, and start again", s.path, err)
	}
	return err
}

// Damaged says whether err shows that the file is not a sound database.
func Damaged(err error) bool {
	cause, ok := errors.AsType[sqlite3.Error](err)
	return ok && (cause.Code == sqlite3.ErrCorrupt || cause.Code == sqlite3.ErrNotADB)
}

// Close releases the file.
func (s *Store) Close() error { return errors.Join(s.reader.Close(), s.writer.Close()) }
