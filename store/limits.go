package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

const keptLimitChanges = 100_000

// AddLimitChanges saves changes of limits, in order.
func (s *Store) AddLimitChanges(ctx context.Context, changes []model.LimitChange) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		return insertAll(tx, `INSERT INTO limit_changes (dataset, time, lower, upper, reason) VALUES ?...`, changes,
			func(args []any, c model.LimitChange) []any {
				return append(args, c.Dataset, millis(c.Time), c.Lower, c.Upper, c.Reason)
			})
	})
}

// LimitChanges returns a dataset's last n changes since a time, oldest first.
func (s *Store) LimitChanges(
	ctx context.Context, id model.DatasetID, since time.Time, n int,
) ([]model.LimitChange, error) {
	changes, err := collect(ctx, s, func(rows *sql.Rows, c *model.LimitChange) error {
		var at int64
		err := rows.Scan(&c.Dataset, &at, &c.Lower, &c.Upper, &c.Reason)
		c.Time = fromMillis(at)
		return err
	}, `SELECT dataset, time, lower, upper, reason FROM limit_changes
		WHERE dataset = ? AND time >= ? ORDER BY id DESC LIMIT ?`,
		id, millis(since), n)
	slices.Reverse(changes)
	return changes, err
}
