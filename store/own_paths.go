package store

import (
	"context"
	"database/sql"
)

// SaveOwnPaths records that the job with a name is to create some paths inside one of its sources.
func (s *Store) SaveOwnPaths(ctx context.Context, job string, paths []Identity) error {
	if len(paths) == 0 {
		return nil
	}
	return s.write(ctx, func(tx *sql.Tx) error {
		return insertAll(tx, `INSERT OR IGNORE INTO own_paths VALUES ?...`, paths, func(args []any, path Identity) []any {
			return append(args, job, path[:])
		})
	})
}

// DeleteOwnPaths forgets what SaveOwnPaths has recorded for a job. DeleteJob leaves that, for a fresh start of the same run.
func (s *Store) DeleteOwnPaths(ctx context.Context, job string) error {
	return deleteInSteps(ctx, s, ownedTable{"own_paths", "identity", smallRowsAtOnce}, "job", job)
}

// OwnPaths returns those of the paths that SaveOwnPaths has recorded for a job,
// and those that are the output of one of its done tasks.
func (s *Store) OwnPaths(ctx context.Context, job string, paths []Identity) (map[Identity]bool, error) {
	own := map[Identity]bool{}
	for _, query := range []string{
		`SELECT identity FROM own_paths WHERE job = ? AND identity IN (?...)`,
		`SELECT output FROM tasks INDEXED BY tasks_by_output WHERE job = (SELECT id FROM jobs WHERE name = ?)
			AND (state = 'done' OR was_done) AND output IS NOT NULL AND output IN (?...)`,
	} {
		found, err := collectAll(ctx, s, scanOne[Identity],
			query, blobs(paths), job)
		if err != nil {
			return nil, err
		}
		for _, path := range found {
			own[path] = true
		}
	}
	return own, nil
}
