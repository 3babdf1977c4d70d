package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"net/url"

	"github.com/sluice/sluice/model"
)

// extractSteps copy what is known of a dataset. They are given its ID, its owner and its spec.
var extractSteps = []string{
	`INSERT INTO datasets SELECT * FROM whole.datasets WHERE id = ?1`,
	`INSERT INTO listings SELECT * FROM whole.listings WHERE dataset = ?1`,
	`INSERT INTO pages SELECT * FROM whole.pages WHERE dataset = ?1`,
	`INSERT INTO files SELECT * FROM whole.files WHERE dataset = ?1`,
	`INSERT INTO files_by_identity SELECT * FROM whole.files_by_identity WHERE dataset = ?1`,
	`UPDATE file_ids SET last = (SELECT last FROM whole.file_ids)`,
	`INSERT OR IGNORE INTO sent_lists SELECT * FROM whole.sent_lists WHERE owner = ?2 AND instr(?3, digest)`,
	`INSERT OR IGNORE INTO sent_parts SELECT * FROM whole.sent_parts WHERE list IN (SELECT id FROM sent_lists)`,
}

// Extract makes a new journal at path that has only some datasets of this one, with their listings
// and the lists that were sent for them. A dataset that has no ID yet brings only those lists.
func (s *Store) Extract(ctx context.Context, path string, datasets []model.Dataset) (err error) {
	extract, err := Open(ctx, path, Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, extract.Close()) }()
	// The writer is one connection, so what is attached to it stays.
	whole := url.URL{Scheme: "file", Path: s.path, RawQuery: "mode=ro"}
	if _, err := extract.writer.ExecContext(ctx, `ATTACH ? AS whole`, whole.String()); err != nil {
		return err
	}
	return extract.write(ctx, func(tx *sql.Tx) error {
		for _, d := range datasets {
			spec, err := json.Marshal(d.DatasetSpec)
			if err != nil {
				return err
			}
			for _, step := range extractSteps {
				if _, err := tx.Exec(step, d.ID, d.Owner, string(spec)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
