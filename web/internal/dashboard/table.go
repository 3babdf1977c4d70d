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

// tabulate keeps the rows whose text holds the filter, in any case. It reuses rows.
func tabulate[Row any](v *visit, rows []Row, text func(Row) string) table[Row] {
	p := pager{Filter: strings.TrimSpace(v.Query.Get("filter"))}
	wanted := strings.ToLower(p.Filter)
	rows = slices.DeleteFunc(rows, func(r Row) bool { return !strings.Contains(strings.ToLower(text(r)), wanted) })

	pages := (len(rows) + rowsPerPage - 1) / rowsPerPage
	page, _ := strconv.Atoi(v.Query.Get("page"))
	page = max(1, min(page, pages))
	p.First, p.Last, p.Total = (page-1)*rowsPerPage+1, min(page*rowsPerPage, len(rows)), len(rows)
	if page > 1 {
		p.Previous = v.With("page", strconv.Itoa(page-1))
	}
	if page < pages {
		p.Next = v.With("page", strconv.Itoa(page+1))
	}
	return table[Row]{rows[p.First-1 : p.Last], p}
}

// head returns at most the first n rows.
func head[Row any](rows []Row, n int) []Row { return rows[:min(n, len(rows))] }
