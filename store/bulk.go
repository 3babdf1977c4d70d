package store

import (
	"context"
	"database/sql"
	"slices"
	"strings"
)

// rowsPerStatement spreads the driver's cost for a statement over many rows.
const rowsPerStatement = 64

// inBulk calls run for every few items, with the query's "?..." replaced by
// one copy of marks for each. It uses only two lengths of statement, so that
// both stay in the driver's cache.
func inBulk[T any](query, marks string, items []T, run func(query string, some []T) error) error {
	for _, size := range []int{rowsPerStatement, 1} {
		filled := strings.Replace(query, "?...", marks+strings.Repeat(","+marks, size-1), 1)
		for ; len(items) >= size; items = items[size:] {
			if err := run(filled, items[:size]); err != nil {
				return err
			}
		}
	}
	return nil
}

// insertAll runs a query that has "VALUES ?..." for all items. values appends an item's row.
func insertAll[T any](tx *sql.Tx, query string, items []T, values func(args []any, item T) []any) error {
	if len(items) == 0 {
		return nil
	}
	args := values(nil, items[0])
	marks := "(?" + strings.Repeat(",?", len(args)-1) + ")"
	return inBulk(query, marks, items, func(query string, some []T) error {
		args = args[:0]
		for _, item := range some {
			args = values(args, item)
		}
		_, err := tx.Exec(query, args...)
		return err
	})
}

// collectAll runs a query that ends its parameters with "IN (?...)" for all keys.
// The parameters that come before that are given as first.
func collectAll[T, K any](
	ctx context.Context, s *Store, scan func(*sql.Rows, *T) error, query string, keys []K, first ...any,
) ([]T, error) {
	var all []T
	args := slices.Clone(first)
	err := inBulk(query, "?", keys, func(query string, some []K) error {
		args = args[:len(first)]
		for _, key := range some {
			args = append(args, key)
		}
		found, err := collect(ctx, s, scan, query, args...)
		all = append(all, found...)
		return err
	})
	return all, err
}
