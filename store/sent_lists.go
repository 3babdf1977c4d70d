package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/sluice/sluice/model"
)

// sentPartSize is how much of a list one transaction writes, so that a slow sender never holds the journal.
const sentPartSize = 1 << 20

// SaveList stores a list for an account, and returns its digest. The same content twice is stored once.
func (s *Store) SaveList(ctx context.Context, owner string, content io.Reader) (digest string, err error) {
	var id int64
	if err := s.write(ctx, func(tx *sql.Tx) error {
		return tx.QueryRow(`INSERT INTO sent_lists (owner, sent) VALUES (?, ?) RETURNING id`, owner, millis(time.Now())).Scan(&id)
	}); err != nil {
		return "", err
	}
	defer func() {
		// The row has no digest if the list was cut short, or was here already.
		err = errors.Join(err, s.exec(context.WithoutCancel(ctx), `DELETE FROM sent_lists WHERE id = ? AND digest IS NULL`, id))
	}()
	hash := sha256.New()
	if err := s.saveParts(ctx, id, owner, io.TeeReader(content, hash)); err != nil {
		return "", err
	}
	digest = hex.EncodeToString(hash.Sum(nil))[:model.SentDigestLength]
	return digest, s.exec(ctx, `UPDATE OR IGNORE sent_lists SET digest = ? WHERE id = ?;
		UPDATE sent_lists SET sent = ? WHERE owner = ? AND digest = ?`, digest, id, millis(time.Now()), owner, digest)
}

func (s *Store) saveParts(ctx context.Context, id int64, owner string, content io.Reader) error {
	var part bytes.Buffer
	for start := 0; ; start += part.Len() {
		part.Reset()
		// Unlike io.ReadFull, this tells a body that was cut short from one that has ended.
		if _, err := part.ReadFrom(io.LimitReader(content, sentPartSize)); err != nil {
			return model.Invalidf("the list did not arrive whole (%w): send it again", err)
		}
		switch {
		case part.Len() == 0 && start == 0:
			return model.Invalidf("the list is empty: send the file itself as the body of the request")
		case part.Len() == 0:
			return nil
		}
		if err := s.write(ctx, func(tx *sql.Tx) error {
			if _, err := tx.Exec(`INSERT INTO sent_parts VALUES (?, ?, ?)`, id, start, part.Bytes()); err != nil {
				return err
			}
			if _, err := tx.Exec(`UPDATE sent_lists SET size = ? WHERE id = ?`, start+part.Len(), id); err != nil {
				return err
			}
			return checkCaps(tx, owner, model.AccountLimits{MaxListBytes: s.caps.all()[owner].MaxListBytes})
		}); err != nil {
			return err
		}
	}
}

// OpenList reads a list that an account has sent.
func (s *Store) OpenList(ctx context.Context, owner, digest string) (io.Reader, error) {
	found, err := collect(ctx, s, func(rows *sql.Rows, r *sentListReader) error { return rows.Scan(&r.id, &r.size) },
		`SELECT id, size FROM sent_lists WHERE owner = ? AND digest = ?`, owner, digest)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, model.Invalidf("this account has sent no list %q, or it has gone unused for an hour: send it again", digest)
	}
	r := &found[0]
	r.ctx, r.store = ctx, s
	return r, nil
}

type sentListReader struct {
	ctx      context.Context
	store    *Store
	id       int64
	size, at int
	unread   []byte
}

func (r *sentListReader) Read(p []byte) (int, error) {
	if r.at == r.size {
		return 0, io.EOF
	}
	if len(r.unread) == 0 {
		parts, err := collect(r.ctx, r.store, scanOne[[]byte], `SELECT content FROM sent_parts WHERE list = ? AND start = ?`, r.id, r.at)
		if err != nil {
			return 0, err
		}
		if len(parts) == 0 {
			return 0, fmt.Errorf("the list was deleted after %d of its %d bytes had been read", r.at, r.size)
		}
		r.unread = parts[0]
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	r.at += n
	return n, nil
}

// ExpireLists deletes the lists that were sent before a time, and that no dataset names.
func (s *Store) ExpireLists(ctx context.Context, before time.Time) error {
	return s.exec(ctx, `DELETE FROM sent_lists WHERE sent < ?
		AND NOT EXISTS (SELECT 1 FROM datasets WHERE owner = sent_lists.owner AND instr(spec, digest))`, millis(before))
}
