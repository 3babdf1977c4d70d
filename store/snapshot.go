package store

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
)

// Snapshot copies the journal at one path to a new or empty file, even while a site is using it.
// It reads in one transaction. SQLite's backup API would start over at each write, and might never end.
func Snapshot(ctx context.Context, from, to string) error {
	from, err := filepath.Abs(from)
	if err != nil {
		return err
	}
	db := pool(from, "mode=ro", 1)
	_, err = db.ExecContext(ctx, `VACUUM INTO ?`, to)
	err = errors.Join(err, db.Close())
	if err != nil {
		return fmt.Errorf("copy %s: %w", from, err)
	}
	return nil
}

// SnapshotWithoutTokens is like Snapshot, but deletes the tokens from the copy. It migrates neither file.
func SnapshotWithoutTokens(ctx context.Context, from, to string) error {
	to, err := filepath.Abs(to)
	if err != nil {
		return err
	}
	if err := Snapshot(ctx, from, to); err != nil {
		return err
	}
	db := pool(to, "_journal_mode=MEMORY", 1)
	_, err = db.ExecContext(ctx, `DELETE FROM tokens`)
	return errors.Join(err, db.Close())
}
