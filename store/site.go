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
	// Unsafe is as the last Batch left it.
	Unsafe time.Time
}

// OpenSite records that the site is in use under a boot of the machine. If the
// last use was under another, its whole copies are forgotten and, unless it
// ended in good order, the tasks that were not yet safe become pending again.
func (s *Store) OpenSite(ctx context.Context, boot string, wasClosed bool) (site Site, err error) {
	err = s.write(ctx, func(tx *sql.Tx) error {
		var lastBoot string
		var unsafe int64
		newID := strings.ToLower(rand.Text()[:8])
		row := tx.QueryRow(`INSERT INTO site VALUES (1, ?, ?, 1, 0) ON CONFLICT DO UPDATE SET opening = opening + 1
			RETURNING id, boot, opening, unsafe`, newID, boot)
		if err := row.Scan(&site.ID, &lastBoot, &site.Opening, &unsafe); err != nil {
			return err
		}
		if lastBoot == boot {
			site.Unsafe = fromMillis(unsafe)
			return nil
		}
		_, err := tx.Exec(`UPDATE site SET boot = ?, unsafe = 0; DELETE FROM copies WHERE stamp != ''`, boot)
		if err != nil || wasClosed || unsafe == 0 {
			return err
		}
		_, err = tx.Exec(`UPDATE tasks SET state = 'pending', finished = 0 WHERE state = 'done' AND finished >= ?; `+recount+`;
			UPDATE jobs SET state = 'running', reason = '', finished = 0 WHERE state = 'done' AND done < total`, unsafe)
		return err
	})
	return site, err
}
