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

// RenameDataset gives a dataset a name that is free. Its files stand.
func (s *Store) RenameDataset(ctx context.Context, id model.DatasetID, name string) error {
	return s.exec(ctx, `UPDATE datasets SET name = ?1, spec = json_set(spec, '$.name', ?1) WHERE id = ?2`, name, id)
}

// Datasets returns every dataset, oldest first.
func (s *Store) Datasets(ctx context.Context) ([]model.Dataset, error) {
	return s.datasets(ctx, `ORDER BY id`)
}

// DatasetsUnder returns the datasets whose names begin with prefix.
func (s *Store) DatasetsUnder(ctx context.Context, prefix string) ([]model.Dataset, error) {
	return s.datasets(ctx, `AND name >= ? AND name < ? ORDER BY name`, prefix, prefix+"\U0010FFFF")
}

func (s *Store) datasets(ctx context.Context, where string, args ...any) ([]model.Dataset, error) {
	return collect(ctx, s, func(rows *sql.Rows, d *model.Dataset) error {
		var spec []byte
		if err := rows.Scan(&d.ID, &d.Owner, &spec); err != nil {
			return err
		}
		return json.Unmarshal(spec, &d.DatasetSpec)
	}, `SELECT id, owner, spec FROM datasets WHERE NOT removed `+where, args...)
}

// MarkAppended notes that a dataset has files that its sources and lists would not give again.
func (s *Store) MarkAppended(ctx context.Context, id model.DatasetID) error {
	return s.exec(ctx, `UPDATE datasets SET appended = 1 WHERE id = ? AND NOT appended`, id)
}

// HasAppended says whether MarkAppended has been called for a dataset.
func (s *Store) HasAppended(ctx context.Context, id model.DatasetID) (bool, error) {
	return queryOne[bool](ctx, s, `SELECT EXISTS (SELECT 1 FROM datasets WHERE id = ? AND appended)`, id)
}
