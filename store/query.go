package store

import (
	"context"
	"database/sql"
	"errors"
	"syscall"
	"time"

	"github.com/mattn/go-sqlite3"
)

// write runs change in one transaction. While the disk is full it waits and
// tries again, so change must be safe to repeat.
func (s *Store) write(ctx context.Context, change func(*sql.Tx) error) error {
	for {
		err := s.writeOnce(ctx, change)
		if !full(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(time.Second / 4):
		}
	}
}

func (s *Store) writeOnce(ctx context.Context, change func(*sql.Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Transactions are short, and one that can be cancelled costs a goroutine.
	tx, err := s.writer.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return err
	}
	if err := change(tx); err != nil {
		_ = tx.Rollback() // SQLite may have rolled back already
		return err
	}
	return tx.Commit()
}

func full(err error) bool {
	cause, ok := errors.AsType[sqlite3.Error](err)
	return ok && (cause.Code == sqlite3.ErrFull || cause.SystemErrno == syscall.ENOSPC || cause.SystemErrno == syscall.EDQUOT)
}

// exec runs one statement as a transaction.
func (s *Store) exec(ctx context.Context, query string, args ...any) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		_, err := tx.Exec(query, args...)
		return err
	})
}

// collect runs a query and scans each row into a T.
func collect[T any](ctx context.Context, s *Store, scan func(*sql.Rows, *T) error, query string, args ...any) ([]T, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// The driver starts a goroutine for each row of a query that can be cancelled.
	rows, err := s.reader.QueryContext(context.WithoutCancel(ctx), query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		all = append(all, *new(T))
		if err := scan(rows, &all[len(all)-1]); err != nil {
			return nil, err
		}
	}
	return all, rows.Err()
}

// millis and fromMillis store the zero time as 0.
func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func fromMillis(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms)
}
