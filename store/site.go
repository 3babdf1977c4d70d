package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"strings"
	"time"
)

// A Site is what the journal knows of the directory that holds it.
type Site struct {
	ID string
	// Opening counts the times that it has been opened, this one included.
	Opening int64
}

// unsafeAge is how long a task's output may have waited to reach the disk.
const unsafeAge = time.Minute

// OpenSite records that the site is in use under a boot of the machine. If the
// last use was under another, its whole copies are forgotten and, unless it
// ended in good order, the tasks of its last minute become pending again.
func (s *Store) OpenSite(ctx context.Context, boot string, wasClosed bool) (site Site, err error) {
	err = s.write(ctx, func(tx *sql.Tx) error {
		var lastBoot string
		if err := tx.QueryRow(`INSERT INTO site VALUES (1, ?, ?, 1) ON CONFLICT DO UPDATE SET opening = opening + 1
			RETURNING id, boot, opening`, strings.ToLower(rand.Text()[:8]), boot).Scan(&site.ID, &lastBoot, &site.Opening); err != nil {
			return err
		}
		if lastBoot == boot {
			return nil
		}
		if _, err := tx.Exec(`UPDATE site SET boot = ?; DELETE FROM copies WHERE stamp != ''`, boot); err != nil || wasClosed {
			return err
		}
		return redoLastMinute(tx)
	})
	return site, err
}

func redoLastMinute(tx *sql.Tx) error {
	_, err := tx.Exec(`UPDATE tasks SET state = 'pending', finished = 0
		WHERE state = 'done' AND finished >= (SELECT max(finished) FROM tasks) - ?`, unsafeAge.Milliseconds())
	if err == nil {
		_, err = tx.Exec(recount + `;
			UPDATE jobs SET state = 'running', reason = '', finished = 0 WHERE state = 'done' AND done < total`)
	}
	return err
}

// Origins returns the servers that have been noted as working.
func (s *Store) Origins(ctx context.Context) ([]string, error) {
	return collect(ctx, s, func(rows *sql.Rows, origin *string) error { return rows.Scan(origin) }, `SELECT origin FROM origins`)
}
