package launch

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sluice/sluice/gates/internal/app"
)

const codeFolderPrefix = "sluice-stages-"

// A codeFolder is a temporary folder for shipped code. Its node keeps it locked, so
// one that is not locked was left by a node that was killed, and the next node removes it.
type codeFolder struct{ dir *os.File }

// installCode writes out the code that an assignment brings to a node. The caller removes the folder, even after an error.
func installCode(a *assignment, node int) (f codeFolder, err error) {
	if len(a.Code) == 0 {
		return f, nil
	}
	removeAbandonedCode()
	for f.dir == nil {
		if f, err = newCodeFolder(); err != nil {
			return f, err
		}
	}
	// A child forked meanwhile would hold a file open for writing, and it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for _, instance := range a.Graph.Instances {
		if code, shipped := a.Code[instance.Stage.Name]; shipped && instance.Node == node {
			if err := os.WriteFile(f.path(instance.Stage), code, 0o700); err != nil {
				return f, err
			}
		}
	}
	return f, nil
}

// newCodeFolder returns no folder if another node took it for abandoned before it was locked.
func newCodeFolder() (codeFolder, error) {
	name, err := os.MkdirTemp("", codeFolderPrefix)
	if err != nil {
		return codeFolder{}, err
	}
	dir, err := os.Open(name)
	if err == nil {
		_ = syscall.Flock(int(dir.Fd()), syscall.LOCK_EX) // where there are no locks, nothing is taken for abandoned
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
	entries, _ := os.ReadDir(os.TempDir()) // making our own folder meets any error that matters
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), codeFolderPrefix) {
			continue
		}
		dir, err := os.Open(filepath.Join(os.TempDir(), entry.Name()))
		if err != nil {
			continue // another user's
		}
		if syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
			_ = os.RemoveAll(dir.Name())
		}
		_ = dir.Close()
	}
}

// path keeps the source's extension, by which some interpreters know their scripts.
func (f codeFolder) path(s *app.Stage) string {
	source, _, _ := strings.Cut(s.Program.Source, "?")
	return filepath.Join(f.dir.Name(), "stage-"+s.Name+path.Ext(source))
}

func (f codeFolder) remove() {
	if f.dir != nil {
		_ = errors.Join(os.RemoveAll(f.dir.Name()), f.dir.Close()) // the next node tries again
	}
}
