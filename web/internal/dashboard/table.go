package dashboard

import (
	"slices"
	"strconv"
	"strings"
)

const rowsPerPage = 50

// A table is one page of the rows that match the visitor's filter.
type table[Row any] struct {
	Rows []Row
	pager
}

// A pager says which rows are shown, and links to their neighbours.
type pager struct {
	Filter             string
	First, Last, Total int
	Previous, Next     string
}

// newTable keeps the rows whose text holds the filter, in upper or lower case. It changes rows in place.
func newTable[Row any](r *request, rows []Row, text func(Row) string) table[Row] {
	p := pager{Filter: strings.TrimSpace(r.Query.Get("filter"))}
	wanted := strings.ToLower(p.Filter)
	rows = slices.DeleteFunc(rows, func(row Row) bool { return !strings.Contains(strings.ToLower(text(row)), wanted) })

	pages := (len(rows) + rowsPerPage - 1) / rowsPerPage
	page, _ := strconv.Atoi(r.Query.Get("page"))
	page = max(1, min(page, pages))
	p.First = (page-1)*rowsPerPage + 1
	p.Last = min(page*rowsPerPage, len(rows))
	p.Total = len(rows)
	if page > 1 {
		p.Previous = r.With("page", strconv.Itoa(page-1))
	}
	if page < pages {
		p.Next = r.With("page", strconv.Itoa(page+1))
	}
	return table[Row]{rows[p.First-1 : p.Last], p}
}

// head returns at most the first n rows.
func head[Row any](rows []Row, n int) []Row { return rows[:min(n, len(rows))] }
