package store

import (
	"context"
	"database/sql"
	"errors"
	"syscall"
	"time"

	"github.com/mattn/go-sqlite3"
)

// retryInterval is how often the journal is tried while it cannot be used.
const retryInterval = 250 * time.Millisecond

// retryWhile repeats an operation for as long as it fails in a way that will pass, or until ctx ends.
func retryWhile(ctx context.Context, willPass func(error) bool, operation func() error) error {
	for {
		err := operation()
		if err == nil || !willPass(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(retryInterval):
		}
	}
}

// isBusy says that the journal cannot be used just now. On a network filesystem
// a reader in another process, such as a backup, keeps the writer out for as long as it reads.
func isBusy(err error) bool {
	cause, ok := errors.AsType[sqlite3.Error](err)
	noDescriptors := cause.SystemErrno == syscall.EMFILE || cause.SystemErrno == syscall.ENFILE
	return ok && (cause.Code == sqlite3.ErrBusy || noDescriptors)
}

func isFull(err error) bool {
	cause, ok := errors.AsType[sqlite3.Error](err)
	noSpace := cause.SystemErrno == syscall.ENOSPC || cause.SystemErrno == syscall.EDQUOT
	return ok && (cause.Code == sqlite3.ErrFull || noSpace)
}

// write runs change in one transaction. While the journal is busy or its disk
// is full it waits and tries again, so change must be safe to repeat.
func (s *Store) write(ctx context.Context, change func(*sql.Tx) error) error {
	willPass := func(err error) bool { return isBusy(err) || isFull(err) }
	return retryWhile(ctx, willPass, func() error { return s.writeOnce(ctx, change) })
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

// exec runs one statement as a transaction.
func (s *Store) exec(ctx context.Context, query string, args ...any) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		_, err := tx.Exec(query, args...)
		return err
	})
}

// collect runs a query and scans each row into a T. While the journal is busy it waits.
func collect[T any](ctx context.Context, s *Store, scan func(*sql.Rows, *T) error, query string, args ...any) ([]T, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var all []T
	// A query takes its lock before the first row, so scan never sees a row twice.
	willPass := func(err error) bool { return len(all) == 0 && isBusy(err) }
	err := retryWhile(ctx, willPass, func() error {
		// The driver starts a goroutine for each row of a query that can be cancelled.
		rows, err := s.reader.QueryContext(context.WithoutCancel(ctx), query, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			all = append(all, *new(T))
			if err := scan(rows, &all[len(all)-1]); err != nil {
				return err
			}
		}
		return rows.Err()
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// scanOne scans a row of one column.
func scanOne[T any](rows *sql.Rows, value *T) error { return rows.Scan(value) }

// queryOne runs a query that always gives one row of one column.
func queryOne[T any](ctx context.Context, s *Store, query string, args ...any) (value T, err error) {
	values, err := collect(ctx, s, scanOne[T], query, args...)
	if err != nil {
		return value, err
	}
	return values[0], nil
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
