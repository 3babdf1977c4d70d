package catalog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// A keyed is a file on its way to a group. Without a key, it has a problem.
type keyed struct {
	member
	key     string
	group   store.Identity
	columns map[string]string
	problem string
}

// A growth is a group that a page adds to. It has the group's earlier files only if there is a size to reach.
type growth struct {
	*unit
	places map[model.FileID]int
	added  []member
}

// gather adds the files of some entries to their groups, which the store holds.
// It returns the groups that they fill, and a failure for each file that fits none.
func (p *planner) gather(ctx context.Context, dataset int, entries []entry) (ready []unit, err error) {
	files, size := p.keyFiles(dataset, entries), p.rules.GroupSize
	var earlier map[store.Identity]*unit
	if size > 0 {
		if earlier, err = p.heldGroups(ctx, files...); err != nil {
			return nil, err
		}
	}
	var order []*growth
	groups := map[store.Identity]*growth{}
	for _, f := range files {
		if f.key == "" {
			ready = append(ready, failure(f.problem, f.files()...))
			continue
		}
		g := groups[f.group]
		if g == nil {
			g = &growth{unit: cmp.Or(earlier[f.group], &unit{identity: f.group, lot: drawLot(f.key), Key: []byte(f.key)})}
			g.places, groups[f.group], order = g.unit.places(), g, append(order, g)
		}
		if _, has := g.places[f.File]; !has && size > 0 && len(g.Files) == size {
			ready = append(ready, failure(fmt.Sprintf("%q is one file too many for group %q, which has its %d: leave it out with --exclude, or give --group a narrower key",
				f.Path, f.key, size), f.member))
			continue
		}
		if g.addFile(f.member, g.places) {
			g.added = append(g.added, f.member)
		}
		g.mergeColumns(f.columns)
		if len(g.Files) == size {
			ready = append(ready, p.seal(*g.unit))
		}
	}
	return ready, p.holdGrowth(ctx, order)
}

func (p *planner) holdGrowth(ctx context.Context, grown []*growth) error {
	var pieces []store.Piece
	var large []keyed
	for _, g := range grown {
		planned := len(g.Files) == p.rules.GroupSize && p.rules.Shuffle == nil
		g.Files = g.added
		pieces = append(pieces, g.piece(planned))
		// A pattern that puts everything in one group is refused now, not when the listing ends.
		if id := g.identity; p.rules.GroupSize == 0 && len(g.added) >= firstCommit {
			if p.largeGroups[id] += len(g.added); p.largeGroups[id] > maxTaskFiles {
				large = append(large, keyed{group: id})
			}
		}
	}
	if err := p.store.Hold(ctx, p.Job.ID, pieces); err != nil {
		return err
	}
	groups, err := p.heldGroups(ctx, large...)
	for _, g := range groups {
		if len(g.Files) > maxTaskFiles {
			return groupTooLarge(*g)
		}
	}
	return err
}

func groupTooLarge(g unit) error {
	return model.Invalidf("group %q has more than the limit of %d files: give --group a narrower key", g.Key, maxTaskFiles)
}

func (f keyed) files() []member {
	if f.File == 0 {
		return nil
	}
	return []member{f.member}
}

// keyFiles finds the key of each file, and leaves out those of other shards.
func (p *planner) keyFiles(dataset int, entries []entry) (files []keyed) {
	lists, firstSource := p.listNames(dataset), 0
	for _, d := range p.Datasets[:dataset] {
		firstSource += max(1, len(d.Sources)+len(d.Lists))
	}
	for _, e := range entries {
		if e.Problem != "" {
			files = append(files, keyed{problem: e.Problem})
			continue
		}
		for i, in := range e.Inputs {
			f := keyed{member: member{in, firstSource + e.Source, e.Paths[i]}, columns: e.Columns}
			if match := p.rules.pattern.FindStringSubmatch(f.Path); match != nil {
				f.key = match[p.rules.capture]
			}
			if f.group = identifyName(f.key); f.key == "" {
				f.problem = atLine(lists[e.Source], e.Line, fmt.Sprintf("--group finds no key in %q: change the pattern, or leave the file out with --exclude", f.Path))
			}
			if p.rules.shards == 1 || p.rules.owns(drawLot(cmp.Or(f.key, f.Path))) {
				files = append(files, f)
			}
		}
	}
	return files
}

// heldGroups returns the groups of some files, as far as the store has them.
func (p *planner) heldGroups(ctx context.Context, files ...keyed) (map[store.Identity]*unit, error) {
	ids := map[store.Identity]bool{}
	for _, f := range files {
		ids[f.group] = true
	}
	pieces, err := p.store.HeldByIdentity(ctx, p.Job.ID, slices.Collect(maps.Keys(ids)))
	if err != nil {
		return nil, err
	}
	return assemble(pieces)
}

// seal returns a group that takes no more files, in an order that does not
// depend on how they were listed: by source, and then by name.
func (p *planner) seal(g unit) unit {
	g.Columns, g.Files = maps.Clone(g.Columns), slices.Clone(g.Files)
	slices.SortFunc(g.Files, func(a, b member) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), compareNames(a.Path, b.Path), cmp.Compare(a.File, b.File))
	})
	if g.Files[0].Source == g.Files[len(g.Files)-1].Source {
		sortMates(g.Files, func(m member) string { return m.Path })
	}
	paths := make([]string, len(g.Files))
	for i, f := range g.Files {
		paths[i] = f.Path
	}
	if len(paths) < p.rules.GroupSize {
		g.Problem = fmt.Sprintf("group %q is incomplete, with %d of its %d files (%q): add the rest, or leave it out", g.Key, len(paths), p.rules.GroupSize, path.Base(paths[0]))
	} else if problem := p.needs.unmet(paths, g); problem != "" {
		g.Problem = fmt.Sprintf("group %q: %s", g.Key, problem)
	}
	return g
}

// compareNames puts part9 before part10.
func compareNames(a, b string) int {
	for a != "" && b != "" {
		restA, restB := strings.TrimLeft(a, "0123456789"), strings.TrimLeft(b, "0123456789")
		if len(restA) == len(a) || len(restB) == len(b) {
			if a[0] != b[0] {
				return cmp.Compare(a[0], b[0])
			}
			a, b = a[1:], b[1:]
			continue
		}
		m, n := strings.TrimLeft(a[:len(a)-len(restA)], "0"), strings.TrimLeft(b[:len(b)-len(restB)], "0")
		if order := cmp.Or(cmp.Compare(len(m), len(n)), cmp.Compare(m, n), cmp.Compare(len(a)-len(restA), len(b)-len(restB))); order != 0 {
			return order
		}
		a, b = restA, restB
	}
	return cmp.Compare(a, b)
}
