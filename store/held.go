package store

import (
	"context"
	"database/sql"
	"slices"

	"github.com/sluice/sluice/model"
)

// A plan holds back the groups of files that it cannot make tasks of at once: those
// that are still filling, and those that are to be shuffled or repeated.

// A HeldFragment is part of a held group, as the catalog encodes it. Fragments with
// one identity make up the group, so that adding to a large one does not rewrite it.
type HeldFragment struct {
	// RefID is the ID of the group's HeldRef. It is set by HeldByRef.
	RefID      int64
	Identity   Identity
	ShuffleKey uint64
	// Planned says that the group's first epoch is in the plan already.
	Planned bool
	Content []byte
}

// A HeldRef stands for one held group, and rises in the order in which groups were
// first held. Millions are in memory at once, so it packs three things into one word.
// From the highest bits down, they are the ID of the first fragment, the size of
// all the fragments, and whether there are several.
type HeldRef uint64

// The size is in units of 16 bytes, and stops at 4 MB.
const (
	refSizeUnit = 16
	refSizeBits = 18
	maxRefSize  = 1<<refSizeBits - 1
)

func newHeldRef(id, size, fragments int64) HeldRef {
	units := min(size/refSizeUnit+1, maxRefSize)
	several := min(fragments-1, 1)
	return HeldRef(id<<(refSizeBits+1) | units<<1 | several)
}

// ID is that of the group's first fragment.
func (r HeldRef) ID() int64 { return int64(r >> (refSizeBits + 1)) }

// Size is about how many bytes the group's fragments hold.
func (r HeldRef) Size() int { return int(r>>1&maxRefSize) * refSizeUnit }

func (r HeldRef) hasSeveralFragments() bool { return r&1 == 1 }

// A HeldOrder is what it takes to put a held group in order.
type HeldOrder struct {
	Ref        HeldRef
	ShuffleKey uint64
}

// Hold saves fragments until the job's next pass.
func (s *Store) Hold(ctx context.Context, job model.JobID, fragments []HeldFragment) error {
	if len(fragments) == 0 {
		return nil
	}
	return s.write(ctx, func(tx *sql.Tx) error {
		return insertAll(tx, `INSERT OR FAIL INTO held (job, identity, lot, planned, content) VALUES ?...`,
			fragments, func(args []any, f HeldFragment) []any {
				return append(args, int64(job), f.Identity[:], int64(f.ShuffleKey), f.Planned, f.Content)
			})
	})
}

func scanFragment(rows *sql.Rows, f *HeldFragment) error {
	var shuffleKey int64
	err := rows.Scan(&f.RefID, &f.Identity, &shuffleKey, &f.Content)
	f.ShuffleKey = uint64(shuffleKey)
	return err
}

// HeldByIdentity returns every fragment that the job holds with one of the identities, each group's in order.
func (s *Store) HeldByIdentity(ctx context.Context, job model.JobID, ids []Identity) ([]HeldFragment, error) {
	return collectAll(ctx, s, scanFragment,
		`SELECT 0, identity, lot, content FROM held WHERE job = ? AND identity IN (?...) ORDER BY identity, id`,
		blobs(ids), job)
}

// HeldByRef returns every fragment of the groups that the refs stand for, each group's in order.
func (s *Store) HeldByRef(ctx context.Context, refs []HeldRef) ([]HeldFragment, error) {
	var whole, fragmented []int64
	for _, r := range refs {
		if r.hasSeveralFragments() {
			fragmented = append(fragmented, r.ID())
		} else {
			whole = append(whole, r.ID())
		}
	}
	slices.Sort(whole) // so that each page of the database is read once
	fragments, err := collectAll(ctx, s, scanFragment, `SELECT id, identity, lot, content FROM held WHERE id IN (?...)`, whole)
	if err != nil {
		return nil, err
	}
	more, err := collectAll(ctx, s, scanFragment, `SELECT first.id, identity, fragment.lot, fragment.content
		FROM held AS first JOIN held AS fragment USING (job, identity)
		WHERE first.id IN (?...) ORDER BY fragment.id`, fragmented)
	return append(fragments, more...), err
}

// HeldOrders returns one for each group that the job holds, in any order.
// The groups that are Planned are left out unless withPlanned is set.
func (s *Store) HeldOrders(ctx context.Context, job model.JobID, withPlanned bool) ([]HeldOrder, error) {
	return collect(ctx, s, func(rows *sql.Rows, o *HeldOrder) error {
		var id, shuffleKey, size, fragments int64
		err := rows.Scan(&id, &shuffleKey, &size, &fragments)
		*o = HeldOrder{newHeldRef(id, size, fragments), uint64(shuffleKey)}
		return err
	}, `SELECT min(id), min(lot), sum(length(content)), count(*)
		FROM held WHERE job = ? GROUP BY identity HAVING ? OR NOT max(planned)`, job, withPlanned)
}
