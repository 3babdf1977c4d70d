package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/sluice/sluice/model"
)

// A Recall is a file that has been asked for from tape, and not released.
type Recall struct {
	File    model.FileID
	Request string // the server's ID for it
	Dataset model.DatasetID
	Owner   string
	URL     model.URL
	Asked   time.Time
	// Orphaned is set by Recalls if the dataset has been removed.
	Orphaned bool
}

// Recalls returns every recall, oldest first.
func (s *Store) Recalls(ctx context.Context) ([]Recall, error) {
	scan := func(rows *sql.Rows, r *Recall) error {
		var asked int64
		err := rows.Scan((*int64)(&r.File), &r.Request, (*int64)(&r.Dataset), &r.Owner, (*string)(&r.URL), &asked, &r.Orphaned)
		r.Asked = fromMillis(asked)
		return err
	}
	return collect(ctx, s, scan, `SELECT file, request, dataset, owner, url, asked,
		dataset NOT IN (SELECT id FROM datasets WHERE NOT removed) FROM recalls ORDER BY asked, file`)
}

// SaveRecalls records recalls that a server has accepted.
func (s *Store) SaveRecalls(ctx context.Context, recalls []Recall) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		return insertAll(tx, `INSERT OR REPLACE INTO recalls (file, request, dataset, owner, url, asked) VALUES ?...`, recalls,
			func(args []any, r Recall) []any {
				return append(args, int64(r.File), r.Request, int64(r.Dataset), r.Owner, string(r.URL), millis(r.Asked))
			})
	})
}

// ForgetRecalls deletes recalls that have been released.
func (s *Store) ForgetRecalls(ctx context.Context, recalls []Recall) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		for _, r := range recalls {
			// The time keeps a newer recall that has the same ID, as all have on S3.
			_, err := tx.Exec(`DELETE FROM recalls WHERE file = ? AND request = ? AND asked = ?`, int64(r.File), r.Request, millis(r.Asked))
			if err != nil {
				return err
			}
		}
		return nil
	})
}
