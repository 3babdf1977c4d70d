package catalog

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// A fileGroup is files that belong together: one file, a row, a window, or those with one
// key. It becomes a task, or a member of a batch, once in each epoch. Held groups are kept
// in JSON, so the names of the exported fields are a stored format.
type fileGroup struct {
	identity   store.Identity
	shuffleKey uint64
	// isRejectedRow is set for a failure, which has no shuffle key.
	isRejectedRow bool

	// Key is not a string, as it need not be UTF-8.
	Key     []byte            `json:",omitempty"`
	Files   []groupFile       `json:",omitempty"`
	Columns map[string]string `json:",omitempty"`
	// Mixed names the columns in which its rows differ.
	Mixed []string `json:",omitempty"`
	// Problem is why it cannot run, if it cannot.
	Problem string `json:",omitempty"`
}

type groupFile struct {
	store.Input
	// Source and Path put files in order. They are left out where that is not needed.
	Source int    `json:",omitempty"`
	Path   string `json:",omitempty"`
}

func (g *fileGroup) inputs() []store.Input {
	inputs := make([]store.Input, len(g.Files))
	for i, f := range g.Files {
		inputs[i] = f.Input
	}
	return inputs
}

// operandCount is how many files and directories a command would be given.
func (g *fileGroup) operandCount() int {
	if len(g.Files) <= 1 {
		return len(g.Files)
	}
	return len(g.operandPaths())
}

// operandPaths has an empty string for each file whose Path was left out.
func (g *fileGroup) operandPaths() []string {
	paths := make([]string, len(g.Files))
	for i, f := range g.Files {
		paths[i] = f.Path
	}
	return operandPaths(g.inputs(), paths)
}

// identityIn is the group's identity in an epoch.
func (g *fileGroup) identityIn(epoch int) store.Identity {
	if epoch == 0 {
		return g.identity
	}
	name := binary.AppendUvarint(slices.Clone(g.identity[:]), uint64(epoch))
	return identify(prefixOf(g.identity), name)
}

// draft returns the group's task in an epoch, which has no number yet.
func (g *fileGroup) draft(epoch int) *store.PlannedTask {
	return &store.PlannedTask{
		Identity: g.identityIn(epoch),
		Epoch:    epoch,
		Key:      string(g.Key),
		Inputs:   g.inputs(),
		Columns:  g.Columns,
		Problem:  g.Problem,
	}
}

// failure is a group that stands for a problem, and for the files that it concerns.
func failure(problem string, files ...groupFile) fileGroup {
	name := []byte(problem)
	for _, f := range files {
		name = binary.AppendVarint(name, int64(f.File))
	}
	return fileGroup{identity: identify(0, name), isRejectedRow: true, Files: files, Problem: problem}
}

// groupOfRow makes a group of one row. It does not check that the job can run on it.
func (p *planner) groupOfRow(r *savedRow) fileGroup {
	files := make([]groupFile, len(r.Inputs))
	for i, in := range r.Inputs {
		files[i].Input = p.needs.withUsedColumn(in)
	}
	if r.Problem != "" {
		return failure(r.Problem, files...)
	}
	g := fileGroup{identity: p.identityOfRow(r), Key: []byte(r.Key), Columns: r.Columns, Files: files}
	if p.rules.shards > 1 || p.rules.Shuffle != nil {
		paths := r.Paths
		if r.URLPaths != nil {
			paths = r.URLPaths
		}
		g.shuffleKey = shuffleKeyOf(strings.Join(operandPaths(r.Inputs, paths), "\x00") + r.Query)
	}
	return g
}

// identityOfRow is equal for rows that lead to the same command. So editing a
// note runs nothing again, and a file can be listed with two parameters.
func (p *planner) identityOfRow(r *savedRow) store.Identity {
	name := []byte(r.Dirs)
	for _, in := range r.Inputs {
		if !in.Role.Sidecar && in.Role.Dir == "" {
			name = binary.AppendVarint(name, int64(in.File))
		}
	}
	for _, column := range p.needs.visibleColumns {
		if value, has := r.Columns[column]; has && !slices.Contains(r.Facts, column) {
			name = fmt.Appendf(name, "\x00%s\x00%s", strings.ToLower(column), value)
		}
	}
	if r.Key != "" {
		name = append(name, 0)
		name = append(name, r.Key...)
	}
	if r.Dirs != "" {
		return identify(crc32.ChecksumIEEE([]byte(r.Dirs)), name)
	}
	return identify(uint32(r.Inputs[0].File), name)
}

// concatenate returns a group with the files of several, and the key and columns on which they agree.
func concatenate(groups []fileGroup) fileGroup {
	whole := fileGroup{Key: groups[0].Key}
	for _, g := range groups {
		whole.Files = append(whole.Files, g.Files...)
		whole.markMixed(g.Mixed)
		whole.mergeColumns(g.Columns)
		if !bytes.Equal(g.Key, whole.Key) {
			whole.Key = nil
		}
	}
	return whole
}

// mergeColumns keeps the columns on which g and another row agree.
func (g *fileGroup) mergeColumns(columns map[string]string) {
	for name, value := range columns {
		switch have, had := g.Columns[name]; {
		case slices.Contains(g.Mixed, name):
		case had && have != value:
			g.markMixed([]string{name})
		case g.Columns == nil:
			g.Columns = map[string]string{name: value}
		default:
			g.Columns[name] = value
		}
	}
}

func (g *fileGroup) markMixed(names []string) {
	for _, name := range names {
		delete(g.Columns, name)
		if !slices.Contains(g.Mixed, name) {
			g.Mixed = append(g.Mixed, name)
		}
	}
}

// keepFileColumns puts back, empty, each mixed column that names files. A placeholder for it stands for all of them.
func (g *fileGroup) keepFileColumns() {
	for _, f := range g.Files {
		column := f.Role.Column
		if i := slices.Index(g.Mixed, column); i >= 0 {
			g.Mixed = slices.Delete(slices.Clone(g.Mixed), i, i+1)
			g.mergeColumns(map[string]string{column: ""})
		}
	}
}

// A fileIndex says where each file is in a group's Files.
type fileIndex map[model.FileID]int

func (g *fileGroup) index() fileIndex {
	index := make(fileIndex, len(g.Files))
	for i, f := range g.Files {
		index[f.File] = i
	}
	return index
}

// addFile adds a file that g lacks, or takes its newer revision, and says
// whether it did either. It keeps the index up to date.
func (g *fileGroup) addFile(f groupFile, index fileIndex) bool {
	i, has := index[f.File]
	switch {
	case !has:
		index[f.File] = len(g.Files)
		g.Files = append(g.Files, f)
	case f.Revision > g.Files[i].Revision:
		g.Files[i] = f
	default:
		return false
	}
	return true
}
