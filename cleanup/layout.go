package cleanup

import (
	"path"
	"strconv"
	"strings"

	"github.com/sluice/sluice/model"
)

// A tree is one of the folders in which an attempt sees its files, each at its path.
// There is only one, unless two of the files have the same path.
type tree struct {
	folder string
	files  map[string]model.FileID // by path
	dirs   map[string]bool         // by path
}

// accepts says whether a file can be put at its path: no other file is there or above it, and no directory is there.
func (t *tree) accepts(f model.File) bool {
	if id, taken := t.files[f.Path]; taken {
		return id == f.ID
	}
	for dir := path.Dir(f.Path); dir != "." && !t.dirs[dir]; dir = path.Dir(dir) {
		if _, taken := t.files[dir]; taken {
			return false
		}
	}
	return !t.dirs[f.Path]
}

func (t *tree) add(f model.File) {
	t.files[f.Path] = f.ID
	for dir := path.Dir(f.Path); dir != "." && !t.dirs[dir]; dir = path.Dir(dir) {
		t.dirs[dir] = true
	}
}

// A layout puts each file of a task in a tree. It depends only on the files and the
// token, so an attempt that is re-attached after a restart is given the same paths.
type layout struct {
	token  string
	trees  []*tree
	treeOf []*tree // by the file's place in the task
}

func newLayout(token string, files []model.File) *layout {
	l := &layout{token: token, treeOf: make([]*tree, len(files))}
	for _, group := range groupBySource(files) {
		// Files from one place stay together if they can, so that an index is found beside its own file.
		first := 0
		for !l.tree(first).acceptsAll(files, group) {
			first++
		}
		for _, i := range group {
			n := first
			for !l.tree(n).accepts(files[i]) {
				n++
			}
			l.treeOf[i] = l.tree(n)
			l.treeOf[i].add(files[i])
		}
	}
	return l
}

// tree returns one of the trees, and makes it if it is the next.
func (l *layout) tree(n int) *tree {
	if n == len(l.trees) {
		folder := taskPrefix + l.token
		if n > 0 {
			folder += "." + strconv.Itoa(n+1)
		}
		l.trees = append(l.trees, &tree{folder: folder, files: map[string]model.FileID{}, dirs: map[string]bool{}})
	}
	return l.trees[n]
}

func (t *tree) acceptsAll(files []model.File, group []int) bool {
	for _, i := range group {
		// The same directory from another source is another input, even if no name in it clashes.
		if f := files[i]; !t.accepts(f) || f.Dir != "" && t.dirs[f.Dir] {
			return false
		}
	}
	return true
}

// groupBySource returns the places in files of those whose paths are relative to the same URL.
func groupBySource(files []model.File) (groups [][]int) {
	index := map[string]int{}
	for i, f := range files {
		var source string
		if len(f.URLs) > 0 {
			source, _, _ = strings.Cut(string(f.URLs[0]), "?")
		}
		for range 1 + strings.Count(f.Path, "/") {
			source = source[:max(0, strings.LastIndexByte(source, '/'))]
		}
		n, known := index[source]
		if !known {
			n = len(groups)
			index[source] = n
			groups = append(groups, nil)
		}
		groups[n] = append(groups[n], i)
	}
	return groups
}
