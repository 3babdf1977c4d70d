package dashboard

import (
	"slices"
	"strconv"
	"strings"
)

const rowsPerPage = 50

// A table is one page of the rows that match the visitor's filter.
type table[Row any] struct {
	Rows   []Row
	Filter string
	pager
}

// A pager says which rows are shown, and links to other pages. A link is empty if it would lead to this one.
type pager struct {
	First, Last, Total int64
	Previous, Next     string
	Start, End         string
}

// pageNumber is the page that the address asks for, from 1.
func (r *request) pageNumber() int64 {
	page, _ := strconv.ParseInt(r.Query.Get("page"), 10, 32) // Anything else is the first page.
	return max(1, page)
}

// newPager shows the last page in place of one beyond it, since rows may go while a page is open.
func newPager(r *request, total int64) pager {
	pages := max(1, (total+rowsPerPage-1)/rowsPerPage)
	page := min(r.pageNumber(), pages)
	link := func(to int64) string { return r.With("page", strconv.FormatInt(to, 10)) }
	p := pager{First: (page-1)*rowsPerPage + 1, Last: min(page*rowsPerPage, total), Total: total}
	if page > 1 {
		p.Start, p.Previous = link(1), link(page-1)
	}
	if page < pages {
		p.Next, p.End = link(page+1), link(pages)
	}
	return p
}

// newTable keeps the rows whose text holds the filter, in upper or lower case. It changes rows in place.
func newTable[Row any](r *request, rows []Row, text func(Row) string) table[Row] {
	filter := strings.TrimSpace(r.Query.Get("filter"))
	wanted := strings.ToLower(filter)
	rows = slices.DeleteFunc(rows, func(row Row) bool { return !strings.Contains(strings.ToLower(text(row)), wanted) })
	p := newPager(r, int64(len(rows)))
	return table[Row]{rows[p.First-1 : p.Last], filter, p}
}

// head returns at most the first n rows.
func head[Row any](rows []Row, n int) []Row { return rows[:min(n, len(rows))] }
