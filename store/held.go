package store

import (
	"context"
	"database/sql"
	"slices"

	"github.com/sluice/sluice/model"
)

// A Piece is part of something that a plan has put aside, as the catalog
// encodes it. Pieces with one identity make a whole, so that adding to a large
// group does not rewrite it.
type Piece struct {
	// Ticket is set by HeldByTicket.
	Ticket   int64
	Identity Identity
	Lot      uint64
	// Planned says that the whole's first epoch needs no more attention.
	Planned bool
	Content []byte
}

// A Ticket is the little that it takes to put what is held in order.
type Ticket struct {
	ID  int64 // rises in the order in which things were first held
	Lot uint64
	// Pieces counts those of the thing, and Size the bytes of their contents.
	Pieces, Size int32
}

// Hold saves pieces until the job's next pass.
func (s *Store) Hold(ctx context.Context, job model.JobID, pieces []Piece) error {
	if len(pieces) == 0 {
		return nil
	}
	return s.write(ctx, func(tx *sql.Tx) error {
		return insertAll(tx, `INSERT OR FAIL INTO held (job, identity, lot, planned, content) VALUES ?...`,
			pieces, func(args []any, p Piece) []any {
				return append(args, int64(job), p.Identity[:], int64(p.Lot), p.Planned, p.Content)
			})
	})
}

func scanPiece(rows *sql.Rows, p *Piece) error {
	var lot int64
	err := rows.Scan(&p.Ticket, &p.Identity, &lot, &p.Content)
	p.Lot = uint64(lot)
	return err
}

// HeldByIdentity returns every piece that the job holds with one of the identities.
func (s *Store) HeldByIdentity(ctx context.Context, job model.JobID, ids []Identity) ([]Piece, error) {
	return collectAll(ctx, s, scanPiece, `SELECT 0, identity, lot, content FROM held WHERE job = ? AND identity IN (?...)`, blobs(ids), job)
}

// HeldByTicket returns every piece of the things that the tickets stand for.
func (s *Store) HeldByTicket(ctx context.Context, tickets []Ticket) ([]Piece, error) {
	var whole, split []int64
	for _, t := range tickets {
		if t.Pieces == 1 {
			whole = append(whole, t.ID)
		} else {
			split = append(split, t.ID)
		}
	}
	slices.Sort(whole) // so that each page is read once
	pieces, err := collectAll(ctx, s, scanPiece, `SELECT id, identity, lot, content FROM held WHERE id IN (?...)`, whole)
	if err != nil {
		return nil, err
	}
	more, err := collectAll(ctx, s, scanPiece, `SELECT first.id, identity, piece.lot, piece.content
		FROM held AS first JOIN held AS piece USING (job, identity) WHERE first.id IN (?...)`, split)
	return append(pieces, more...), err
}

// Tickets returns one for each thing that the job holds, in any order. Those
// that are Planned are left out unless all is set.
func (s *Store) Tickets(ctx context.Context, job model.JobID, all bool) ([]Ticket, error) {
	return collect(ctx, s, func(rows *sql.Rows, t *Ticket) error {
		var lot int64
		err := rows.Scan(&t.ID, &lot, &t.Pieces, &t.Size)
		t.Lot = uint64(lot)
		return err
	}, `SELECT min(id), min(lot), count(*), min(sum(length(content)), 1 << 30)
		FROM held WHERE job = ? GROUP BY identity HAVING ? OR NOT max(planned)`, job, all)
}
