package catalog

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice/sluice/store"
)

// A rowSorter puts the rows of each source in the order of their names, as a server
// may list a directory in any order. The rows of a list stay as they are.
type rowSorter struct {
	// waiting has the rows of one source of this dataset.
	dataset int
	waiting []savedRow
}

// add returns the rows whose places are settled. Sources is how many sources the dataset has before its lists.
func (s *rowSorter) add(dataset int, rows []savedRow, sources int) []savedRow {
	s.dataset = dataset
	var ready []savedRow
	for _, r := range rows {
		if len(s.waiting) > 0 && s.waiting[0].Source != r.Source {
			ready = append(ready, s.flush()...)
		}
		if r.Source < sources {
			s.waiting = append(s.waiting, r)
		} else {
			ready = append(ready, r)
		}
	}
	return ready
}

// flush returns the rows of the last source.
func (s *rowSorter) flush() []savedRow {
	rows := s.waiting
	s.waiting = nil
	// A row with no files stands for a name in braces that is missing. It stays after the row before it.
	type namedRow struct {
		name string
		row  *savedRow
	}
	named := make([]namedRow, len(rows))
	name := ""
	for i := range rows {
		if r := &rows[i]; len(r.Inputs) > 0 {
			name = cmp.Or(r.Inputs[0].Role.Dir, r.Paths[0])
		}
		named[i] = namedRow{name, &rows[i]}
	}
	slices.SortStableFunc(named, func(a, b namedRow) int { return compareNames(a.name, b.name) })
	sorted := make([]savedRow, len(rows))
	for i, n := range named {
		sorted[i] = *n.row
	}
	return sorted
}

// A windower slides a window over rows.
type windower struct {
	size, step int
	needs      *needs

	// seen keeps a row that is listed twice from being its own neighbour.
	seen map[store.Identity]bool
	// recent has the last rows, up to size of them.
	recent []fileGroup
}

// add takes the next row, whose files have their paths. It returns the groups that
// follow from it: the window that it completes, and the row itself if it is a failure.
func (w *windower) add(row fileGroup) []fileGroup {
	if w.seen[row.identity] {
		return nil
	}
	w.seen[row.identity] = true
	w.recent = append(w.recent[max(0, len(w.recent)-w.size+1):], row)
	if row.Problem != "" {
		return []fileGroup{row}
	}
	if past := len(w.seen) - w.size; past < 0 || past%w.step != 0 {
		return nil
	}
	return w.window(w.recent)
}

// finish returns a last, shorter window if some rows would otherwise be in none by accident.
func (w *windower) finish() []fileGroup {
	count := len(w.seen)
	if count == 0 {
		return nil
	}
	if count < w.size {
		return []fileGroup{failure(fmt.Sprintf("there are only %d files, which fill no `window` of %d: make it smaller", count, w.size))}
	}
	afterLastWindow := (count - w.size) % w.step
	remaining := afterLastWindow + w.size - w.step
	if afterLastWindow == 0 || remaining <= 0 {
		return nil
	}
	return w.window(w.recent[len(w.recent)-remaining:])
}

// window returns the group of some neighbours. There is none if one of them was
// rejected: that is reported already, and the others are not neighbours without it.
func (w *windower) window(rows []fileGroup) []fileGroup {
	if slices.ContainsFunc(rows, func(row fileGroup) bool { return row.Problem != "" }) {
		return nil
	}
	g := concatenate(rows)
	g.keepFileColumns()
	// A window is known by its first row, so it is the same task when a row joins or changes.
	g.identity, g.shuffleKey = rows[0].identity, rows[0].shuffleKey
	paths := g.operandPaths()
	if problem := w.needs.unmet(paths, &g); problem != "" {
		g.Problem = fmt.Sprintf("the window that begins at %q: %s", paths[0], problem)
	}
	return []fileGroup{g}
}
