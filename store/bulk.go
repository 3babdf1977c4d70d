package store

import (
	"context"
	"database/sql"
	"slices"
	"strconv"
	"strings"
)

// rowsPerStatement spreads the driver's cost for a statement over many rows.
const rowsPerStatement = 256

// inBulk calls run for every few items. It uses only three lengths,
// so that their statements stay in the driver's cache.
func inBulk[T any](items []T, run func(some []T) error) error {
	for _, size := range []int{rowsPerStatement, 16, 1} {
		for ; len(items) >= size; items = items[size:] {
			if err := run(items[:size]); err != nil {
				return err
			}
		}
	}
	return nil
}

// insertAll runs a query that has "VALUES ?..." for all items. values appends an item's row.
//
// Binding values is most of the cost, and most columns are the same from row
// to row, such as a job's ID or an empty digest. Those are bound only once.
func insertAll[T any](tx *sql.Tx, query string, items []T, values func(args []any, item T) []any) error {
	var args []any
	statements := map[rowShape]string{}
	return inBulk(items, func(some []T) error {
		args = args[:0]
		for _, item := range some {
			args = values(args, item)
		}
		shape := shapeOf(args, len(some))
		if statements[shape] == "" {
			statements[shape] = strings.Replace(query, "?...", shape.placeholders(), 1)
		}
		_, err := tx.Exec(statements[shape], shape.withoutRepeats(args)...)
		return err
	})
}

// A rowShape describes the rows of one statement.
type rowShape struct {
	rows, columns int
	// varying has a bit for each column that is not the same in all the rows.
	varying uint64
}

func shapeOf(args []any, rows int) rowShape {
	shape := rowShape{rows: rows, columns: len(args) / rows}
	for column := range shape.columns {
		for i := column + shape.columns; i < len(args); i += shape.columns {
			if !sameValue(args[column], args[i]) {
				shape.varying |= 1 << column
				break
			}
		}
	}
	return shape
}

func sameValue(a, b any) bool {
	if blobA, isBlob := a.([]byte); isBlob {
		blobB, isBlob := b.([]byte)
		return isBlob && blobA == nil && blobB == nil
	}
	return a == b
}

func (s rowShape) varies(column int) bool { return s.varying&(1<<column) != 0 }

// placeholders gives the first row a parameter for every column. Later rows refer to those where they can.
func (s rowShape) placeholders() string {
	first, later := make([]string, s.columns), make([]string, s.columns)
	for column := range s.columns {
		first[column], later[column] = "?", "?"
		if !s.varies(column) {
			later[column] += strconv.Itoa(column + 1)
		}
	}
	return "(" + strings.Join(first, ",") + ")" + strings.Repeat(",("+strings.Join(later, ",")+")", s.rows-1)
}

// withoutRepeats returns the arguments for placeholders, in the memory of all the rows' values.
func (s rowShape) withoutRepeats(args []any) []any {
	kept := args[:s.columns]
	for i := s.columns; i < len(args); i++ {
		if s.varies(i % s.columns) {
			kept = append(kept, args[i])
		}
	}
	return kept
}

// collectAll runs a query that ends its parameters with "IN (?...)" for all keys.
// The parameters that come before that are given as first.
func collectAll[T, K any](
	ctx context.Context, s *Store, scan func(*sql.Rows, *T) error, query string, keys []K, first ...any,
) ([]T, error) {
	var all []T
	args := slices.Clone(first)
	statements := map[int]string{}
	err := inBulk(keys, func(some []K) error {
		if statements[len(some)] == "" {
			statements[len(some)] = strings.Replace(query, "?...", "?"+strings.Repeat(",?", len(some)-1), 1)
		}
		args = args[:len(first)]
		for _, key := range some {
			args = append(args, key)
		}
		found, err := collect(ctx, s, scan, statements[len(some)], args...)
		all = append(all, found...)
		return err
	})
	return all, err
}
