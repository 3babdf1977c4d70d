package node

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	folderPrefix = "sluice-node-"
	// markFile shows that a folder is a node's, and so may be swept away.
	markFile = model.BookkeepingPrefix + "node"
	// abandonedAfter is how long a new folder may go unlocked.
	abandonedAfter = time.Minute
)

// janitorScript removes a folder once its input ends, which happens even if the node is killed.
// The second try is for tasks that were still writing during the first.
const janitorScript = `trap '' HUP INT TERM; read -r _
for _ in 1 2; do chmod -R u+rwX "$1"; rm -rf "$1" && exit; sleep 1; done; exit 1`

// A folder is a node's own, inside the directory that it was given.
type folder struct {
	parent, path string
	janitor      *exec.Cmd
	lifeline     io.Closer
}

// makeFolder first sweeps away the folders of nodes that went down with their machine.
func makeFolder(dir string) (*folder, error) {
	parent, err := expandDir(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return nil, fmt.Errorf("%w: choose another `node_dir`", err)
	}
	sweep(parent)
	f := &folder{parent: parent}
	if cleanup.Full(parent) {
		return nil, f.fullError()
	}
	if f.path, err = os.MkdirTemp(parent, folderPrefix); err != nil {
		return nil, fmt.Errorf("%w: choose another `node_dir`", err)
	}
	if err := errors.Join(os.WriteFile(filepath.Join(f.path, markFile), nil, 0o600), f.startJanitor()); err != nil {
		return nil, errors.Join(err, os.RemoveAll(f.path))
	}
	return f, nil
}

// expandDir fills in this machine's variables, and refuses any that is not set.
func expandDir(dir string) (string, error) {
	var unset []string
	expanded := os.Expand(dir, func(name string) string {
		value := os.Getenv(name)
		if value == "" {
			unset = append(unset, "$"+name)
		}
		return value
	})
	if len(unset) > 0 {
		return "", fmt.Errorf("`node_dir` names %s, which is not set on this machine: use the variable "+
			"or the path that the cluster has for local disks", strings.Join(unset, " and "))
	}
	return filepath.Abs(expanded)
}

func sweep(parent string) {
	entries, _ := os.ReadDir(parent) // A directory that cannot be read may still be written.
	for _, entry := range entries {
		path := filepath.Join(parent, entry.Name())
		if !strings.HasPrefix(entry.Name(), folderPrefix) || !entry.IsDir() || remote.OwnFile(path) == "" {
			continue
		}
		mark, err := os.Stat(filepath.Join(path, markFile))
		if _, held := cleanup.Holder(path); err == nil && !held && time.Since(mark.ModTime()) > abandonedAfter {
			_ = os.RemoveAll(path) // The next node tries again.
		}
	}
}

func (f *folder) startJanitor() (err error) {
	f.janitor = exec.Command("/bin/sh", "-c", janitorScript, "sh", f.path)
	f.janitor.Dir = "/"
	f.janitor.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	// In a session of its own, it outlives a signal to the node's process group.
	f.janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if f.lifeline, err = f.janitor.StdinPipe(); err != nil {
		return err
	}
	return f.janitor.Start()
}

// check fails if the folder has gone, as when its disk has.
func (f *folder) check() error {
	if _, err := os.Stat(filepath.Join(f.path, markFile)); err != nil {
		return fmt.Errorf("its folder has gone, or cannot be read (%w): see what has become of the disk under %s", err, f.parent)
	}
	return nil
}

func (f *folder) fullError() error {
	return fmt.Errorf("the disk under %s is full: free some space, or choose another `node_dir`", f.parent)
}

// remove does not count on the janitor, which a batch system may have killed already.
func (f *folder) remove() error {
	_ = os.RemoveAll(f.path) // The janitor also copes with folders that tasks have made read-only.
	_ = f.lifeline.Close()
	_ = f.janitor.Wait()
	if _, err := os.Lstat(f.path); !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s could not be removed: remove it by hand", f.path)
	}
	return nil
}
