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
	// temporaryDir holds the file if that is a copy, which Close deletes.
	temporaryDir string
	// liveSeries is as TrimHistory last counted them.
	liveSeries atomic.Int64
	caps       listingCaps
}

// Options say how to open a journal.
type Options struct {
	// Shared is for a network filesystem, where SQLite's shared memory is not safe.
	Shared bool
}

const (
	maxReaders = 4
	// maxLogSize is what SQLite's write-ahead log is cut back to, after a large transaction has made it grow.
	maxLogSize = 8 << 20
)

// Open opens the journal at path, creating or migrating it as needed. The caller has locked its site.
func Open(ctx context.Context, path string, o Options) (*Store, error) {
	// SQLite would make the file readable by all, and lists may hold signed URLs.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	writing := "&_txlock=immediate&_foreign_keys=on&_cache_size=-16000"
	if info.Size() == 0 {
		// Setting this writes to the file, which must not happen to a journal that may yet be refused.
		writing += "&_auto_vacuum=incremental"
	}
	journal := "_journal_mode=WAL&_synchronous=NORMAL"
	if o.Shared {
		journal = "_journal_mode=TRUNCATE&_synchronous=FULL"
	}
	s := &Store{
		path:   path,
		writer: pool(path, journal+writing, 1),
		reader: pool(path, journal+"&_query_only=on", maxReaders),
	}
	if err := s.migrate(ctx); err != nil {
		return nil, errors.Join(s.explainOpening(err), s.Close())
	}
	s.allowShrinking(ctx)
	return s, nil
}

func pool(path, options string, size int) *sql.DB {
	name := url.URL{Scheme: "file", Path: path, RawQuery: options + "&_busy_timeout=30000&_stmt_cache_size=64"}
	db, _ := sql.Open("sqlite3", name.String()) // fails only if the driver is not linked in
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return db
}

func (s *Store) migrator() (*goose.Provider, error) {
	steps, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(goose.DialectSQLite3, s.writer, steps)
}

func (s *Store) migrate(ctx context.Context) error {
	migrator, err := s.migrator()
	if err != nil {
		return err
	}
	return retryWhile(ctx, isBusy, func() error {
		have, want, err := migrator.GetVersions(ctx)
		if err != nil || have == want {
			return err
		}
		if err := checkNotNewer(have, want); err != nil {
			return err
		}
		_, err = migrator.Up(ctx)
		return err
	})
}

// ErrNewerFormat says that a later release has written the journal.
var ErrNewerFormat = errors.New("a newer Sluice wrote it")

func checkNotNewer(have, want int64) error {
	if have > want {
		return fmt.Errorf("%w (format %d, and this one reads up to %d): upgrade Sluice", ErrNewerFormat, have, want)
	}
	return nil
}

// allowShrinking lets the file and its log give space back. A journal that was made without that ability is
// rewritten to gain it. If there is no room for that, the journal works as it is, and the next Open tries again.
func (s *Store) allowShrinking(ctx context.Context) {
	_, _ = s.writer.ExecContext(ctx, fmt.Sprintf(`PRAGMA journal_size_limit = %d`, maxLogSize))
	var mode int
	if err := s.writer.QueryRowContext(ctx, `PRAGMA auto_vacuum`).Scan(&mode); err == nil && mode == 0 {
		_, _ = s.writer.ExecContext(ctx, `PRAGMA auto_vacuum = incremental; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)`)
	}
}

func (s *Store) explainOpening(err error) error {
	if !Damaged(err) {
		err = fmt.Errorf("open %s: %w", s.path, err)
	}
	return s.Explain(err)
}

// Explain adds the remedy to an error that comes of a damaged file or a full disk.
func (s *Store) Explain(err error) error {
	switch {
	case Damaged(err):
		return fmt.Errorf("%s is damaged (%w); nothing was deleted: "+
			"restore it from a backup, or use another `dir` to start again", s.path, err)
	case isFull(err):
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
func (s *Store) Close() error {
	err := errors.Join(s.reader.Close(), s.writer.Close())
	if s.temporaryDir != "" {
		err = errors.Join(err, os.RemoveAll(s.temporaryDir))
	}
	return err
}
