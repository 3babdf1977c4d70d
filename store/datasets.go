package store

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/sluice/sluice/model"
)

// SaveDataset creates a dataset, or replaces the spec of the one with its name.
func (s *Store) SaveDataset(ctx context.Context, d model.Dataset) (id model.DatasetID, err error) {
	spec, err := json.Marshal(d.DatasetSpec)
	if err != nil {
		return 0, err
	}
	err = s.write(ctx, func(tx *sql.Tx) error {
		return tx.QueryRow(`INSERT INTO datasets (name, owner, spec) VALUES (?, ?, ?)
			ON CONFLICT (name) DO UPDATE SET spec = excluded.spec RETURNING id`, d.Name, d.Owner, string(spec)).Scan(&id)
	})
	return id, err
}

// Datasets returns every dataset, oldest first.
func (s *Store) Datasets(ctx context.Context) ([]model.Dataset, error) {
	return collect(ctx, s, func(rows *sql.Rows, d *model.Dataset) error {
		var spec []byte
		if err := rows.Scan(&d.ID, &d.Owner, &spec); err != nil {
			return err
		}
		return json.Unmarshal(spec, &d.DatasetSpec)
	}, `SELECT id, owner, spec FROM datasets ORDER BY id`)
}

// DeleteDataset forgets a dataset and its files.
func (s *Store) DeleteDataset(ctx context.Context, id model.DatasetID) error {
	return s.exec(ctx, `DELETE FROM datasets WHERE id = ?`, id)
}
