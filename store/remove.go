package store

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/sluice/sluice/model"
)

// A job or a dataset may have millions of rows, and the journal has one writer. So removal
// only marks it, and Purge then deletes its rows in short transactions, between which others commit.

const (
	// These are how many rows, small or large, one transaction deletes.
	smallRowsAtOnce, largeRowsAtOnce = 8192, 128
	// pagesAtOnce is how many free pages one transaction gives back to the filesystem.
	pagesAtOnce = 2048
)

// An owner is a table whose rows can be removed, with the tables that may have many rows for each.
// A table that is not listed loses its rows with the owner's, through its foreign key.
type owner struct {
	table, column string
	// purgeable is the condition on which a removed row may go.
	purgeable string
	parts     []ownedTable
}

type ownedTable struct {
	name       string
	key        string // the column that follows the owner's in an index
	rowsAtOnce int
}

// noPlanReadIt keeps the files of a removed dataset for as long as a job that has read them, whose tasks they name.
const noPlanReadIt = `id NOT IN (SELECT CAST(read.key AS INTEGER) FROM plans, json_each(cursors) AS read)`

var owners = []owner{
	{"jobs", "job", "true", []ownedTable{
		{"tasks", "number", smallRowsAtOnce},
		{"task_details", "number", largeRowsAtOnce},
		{"logs", "number", largeRowsAtOnce},
		{"held", "identity", smallRowsAtOnce},
		{"batched", "identity", smallRowsAtOnce},
		{"uploads", "name", smallRowsAtOnce},
	}},
	{"datasets", "dataset", noPlanReadIt, []ownedTable{
		{"files", "position", smallRowsAtOnce},
		{"files_by_identity", "identity", smallRowsAtOnce},
		{"pages", "position", largeRowsAtOnce},
	}},
}

// DeleteJob forgets a job, and frees its name. Its tasks and logs take space until the next Purge.
func (s *Store) DeleteJob(ctx context.Context, id model.JobID) error {
	return s.exec(ctx, `UPDATE jobs SET removed = 1, name = '/' || id, spec = '{}' WHERE id = ?;
		DELETE FROM attempts WHERE job = ?;
		DELETE FROM tokens WHERE job = ?`, id, id, id)
}

// DeleteDataset forgets a dataset, and frees its name. Its files take space until a Purge finds no job that has read them.
func (s *Store) DeleteDataset(ctx context.Context, id model.DatasetID) error {
	return s.exec(ctx, `UPDATE datasets SET removed = 1, name = '/' || id, spec = '{}' WHERE id = ?`, id)
}

// Purge deletes all that belonged to removed jobs and datasets, and shrinks the file.
// If it is cut short, the next one carries on.
func (s *Store) Purge(ctx context.Context) error {
	purged := false
	for _, o := range owners {
		ids, err := collect(ctx, s, scanOne[int64], `SELECT id FROM `+o.table+` WHERE removed AND `+o.purgeable)
		if err != nil {
			return err
		}
		for _, id := range ids {
			if err := s.purge(ctx, o, id); err != nil {
				return err
			}
			purged = true
		}
	}
	if !purged {
		return nil
	}
	return s.shrink(ctx)
}

func (s *Store) purge(ctx context.Context, o owner, id int64) error {
	for _, part := range o.parts {
		if err := deleteInSteps(ctx, s, part, o.column, id); err != nil {
			return err
		}
	}
	return s.exec(ctx, `DELETE FROM `+o.table+` WHERE id = ?`, id)
}

// deleteInSteps deletes the rows of a table that have a value in a column, in short transactions.
func deleteInSteps[Value int64 | string](ctx context.Context, s *Store, table ownedTable, column string, value Value) error {
	query := fmt.Sprintf(`DELETE FROM %[1]s WHERE %[2]s = ?1 AND %[3]s IN
		(SELECT %[3]s FROM %[1]s WHERE %[2]s = ?1 ORDER BY %[3]s LIMIT ?2)`, table.name, column, table.key)
	return s.writeUntilDone(ctx, func(tx *sql.Tx) (done bool, err error) {
		result, err := tx.Exec(query, value, table.rowsAtOnce)
		if err != nil {
			return false, err
		}
		deleted, err := result.RowsAffected()
		return deleted < int64(table.rowsAtOnce), err
	})
}

// shrink gives the file's free pages back to the filesystem.
func (s *Store) shrink(ctx context.Context) error {
	err := s.writeUntilDone(ctx, func(tx *sql.Tx) (done bool, err error) {
		// SQLite frees one page for each row that is read.
		rows, err := tx.Query(fmt.Sprintf(`PRAGMA incremental_vacuum(%d)`, pagesAtOnce))
		if err != nil {
			return false, err
		}
		defer rows.Close()
		freed := 0
		for rows.Next() {
			freed++
		}
		return freed < pagesAtOnce, rows.Err()
	})
	if err != nil {
		return err
	}
	// The file is cut short at a checkpoint. This kind waits for no reader.
	_, err = s.writer.ExecContext(ctx, `PRAGMA wal_checkpoint(PASSIVE)`)
	return err
}

// writeUntilDone runs step in one transaction after another.
func (s *Store) writeUntilDone(ctx context.Context, step func(*sql.Tx) (done bool, err error)) (err error) {
	for done := false; !done && err == nil; {
		err = s.write(ctx, func(tx *sql.Tx) (err error) {
			done, err = step(tx)
			return err
		})
	}
	return err
}
