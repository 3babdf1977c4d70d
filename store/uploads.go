package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/sluice/sluice/model"
)

// ClaimUpload shows decide the claim on a name at a job's destination, which
// is zero if there is none, and records the one that it returns.
func (s *Store) ClaimUpload(
	ctx context.Context, job model.JobID, name string, decide func(model.UploadClaim) (model.UploadClaim, error),
) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		var held model.UploadClaim
		row := tx.QueryRow(`SELECT number, size, former FROM uploads WHERE job = ? AND name = ?`, job, name)
		if err := row.Scan(&held.Task, &held.Size, &held.Former); err != nil && !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		claim, err := decide(held)
		if err != nil {
			return err
		}
		_, err = tx.Exec(`INSERT OR REPLACE INTO uploads (job, name, number, size, former) VALUES (?, ?, ?, ?, ?)`,
			job, name, claim.Task, claim.Size, claim.Former)
		return err
	})
}
