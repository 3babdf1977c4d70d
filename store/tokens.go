package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/sluice/sluice/model"
)

// A Token is the journal's record of a token, which has only a hash of the
// secret. It is deleted along with its Job or its Parent, if it has one.
type Token struct {
	ID               int64
	Hash             []byte
	Role, Account    string
	Job              model.JobID
	JobName          string // ignored by AddToken
	Parent           int64
	Session          bool
	Created, Expires time.Time
}

// AddToken returns the new token's ID.
func (s *Store) AddToken(ctx context.Context, t Token) (id int64, err error) {
	err = s.write(ctx, func(tx *sql.Tx) error {
		return tx.QueryRow(`INSERT INTO tokens (hash, role, account, job, parent, session, created, expires)
			VALUES (?, ?, ?, nullif(?, 0), nullif(?, 0), ?, ?, ?) RETURNING id`,
			t.Hash, t.Role, t.Account, t.Job, t.Parent, t.Session, millis(t.Created), millis(t.Expires)).Scan(&id)
	})
	return id, err
}

// Tokens returns every token, oldest first.
func (s *Store) Tokens(ctx context.Context) ([]Token, error) {
	return collect(ctx, s, func(rows *sql.Rows, t *Token) error {
		var created, expires int64
		err := rows.Scan(&t.ID, &t.Hash, &t.Role, &t.Account, &t.Job, &t.JobName, &t.Parent, &t.Session, &created, &expires)
		t.Created = fromMillis(created)
		t.Expires = fromMillis(expires)
		return err
	}, `SELECT t.id, hash, role, account, ifnull(job, 0), ifnull(name, ''), ifnull(parent, 0), session, created, expires
		FROM tokens t LEFT JOIN jobs ON jobs.id = job ORDER BY t.id`)
}

// RemoveToken deletes a token and those that were made with it.
func (s *Store) RemoveToken(ctx context.Context, id int64) error {
	return s.exec(ctx, `DELETE FROM tokens WHERE id = ?`, id)
}

// RemoveTokensExpiredBy deletes the tokens that expire at or before t.
func (s *Store) RemoveTokensExpiredBy(ctx context.Context, t time.Time) error {
	return s.exec(ctx, `DELETE FROM tokens WHERE expires BETWEEN 1 AND ?`, millis(t))
}
