package cleanup

import (
	"io/fs"
	"os"
	"strings"

	"github.com/sluice/sluice/model"
)

// A meter adds up the disk that files take, as du does, but leaves out the staged copies under any name.
type meter struct {
	area    *Area
	copies  []*Copy
	credits map[uint64]model.Bytes // by inode: how much of a file is counted elsewhere already
	total   model.Bytes
}

func (m *meter) add(name string) {
	info, err := os.Lstat(m.area.absolute(name))
	if err != nil {
		return // the task has just removed it
	}
	if m.credits == nil {
		m.credits = make(map[uint64]model.Bytes, len(m.copies))
		for _, c := range m.copies {
			if c != nil {
				sealed := c.sealedInode()
				m.credits[sealed.number] = sealed.blocks
			}
		}
	}
	file := inodeOf(info)
	if more := file.blocks - m.credits[file.number]; more > 0 {
		m.total += more
		m.credits[file.number] = file.blocks
	}
}

// Measure returns the disk taken by what the attempt has written, in its scratch and beside its inputs.
func (w *Workspace) Measure() model.Bytes {
	m := meter{area: w.area, copies: w.copies}
	if w.UsedScratch() {
		folder := scratchPrefix + w.token
		isEmpty := true
		w.area.walk(folder, func(name string, _ fs.DirEntry) {
			isEmpty = false
			m.add(name)
		})
		// Every confined task is given the folder, and has written nothing by that.
		if !isEmpty {
			m.add(folder)
		}
	}
	if w.layout == nil {
		return m.total + max(0, w.Beside()-w.earlierBytes)
	}
	for _, t := range w.layout.trees {
		w.area.walk(t.folder, func(name string, _ fs.DirEntry) {
			if !t.dirs[strings.TrimPrefix(name, t.folder+"/")] { // Sluice's own directories are reserved already
				m.add(name)
			}
		})
	}
	return m.total
}

// Beside returns the disk taken by all that any attempt has left beside the copy of a task of one file.
// It is zero for other tasks, and may be called after Close.
func (w *Workspace) Beside() model.Bytes {
	if w.layout != nil {
		return 0
	}
	c := w.copies[0]
	m := meter{area: w.area, copies: w.copies}
	var replaced model.Bytes
	w.area.walk(c.place.folder, func(name string, _ fs.DirEntry) {
		before := m.total
		m.add(name)
		if name == c.place.path() {
			replaced = m.total - before
		}
	})
	// A file that has taken the copy's place has taken its blocks too.
	return m.total - min(replaced, c.sealedInode().blocks)
}

// MeasureShared returns the disk taken by what tasks have written among the copies of a dataset that is staged together.
func (a *Area) MeasureShared(id model.DatasetID) model.Bytes {
	folder := sharedFolder(id)
	copies := a.sharedNames.in(folder)
	m := meter{area: a}
	a.walk(folder, func(name string, entry fs.DirEntry) {
		if !entry.IsDir() && !copies[name] {
			m.add(name)
		}
	})
	return m.total
}
