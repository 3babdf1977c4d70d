package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"maps"
	"slices"

	"github.com/sluice/sluice/model"
)

// A Member is a file, row or group as it stood when it went into a batch.
type Member struct {
	Identity Identity
	Inputs   []Input
	// New says that it has never been in a batch before, which makes it cheaper to save.
	New bool

	// Batch and Offset are set by Members. The members of one batch share
	// it, and Offset is where this one's inputs begin among the batch's.
	Batch  *PlannedBatch
	Offset int

	number int64 // of its batch
}

// A PlannedBatch is a task that has members.
type PlannedBatch struct {
	PlannedTask
	// EverDone says that it has succeeded, even if it is now to be done again.
	EverDone bool
}

// Members returns those of the members that any pass has put in a batch, and that are still in it.
func (s *Store) Members(ctx context.Context, job model.JobID, ids []Identity) (map[Identity]Member, error) {
	members, err := collectAll(ctx, s, func(rows *sql.Rows, m *Member) error {
		var inputs string
		err := rows.Scan(&m.Identity, &m.number, &inputs)
		m.Inputs = parseInputs(inputs)
		return err
	}, `SELECT identity, number, inputs FROM batched WHERE job = ? AND identity IN (?...)`, blobs(ids), job)
	if err != nil {
		return nil, err
	}
	numbers := map[int64]bool{}
	for _, m := range members {
		numbers[m.number] = true
	}
	batches, err := collectAll(ctx, s, scanBatch,
		`SELECT identity, number, position, epoch, key, inputs, columns, state = 'done' OR was_done FROM tasks
		WHERE job = ? AND number IN (?...)`, slices.Collect(maps.Keys(numbers)), job)
	if err != nil {
		return nil, err
	}

	type fileInBatch struct {
		number int64
		file   model.FileID
	}
	byNumber := make(map[int64]*PlannedBatch, len(batches))
	offsets := map[fileInBatch]int{}
	for i, b := range batches {
		byNumber[b.Number] = &batches[i]
		for offset, in := range slices.Backward(b.Inputs) {
			offsets[fileInBatch{b.Number, in.File}] = offset
		}
	}
	byIdentity := make(map[Identity]Member, len(members))
	for _, m := range members {
		if offset, found := offsets[fileInBatch{m.number, m.Inputs[0].File}]; found {
			m.Batch, m.Offset = byNumber[m.number], offset
			byIdentity[m.Identity] = m
		}
	}
	return byIdentity, nil
}

func scanBatch(rows *sql.Rows, b *PlannedBatch) error {
	var inputs, columns string
	if err := rows.Scan(&b.Identity, &b.Number, &b.Position, &b.Epoch, &b.Key, &inputs, &columns, &b.EverDone); err != nil {
		return err
	}
	b.Inputs = parseInputs(inputs)
	if columns == "" {
		return nil
	}
	return json.Unmarshal([]byte(columns), &b.Columns)
}

func saveMembers(tx *sql.Tx, job model.JobID, tasks []*PlannedTask) error {
	// A statement that may replace rows keeps a journal of its own, so new members do without one.
	var added, moved []Member
	for _, t := range tasks {
		for _, m := range t.Members {
			m.number = t.Number
			if m.New {
				added = append(added, m)
			} else {
				moved = append(moved, m)
			}
		}
	}
	values := func(args []any, m Member) []any {
		return append(args, int64(job), m.Identity[:], m.number, formatInputs(m.Inputs))
	}
	if err := insertAll(tx, `INSERT OR FAIL INTO batched VALUES ?...`, added, values); err != nil {
		return err
	}
	return insertAll(tx, `REPLACE INTO batched VALUES ?...`, moved, values)
}
