package store

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/sluice/sluice/model"
)

// SaveHostDips replaces the stored dips of each host, in order.
func (s *Store) SaveHostDips(ctx context.Context, hosts []model.HostDips) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		for _, h := range hosts {
			dips, err := json.Marshal(h.Dips)
			if err != nil {
				return err
			}
			_, err = tx.Exec(`REPLACE INTO host_dips VALUES (?, ?, ?, ?)`, h.Origin, h.Owner, h.Watched, string(dips))
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// HostDips returns the stored dips of a host. The history of an unknown host is empty.
func (s *Store) HostDips(ctx context.Context, origin, owner string) (model.DipHistory, error) {
	scan := func(rows *sql.Rows, h *model.DipHistory) error {
		var dips []byte
		if err := rows.Scan(&h.Watched, &dips); err != nil {
			return err
		}
		return json.Unmarshal(dips, &h.Dips)
	}
	found, err := collect(ctx, s, scan, `SELECT watched, dips FROM host_dips WHERE origin = ? AND owner = ?`, origin, owner)
	if len(found) == 0 {
		return model.DipHistory{}, err
	}
	return found[0], nil
}
