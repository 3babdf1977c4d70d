package outputs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sluice/sluice/internal/atomicfile"
	"github.com/sluice/sluice/internal/rootedfs"
	"github.com/sluice/sluice/model"
)

// A Folder is a job's working directory, as its owner sees it from another machine. The job's tasks
// may have put anything there, so it yields only plain files, and follows no link that leads out of it.
// Names are relative to it, and "." is all of it.
type Folder struct{ root *os.Root }

// OpenFolder opens the folder at dir. The caller must Close it.
func OpenFolder(dir string) (*Folder, error) {
	root, err := os.OpenRoot(dir)
	return &Folder{root}, err
}

// Close leaves open the files that Open has returned.
func (f *Folder) Close() error { return f.root.Close() }

// An Entry is a plain file in a Folder.
type Entry struct {
	Name string
	Info fs.FileInfo
}

// Version returns text that changes whenever the file is written or replaced.
func Version(info fs.FileInfo) string {
	return fmt.Sprintf("%x-%x-%x", info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano())
}

// List returns up to limit of the files that come after the one named, which may be "".
// The order is that of a walk through sorted folders. Unfinished outputs are left out.
func (f *Folder) List(after string, limit int) ([]Entry, error) {
	l := lister{limit: limit}
	var skipTo []string
	if after != "" {
		skipTo = strings.Split(after, "/")
	}
	err := l.addFolder(f.root, ".", skipTo)
	return l.entries, err
}

type lister struct {
	limit   int
	entries []Entry
}

// addFolder lists what comes after skipTo, which is a path below the folder, split at its slashes.
func (l *lister) addFolder(folder *os.Root, folderName string, skipTo []string) error {
	names, err := readNames(folder)
	if err != nil {
		return err
	}
	for _, name := range names {
		if len(l.entries) == l.limit {
			return nil
		}
		if len(skipTo) > 0 && name < skipTo[0] || atomicfile.IsTemporary(name) {
			continue
		}
		info, err := folder.Lstat(name)
		isOnTheWay := len(skipTo) > 0 && name == skipTo[0]
		switch {
		case err != nil:
		case info.IsDir() && isOnTheWay:
			err = l.addSubfolder(folder, folderName, name, skipTo[1:])
		case info.IsDir():
			err = l.addSubfolder(folder, folderName, name, nil)
		case info.Mode().IsRegular() && !isOnTheWay:
			l.entries = append(l.entries, Entry{path.Join(folderName, name), info})
		}
		// A running task may have removed it.
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (l *lister) addSubfolder(parent *os.Root, parentName, name string, skipTo []string) error {
	if strings.Count(parentName, "/") >= MaxDepth {
		return model.Mark(model.ErrConflict, fmt.Errorf("%.60q has folders over %d deep: delete it", parentName, MaxDepth))
	}
	folder, err := openSubfolder(parent, name)
	if err != nil {
		return err
	}
	defer folder.Close()
	return l.addFolder(folder, path.Join(parentName, name), skipTo)
}

// openSubfolder opens a folder that a task has made, even if the task has taken away its permissions.
func openSubfolder(parent *os.Root, name string) (*os.Root, error) {
	// The dot makes the open fail, and not block, if a named pipe has just taken the folder's place.
	// It also makes it fail for a folder that can be read but not searched.
	folder, err := parent.OpenRoot(name + "/.")
	if errors.Is(err, fs.ErrPermission) && parent.Chmod(name, 0o700) == nil {
		return parent.OpenRoot(name + "/.")
	}
	return folder, err
}

// readNames returns the sorted names in a folder.
func readNames(folder *os.Root) ([]string, error) {
	dir, err := folder.Open(".")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	slices.Sort(names)
	return names, err
}

func noSuchOutput(name string) error {
	return model.Mark(model.ErrNotFound, fmt.Errorf("the job has no output %q: list its outputs to see their paths", name))
}

// Stat describes a file or folder. If the name is not one that List could lead to, the error matches model.ErrNotFound.
func (f *Folder) Stat(name string) (fs.FileInfo, error) {
	if !filepath.IsLocal(name) || slices.ContainsFunc(strings.Split(name, "/"), atomicfile.IsTemporary) {
		return nil, noSuchOutput(name)
	}
	info, err := f.root.Lstat(name)
	if err != nil {
		return nil, noSuchOutput(name)
	}
	return info, nil
}

// Open opens a plain file for reading, even if its task has taken away its permissions, and describes what it has opened.
func (f *Folder) Open(name string) (*os.File, fs.FileInfo, error) {
	info, err := f.Stat(name)
	if err != nil || !info.Mode().IsRegular() {
		return nil, nil, noSuchOutput(name)
	}
	// A task may have put a named pipe there since, which a plain open would wait on for ever.
	const flags = os.O_RDONLY | syscall.O_NONBLOCK
	file, err := f.root.OpenFile(name, flags, 0)
	if errors.Is(err, fs.ErrPermission) && f.root.Chmod(name, info.Mode().Perm()|0o400) == nil {
		file, err = f.root.OpenFile(name, flags, 0)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, noSuchOutput(name)
	}
	if err != nil {
		return nil, nil, err
	}
	if info, err = file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, nil, errors.Join(noSuchOutput(name), file.Close())
	}
	return file, info, nil
}

// Delete removes a file, or all that is in a folder. If tasks may be running, it leaves
// their unfinished outputs, and the folders that they may be about to write in.
func (f *Folder) Delete(name string, tasksMayRun bool) error {
	return deleteTree(f.root, path.Clean(name), tasksMayRun)
}

func deleteTree(parent *os.Root, name string, tasksMayRun bool) error {
	info, err := parent.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist), tasksMayRun && atomicfile.IsTemporary(name):
		return nil
	case err != nil:
		return err
	case !info.IsDir():
		return parent.Remove(name)
	}
	if info.Mode()&0o700 != 0o700 {
		_ = parent.Chmod(name, info.Mode()|0o700) // If this fails, so does what follows.
	}
	folder, err := openSubfolder(parent, name)
	if err != nil {
		return err
	}
	defer folder.Close()
	children, err := readNames(folder)
	for _, child := range children {
		if err == nil {
			err = deleteTree(folder, child, tasksMayRun)
		}
	}
	if err != nil || tasksMayRun || name == "." {
		return err
	}
	return parent.Remove(name)
}

// FilesOf returns the way to reach a job's outputs. For an author's job, that follows
// no link out of its working directory. The caller must Close the result.
func FilesOf(job model.Job) (rootedfs.FS, error) {
	if job.Owner == "" {
		return rootedfs.FS{}, nil
	}
	// An admin may have removed the folder, and then the outputs are found to be lost.
	if err := os.MkdirAll(job.WorkDir, 0o750); err != nil {
		return rootedfs.FS{}, err
	}
	return rootedfs.Open(job.WorkDir)
}
