package launch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const codeFolderPrefix = "sluice-stages-"

// A codeFolder is a temporary folder for shipped code. Its node keeps it locked, so
// one that is not locked was left by a node that was killed, and the next node removes it.
type codeFolder struct{ dir *os.File }

// installCode writes out the code of each stage. The caller removes the folder, even after an error.
func installCode(byStage map[string]stageCode) (f codeFolder, err error) {
	if len(byStage) == 0 {
		return f, nil
	}
	removeAbandonedCode()
	for f.dir == nil {
		if f, err = newCodeFolder(); err != nil {
			return f, err
		}
	}
	// A child that was forked meanwhile would hold a file open for writing, and the file could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for stage, code := range byStage {
		for name, content := range code.Files {
			path := f.path(stage, name)
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				return f, err
			}
			if err := os.WriteFile(path, content, 0o700); err != nil {
				return f, err
			}
		}
	}
	return f, nil
}

// newCodeFolder returns the zero folder if another node removed it as abandoned before it was locked.
func newCodeFolder() (codeFolder, error) {
	name, err := os.MkdirTemp("", codeFolderPrefix)
	if err != nil {
		return codeFolder{}, err
	}
	dir, err := os.Open(name)
	if err == nil {
		// On a filesystem with no locks, no other node can lock and remove it either.
		_ = syscall.Flock(int(dir.Fd()), syscall.LOCK_EX)
		if _, err = os.Stat(name); err == nil {
			return codeFolder{dir}, nil
		}
		_ = dir.Close()
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return codeFolder{}, err
}

func removeAbandonedCode() {
	entries, _ := os.ReadDir(os.TempDir()) // Making our own folder meets any error that matters.
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), codeFolderPrefix) {
			continue
		}
		dir, err := os.Open(filepath.Join(os.TempDir(), entry.Name()))
		if err != nil {
			continue // It is another user's.
		}
		if syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
			_ = os.RemoveAll(dir.Name())
		}
		_ = dir.Close()
	}
}

// path returns where one of a stage's files is installed.
func (f codeFolder) path(stage, name string) string { return filepath.Join(f.dir.Name(), stage, name) }

func (f codeFolder) remove() {
	if f.dir != nil {
		_ = errors.Join(os.RemoveAll(f.dir.Name()), f.dir.Close()) // The next node tries again.
	}
}
