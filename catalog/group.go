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

// An operand is a file with its sidecars, or all the files of a directory.
type operand []groupFile

func (o operand) path() string { return cmp.Or(o[0].Role.Dir, o[0].Path) }

// splitOperands divides some files into operands, in order.
func splitOperands(files []groupFile) []operand {
	type dirKey struct {
		source int
		role   model.Role
	}
	var operands []operand
	var dirs map[dirKey]int // a file that is new to a directory may come long after the rest
	for _, f := range files {
		i, seen := dirs[dirKey{f.Source, f.Role}]
		if f.Role.Sidecar && len(operands) > 0 {
			i, seen = len(operands)-1, true
		}
		if seen {
			operands[i] = append(operands[i], f)
			continue
		}
		if f.Role.Dir != "" {
			if dirs == nil {
				dirs = map[dirKey]int{}
			}
			dirs[dirKey{f.Source, f.Role}] = len(operands)
		}
		operands = append(operands, operand{f})
	}
	return operands
}

// A keyedOperand is on its way to a group. One without a key has a problem.
type keyedOperand struct {
	files   operand
	key     string
	group   store.Identity
	columns map[string]string
	problem string
}

// A growingGroup is one that a page adds to. It has its earlier files only if there is a size to reach.
type growingGroup struct {
	*fileGroup
	index    fileIndex
	operands int
	added    []groupFile
}

// gather adds the files of some rows to their groups, which the store holds.
// It returns the groups that they fill, and a failure for each file that fits none.
func (p *planner) gather(ctx context.Context, dataset int, rows []savedRow) ([]fileGroup, error) {
	operands, err := p.findKeys(dataset, rows)
	if err != nil {
		return nil, err
	}
	size := p.rules.GroupSize
	var earlier map[store.Identity]*fileGroup
	if size > 0 {
		ids := map[store.Identity]bool{}
		for _, o := range operands {
			ids[o.group] = true
		}
		if earlier, err = p.heldGroups(ctx, slices.Collect(maps.Keys(ids))); err != nil {
			return nil, err
		}
	}
	var ready []fileGroup
	var inOrder []*growingGroup
	groups := map[store.Identity]*growingGroup{}
	for _, o := range operands {
		if o.key == "" {
			ready = append(ready, failure(o.problem, o.files...))
			continue
		}
		g := groups[o.group]
		if g == nil {
			g = newGrowingGroup(o, earlier[o.group])
			groups[o.group] = g
			inOrder = append(inOrder, g)
		}
		isNew := !slices.ContainsFunc(o.files, g.hasOwn)
		if isNew && size > 0 && g.operands == size {
			problem := fmt.Sprintf("%q is one file too many for group %q, which has its %d: leave it out with %s, "+
				"or make the key narrower", o.files.path(), o.key, size, excludeAdvice(o.files.path()))
			ready = append(ready, failure(problem, o.files...))
			continue
		}
		g.add(o, isNew)
		if g.operands == size {
			ready = append(ready, p.seal(*g.fileGroup))
		}
	}
	return ready, p.holdGrowth(ctx, inOrder)
}

// newGrowingGroup begins the group of an operand, or goes on with the earlier one if that is not nil.
func newGrowingGroup(o keyedOperand, earlier *fileGroup) *growingGroup {
	if earlier == nil {
		g := &fileGroup{identity: o.group, shuffleKey: shuffleKeyOf(o.key), Key: []byte(o.key)}
		return &growingGroup{fileGroup: g, index: fileIndex{}}
	}
	return &growingGroup{fileGroup: earlier, index: earlier.index(), operands: len(splitOperands(earlier.Files))}
}

// hasOwn says whether the group has a file that is no sidecar. Two operands may share one of those.
func (g *growingGroup) hasOwn(f groupFile) bool {
	_, has := g.index[f.File]
	return has && !f.Role.Sidecar
}

func (g *growingGroup) add(o keyedOperand, isNew bool) {
	if isNew {
		g.operands++
	}
	for _, f := range o.files {
		if g.addFile(f, g.index) {
			g.added = append(g.added, f)
		}
	}
	g.mergeColumns(o.columns)
}

func (p *planner) holdGrowth(ctx context.Context, grown []*growingGroup) error {
	var fragments []store.HeldFragment
	var large []store.Identity
	for _, g := range grown {
		planned := g.operands == p.rules.GroupSize && !p.rules.waitsForEnd()
		g.Files = g.added
		fragments = append(fragments, g.fragment(planned))
		// A pattern that puts everything in one group is refused now, and not when the listing ends.
		if p.rules.GroupSize == 0 && g.operands >= firstCommit {
			p.largeGroups[g.identity] += g.operands
			if p.largeGroups[g.identity] > maxOperands {
				large = append(large, g.identity)
			}
		}
	}
	if err := p.store.Hold(ctx, p.Job.ID, fragments); err != nil {
		return err
	}
	groups, err := p.heldGroups(ctx, large)
	for _, g := range groups {
		if err := p.checkGroupSize(g); err != nil {
			return err
		}
	}
	return err
}

