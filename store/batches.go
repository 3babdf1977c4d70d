package store

import (
	"cmp"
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
	// Fresh says that it has never been in one.
	Fresh bool
	// Batch is set by Members, and shared among the members of one batch.
	Batch *PlannedBatch

	number int64
}

// A PlannedBatch is a task that has members.
type PlannedBatch struct {
	PlannedTask
	Done bool
}

// Members returns those of the members that any pass has put in a batch.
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
	batches := map[int64]*PlannedBatch{}
	for _, m := range members {
		batches[m.number] = nil
	}
	found, err := collectAll(ctx, s, func(rows *sql.Rows, b *PlannedBatch) error {
		var inputs, columns string
		if err := rows.Scan(&b.Identity, &b.Number, &b.Position, &b.Epoch, &b.Key, &inputs, &columns, &b.Done); err != nil {
			return err
		}
		if b.Inputs = parseInputs(inputs); columns == "" {
			return nil
		}
		return json.Unmarshal([]byte(columns), &b.Columns)
	}, `SELECT identity, number, position, epoch, key, inputs, columns, state = 'done' FROM tasks
		WHERE job = ? AND number IN (?...)`, slices.Collect(maps.Keys(batches)), job)
	for i := range found {
		batches[found[i].Number] = &found[i]
	}
	byIdentity := make(map[Identity]Member, len(members))
	for _, m := range members {
		if m.Batch = batches[m.number]; m.Batch != nil {
			byIdentity[m.Identity] = m
		}
	}
	return byIdentity, err
}

func saveMembers(tx *sql.Tx, job model.JobID, tasks []*PlannedTask) error {
	var fresh, moved []Member // apart, for the reason in saveTasks
	for _, t := range tasks {
		for _, m := range t.Members {
			if m.number = t.Number; m.Fresh {
				fresh = append(fresh, m)
			} else {
				moved = append(moved, m)
			}
		}
	}
	values := func(args []any, m Member) []any {
		return append(args, int64(job), m.Identity[:], m.number, formatInputs(m.Inputs))
	}
	return cmp.Or(insertAll(tx, `INSERT OR FAIL INTO batched VALUES ?...`, fresh, values), insertAll(tx, `REPLACE INTO batched VALUES ?...`, moved, values))
}
