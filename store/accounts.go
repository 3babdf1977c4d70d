package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/sluice/sluice/model"
)

// Usage returns what the journal knows of each account that has had work or has been suspended, in order of name.
func (s *Store) Usage(ctx context.Context) ([]model.Usage, error) {
	return collect(ctx, s, func(rows *sql.Rows, u *model.Usage) error {
		var busy int64
		err := rows.Scan(&u.Account, &u.Suspended, &u.TasksDone, &u.TasksFailed, (*int64)(&u.Consumed), &busy,
			(*int64)(&u.Fetched), &u.Datasets, &u.Files, (*int64)(&u.ListBytes))
		u.BusySeconds = (time.Duration(busy) * time.Microsecond).Seconds()
		return err
	}, `SELECT who.name, ifnull(suspended, 0), ifnull(done, 0), ifnull(failed, 0), ifnull(consumed, 0), ifnull(busy, 0),
			ifnull(fetched, 0),
			(SELECT count(*) FROM datasets WHERE owner = who.name AND NOT removed AND NOT instr(name, '/')),
			`+listedFiles+`, `+listedBytes+`
		FROM (SELECT name FROM accounts UNION SELECT owner FROM datasets UNION SELECT owner FROM sent_lists) AS who
			LEFT JOIN accounts USING (name)
		ORDER BY who.name`)
}

// SuspendedAccounts returns the accounts that SetSuspended has marked.
func (s *Store) SuspendedAccounts(ctx context.Context) ([]string, error) {
	return collect(ctx, s, scanOne[string], `SELECT name FROM accounts WHERE suspended`)
}

// SetSuspended marks an account as suspended, or takes the mark away.
func (s *Store) SetSuspended(ctx context.Context, account string, suspended bool) error {
	return s.exec(ctx, `INSERT INTO accounts (name, suspended) VALUES (?, ?)
		ON CONFLICT DO UPDATE SET suspended = excluded.suspended`, account, suspended)
}

// countEnds adds tasks that have just ended to the totals of their job's owner.
// No trigger can, because a job's own counts start again with each plan.
func countEnds(tx *sql.Tx, job model.JobID, ended model.TaskCounts) error {
	_, err := tx.Exec(`INSERT INTO accounts (name, done, failed) SELECT owner, ?, ? FROM jobs WHERE id = ?
		ON CONFLICT DO UPDATE SET done = done + excluded.done, failed = failed + excluded.failed`,
		ended.Done, ended.Failed, job)
	return err
}