func (p *planner) checkGroupSize(g *fileGroup) error {
	if len(g.Files) <= maxOperands || len(splitOperands(g.Files)) <= maxOperands {
		return nil
	}
	field := "group"
	if p.rules.GroupBy != "" {
		field = "group_by"
	}
	return model.FieldErrorf(field, "group %q has more than the limit of %d files: give `%s` a narrower key",
		g.Key, maxOperands, field)
}

// findKeys finds the key of each operand of some rows, and leaves out those of other shards.
func (p *planner) findKeys(dataset int, rows []savedRow) ([]keyedOperand, error) {
	column, err := p.keyColumn()
	if err != nil {
		return nil, err
	}
	lists := p.listNames(dataset)
	firstSource := 0
	for _, d := range p.Datasets[:dataset] {
		firstSource += max(1, len(d.Sources)+len(d.Lists))
	}
	operands := make([]keyedOperand, 0, len(rows))
	for _, r := range rows {
		if r.Problem != "" {
			operands = append(operands, keyedOperand{problem: r.Problem})
			continue
		}
		files := make([]groupFile, len(r.Inputs))
		for i, in := range r.Inputs {
			files[i] = groupFile{p.needs.withUsedColumn(in), firstSource + r.Source, r.Paths[i]}
		}
		for _, files := range splitOperands(files) {
			o := keyedOperand{files: files, columns: r.Columns}
			o.key, o.problem = p.keyOf(files.path(), r.Columns[column])
			o.group = identifyName(o.key)
			if o.problem != "" {
				o.problem = atLine(lists[r.Source], r.Line, o.problem)
			}
			if p.rules.shards == 1 || p.rules.inShard(shuffleKeyOf(cmp.Or(o.key, files.path()))) {
				operands = append(operands, o)
			}
		}
	}
	return operands, nil
}

// keyColumn returns the lists' own spelling of the column that GroupBy names, if it names one.
func (p *planner) keyColumn() (string, error) {
	wanted, columns := p.rules.GroupBy, p.needs.allColumns
	if wanted == "" || slices.Contains(columns, wanted) {
		return wanted, nil
	}
	if i := slices.IndexFunc(columns, func(name string) bool { return strings.EqualFold(name, wanted) }); i >= 0 {
		return columns[i], nil
	}
	if len(columns) == 0 {
		return "", model.FieldErrorf("group_by", "`group_by` needs a table with the column %q; "+
			"to go by the files' names, use `group`", wanted)
	}
	return "", model.FieldErrorf("group_by", "`group_by` is %q, and the list's columns are %q: name one of those", wanted, columns)
}

// keyOf returns the key of an operand, or else why it has none. Cell is its row's value in the key column.
func (p *planner) keyOf(operandPath, cell string) (key, problem string) {
	if p.rules.pattern == nil {
		if cell == "" {
			return "", fmt.Sprintf("%q has no %s, which `group_by` needs: fill it in", operandPath, p.rules.GroupBy)
		}
		return cell, ""
	}
	if match := p.rules.pattern.FindStringSubmatch(operandPath); match != nil && match[p.rules.keyMatch] != "" {
		return match[p.rules.keyMatch], ""
	}
	return "", fmt.Sprintf("`group` finds no key in %q: change the pattern, or leave the file out with %s",
		operandPath, excludeAdvice(operandPath))
}

// heldGroups returns some groups, as far as the store has them.
func (p *planner) heldGroups(ctx context.Context, ids []store.Identity) (map[store.Identity]*fileGroup, error) {
	fragments, err := p.store.HeldByIdentity(ctx, p.Job.ID, ids)
	if err != nil {
		return nil, err
	}
	return assemble(fragments)
}

// seal returns a copy of a group that takes no more files, in its final order.
func (p *planner) seal(g fileGroup) fileGroup {
	operands := splitOperands(g.Files)
	// The rows of a table stay as their user ordered them.
	if p.rules.pattern != nil {
		sortOperands(operands)
	}
	paths := make([]string, len(operands))
	for i, o := range operands {
		paths[i] = o.path()
	}
	g.Files = slices.Concat(operands...)
	g.Columns = maps.Clone(g.Columns)
	g.keepFileColumns()
	if len(paths) < p.rules.GroupSize {
		g.Problem = fmt.Sprintf("group %q is incomplete, with %d of its %d files (%q): add the rest, or leave it out",
			g.Key, len(paths), p.rules.GroupSize, path.Base(paths[0]))
	} else if problem := p.needs.unmet(paths, &g); problem != "" {
		g.Problem = fmt.Sprintf("group %q: %s", g.Key, problem)
	}
	return g
}

// sortOperands gives an order that does not depend on how they were listed: by source, and then by name.
func sortOperands(operands []operand) {
	slices.SortFunc(operands, func(a, b operand) int {
		return cmp.Or(cmp.Compare(a[0].Source, b[0].Source), compareNames(a.path(), b.path()), cmp.Compare(a[0].File, b[0].File))
	})
	if operands[0][0].Source == operands[len(operands)-1][0].Source {
		sortMates(operands, operand.path)
	}
}
