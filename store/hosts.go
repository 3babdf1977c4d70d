package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/sluice/sluice/model"
)

// A server that has not been used for this long is forgotten.
const hostRetention = 90 * 24 * time.Hour

// Hosts returns what the site has learnt of the servers that have worked.
func (s *Store) Hosts(ctx context.Context) ([]model.HostMemory, error) {
	scan := func(rows *sql.Rows, h *model.HostMemory) error {
		var seen int64
		err := rows.Scan(&h.Origin, &h.Needed, &h.Allowed, &seen)
		h.Seen = fromMillis(seen)
		return err
	}
	return collect(ctx, s, scan, `SELECT origin, needed, allowed, seen FROM hosts ORDER BY origin`)
}

// SaveHosts records what has been learnt of some servers, and forgets those that have long been unused.
func (s *Store) SaveHosts(ctx context.Context, hosts []model.HostMemory) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		for _, h := range hosts {
			_, err := tx.Exec(`INSERT OR REPLACE INTO hosts (origin, needed, allowed, seen) VALUES (?, ?, ?, ?)`,
				h.Origin, h.Needed, h.Allowed, h.Seen.UnixMilli())
			if err != nil {
				return err
			}
		}
		_, err := tx.Exec(`DELETE FROM hosts WHERE seen < ?`, time.Now().Add(-hostRetention).UnixMilli())
		return err
	})
}
