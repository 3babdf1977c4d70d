package dispatch

import (
	"os"
	"path/filepath"
)

// A roster is a folder with an empty file for each node that may hold tasks. After a
// restart, tasks go to other nodes as soon as all of these are back, and not only after a timeout.
type roster struct{ dir string }

func rosterIn(jobDir string) roster { return roster{filepath.Join(jobDir, "roster")} }

func (r roster) read() map[string]bool {
	entries, _ := os.ReadDir(r.dir) // It is missing until a node has come.
	ids := make(map[string]bool, len(entries))
	for _, entry := range entries {
		ids[entry.Name()] = true
	}
	return ids
}

func (r roster) add(id string) error {
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.dir, id), nil, 0o600)
}

// remove ignores errors, since a name that stays only makes a restart wait longer.
func (r roster) remove(id string) { _ = os.Remove(filepath.Join(r.dir, id)) }

func (r roster) clear() error { return os.RemoveAll(r.dir) }
