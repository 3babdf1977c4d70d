package store

import (
	"context"
	"database/sql"

	"github.com/sluice/sluice/model"
)

// TarIndexPage returns one page of what is known of a tar archive, as the catalog encodes it, or nil if there is none.
func (s *Store) TarIndexPage(ctx context.Context, dataset model.DatasetID, archive Identity, page int) ([]byte, error) {
	pages, err := collect(ctx, s, scanOne[[]byte],
		`SELECT content FROM tar_indexes WHERE dataset = ? AND archive = ? AND page = ?`, dataset, archive[:], page)
	if len(pages) == 0 {
		return nil, err
	}
	return pages[0], err
}

// SaveTarIndexPage makes a page the last of an archive's index. Pages count from 0.
func (s *Store) SaveTarIndexPage(ctx context.Context, dataset model.DatasetID, archive Identity, page int, content []byte) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		const deleteRest = `DELETE FROM tar_indexes WHERE dataset = ? AND archive = ? AND page >= ?`
		if _, err := tx.Exec(deleteRest, dataset, archive[:], page); err != nil {
			return err
		}
		_, err := tx.Exec(`INSERT INTO tar_indexes VALUES (?, ?, ?, ?)`, dataset, archive[:], page, content)
		return err
	})
}
