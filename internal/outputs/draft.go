package outputs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/internal/atomicfile"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/internal/rootedfs"
	"github.com/sluice/sluice/model"
)

// A Draft is the outputs of one attempt while its command writes them. They lie
// under hidden names beside their places, so that renaming is enough to publish them.
type Draft struct {
	files  rootedfs.FS
	run    command.Invocation
	stdout *atomicfile.File
	stderr *atomicfile.File
	// folders are the temporary folders of the declared outputs.
	folders []string
}

// Begin makes the temporary places for a command's outputs, and clears away
// any that a killed attempt has left. The caller must Close the draft.
func Begin(files rootedfs.FS, run command.Invocation) (*Draft, error) {
	d := &Draft{files: files, run: run}
	if err := d.create(); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Draft) create() (err error) {
	for _, output := range d.run.Outputs {
		folder := filepath.Dir(output.Temporary)
		if !slices.Contains(d.folders, folder) {
			d.folders = append(d.folders, folder)
			err = d.makeEmptyFolder(folder)
		}
		if err == nil && output.IsDir {
			err = d.files.Mkdir(output.Temporary, 0o777)
		}
		if err != nil {
			return fmt.Errorf("make a place for %q: %w", output.Path, err)
		}
	}
	if d.run.Stdout != "" {
		d.stdout, err = atomicfile.CreateIn(d.files, d.run.Stdout, 0o666)
	}
	if d.run.Stderr != "" && err == nil {
		d.stderr, err = atomicfile.CreateIn(d.files, d.run.Stderr, 0o666)
	}
	return err
}

func (d *Draft) makeEmptyFolder(path string) error {
	if d.files.Mkdir(path, 0o777) == nil {
		return nil
	}
	if err := d.files.RemoveAll(path); err != nil {
		return err
	}
	return d.files.MkdirAll(path, 0o777)
}

// Stdout is the file for the command's standard output, or nil if it has none.
func (d *Draft) Stdout() *os.File {
	if d.stdout == nil {
		return nil
	}
	return d.stdout.File
}

// Stderr is the file for the command's standard error, which it must have.
func (d *Draft) Stderr() *os.File { return d.stderr.File }

// WriteStderr adds to the file for the command's standard error. It is an executor.LineWriter.
func (d *Draft) WriteStderr(_ context.Context, lines []byte) error {
	_, err := d.stderr.Write(lines)
	return err
}

// PublishStderr moves the file for standard error, if there is one, to its place.
func (d *Draft) PublishStderr() error { return commit(&d.stderr) }

// commit publishes a file, which may be nil, and forgets it.
func commit(file **atomicfile.File) error {
	if *file == nil {
		return nil
	}
	defer func() { *file = nil }()
	return (*file).Commit()
}

// unpublished returns the files for the command's streams that are still open.
func (d *Draft) unpublished() []*atomicfile.File {
	return slices.DeleteFunc([]*atomicfile.File{d.stdout, d.stderr}, func(f *atomicfile.File) bool { return f == nil })
}

// Size is how much the command has written so far, as far as that can be seen.
func (d *Draft) Size() (total model.Bytes) {
	paths := slices.Clone(d.folders)
	for _, file := range d.unpublished() {
		paths = append(paths, file.Name())
	}
	for _, path := range paths {
		size, _ := TreeSize(d.files, path)
		total += size
	}
	return total
}

// A move gives a finished file or folder its place.
type move struct{ from, to string }

// Publish moves the outputs, and whatever the command wrote beside them, to their places. It first
// asks claim, which may be nil, about those paths. It returns them with the declared ones first.
// If it fails before anything has moved, it can be called again.
func (d *Draft) Publish(claim func(paths []string) error) ([]string, error) {
	moves, err := d.listMoves()
	if err != nil {
		return nil, err
	}
	var paths []string
	if d.stdout != nil {
		paths = append(paths, d.run.Stdout)
	}
	for _, m := range moves {
		paths = append(paths, m.to)
	}
	if claim != nil {
		if err := claim(paths); err != nil {
			return nil, err
		}
	}
	// The declared outputs go last, so that whoever sees one can rely on what belongs beside it.
	for _, m := range slices.Backward(moves) {
		if err := d.apply(m); err != nil {
			return nil, err
		}
	}
	return paths, commit(&d.stdout)
}

// listMoves has a move for each declared output, and then one for each other file in the temporary folders.
func (d *Draft) listMoves() ([]move, error) {
	var moves []move
	for _, output := range d.run.Outputs {
		if _, err := d.files.Stat(output.Temporary); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("it exited with 0, but did not write {%s}, which was to become %q", output.Name, output.Path)
		}
		moves = append(moves, move{output.Temporary, output.Path})
	}
	for _, folder := range d.folders {
		first := slices.IndexFunc(d.run.Outputs, func(o command.Output) bool { return filepath.Dir(o.Temporary) == folder })
		place := filepath.Dir(d.run.Outputs[first].Path)
		err := d.files.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			declared := slices.ContainsFunc(d.run.Outputs, func(o command.Output) bool { return o.Temporary == path })
			switch {
			case err != nil:
				return err
			case declared && entry.IsDir():
				return fs.SkipDir
			case !declared && !entry.IsDir():
				// Files move one by one, since other tasks may write into a folder of the same name.
				moves = append(moves, move{path, filepath.Join(place, path[len(folder):])})
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return moves, nil
}

func (d *Draft) apply(m move) error {
	old, err := d.files.Stat(m.to)
	switch {
	case err != nil:
		err = d.files.MkdirAll(filepath.Dir(m.to), 0o777)
	case old.IsDir() && d.isDir(m.from):
		err = d.setAside(m.to)
	case !old.Mode().IsRegular():
		err = errors.New("something other than a plain file is in the way: choose another name")
	}
	if err == nil {
		err = d.files.Rename(m.from, m.to)
	}
	if err != nil {
		return fmt.Errorf("put %q in place: %w", m.to, err)
	}
	return nil
}

func (d *Draft) isDir(path string) bool {
	info, err := d.files.Lstat(path)
	return err == nil && info.IsDir()
}

// setAside frees a folder's name. Sluice cannot know that it made all that is in the folder, so it deletes none of that.
func (d *Draft) setAside(dir string) error {
	if d.files.Remove(dir) == nil {
		return nil // it was empty, or only a link
	}
	for n := 1; ; n++ {
		backup := fmt.Sprintf("%s.~%d~", dir, n)
		if _, err := d.files.Lstat(backup); err != nil {
			return d.files.Rename(dir, backup)
		}
	}
}

// Close removes whatever has not been published.
func (d *Draft) Close() {
	for _, file := range d.unpublished() {
		file.Discard()
	}
	for _, folder := range d.folders {
		_ = d.files.RemoveAll(folder) // the task's next attempt tries again, and reports
	}
}
