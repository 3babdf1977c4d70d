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
	// First is the ID of its ticket, and is set by HeldByTicket.
	First    int64
	Identity Identity
	Lot      uint64
	// Planned says that the whole's first epoch needs no more attention.
	Planned bool
	Content []byte
}

// A Ticket stands for one thing that is held, and rises in the order in which
// things were first held. Millions are in memory at once, so it packs the ID of
// the first piece, the size of all, and whether there are several, into one word.
type Ticket uint64

// The size is in units of 16 bytes, and stops at 4 MB.
const ticketSizeUnit, ticketSizeBits = 16, 18

func newTicket(id, size, pieces int64) Ticket {
	return Ticket((id<<ticketSizeBits|min(size/ticketSizeUnit+1, 1<<ticketSizeBits-1))<<1 | min(pieces-1, 1))
}

// ID is that of the thing's first piece.
func (t Ticket) ID() int64 { return int64(t >> (ticketSizeBits + 1)) }

// Size is about how many bytes its pieces hold.
func (t Ticket) Size() int { return int(t>>1%(1<<ticketSizeBits)) * ticketSizeUnit }

func (t Ticket) split() bool { return t&1 == 1 }

// A Draw is a ticket and what it takes to put it in order.
type Draw struct {
	Ticket
	Lot uint64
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
	err := rows.Scan(&p.First, &p.Identity, &lot, &p.Content)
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
		if t.split() {
			split = append(split, t.ID())
		} else {
			whole = append(whole, t.ID())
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

// Draws returns one for each thing that the job holds, in any order. Those
// that are Planned are left out unless all is set.
func (s *Store) Draws(ctx context.Context, job model.JobID, all bool) ([]Draw, error) {
	return collect(ctx, s, func(rows *sql.Rows, d *Draw) error {
		var id, lot, size, pieces int64
		err := rows.Scan(&id, &lot, &size, &pieces)
		*d = Draw{newTicket(id, size, pieces), uint64(lot)}
		return err
	}, `SELECT min(id), min(lot), sum(length(content)), count(*)
		FROM held WHERE job = ? GROUP BY identity HAVING ? OR NOT max(planned)`, job, all)
}
