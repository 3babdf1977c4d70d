package store

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
)

// Snapshot copies the journal at one path to a new file, even while a site is using it.
func Snapshot(ctx context.Context, from, to string) error {
	from, err := filepath.Abs(from)
	if err != nil {
		return err
	}
	db := pool(from, "mode=ro", 1)
	_, err = db.ExecContext(ctx, `VACUUM INTO ?`, to)
	if err = errors.Join(err, db.Close()); err != nil {
		return fmt.Errorf("copy %s: %w", from, err)
	}
	return nil
}
