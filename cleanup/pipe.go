package cleanup

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"

	"golang.org/x/sys/unix"
)

// newPipeName is where a pipe is made, in the folder of its input, before it takes the input's name.
const newPipeName = ".sluice-new-pipe"

// Window places the window of a streamed file, given a name that no other has had.
// No later process can use what it holds, so it is swept away as scratch is.
func Window(name string) Place {
	return Place{folder: scratchPrefix + "window-" + name, name: "window"}
}

// NewPipe puts a named pipe at the path of one of the task's files, in place of whatever is there, and returns
// its writing end. Calls must not overlap. The pipe has that end before it has the path, because a tool that
// opens it without blocking, as gzip does, would otherwise find it empty.
func (w *Workspace) NewPipe(file int) (pipe *os.File, err error) {
	folder := w.layout.treeOf[file].folder
	err = waitForDescriptors(func() error {
		pipe, err = w.area.newPipe(folder + "/" + w.files[file].Path)
		return err
	})
	return pipe, markVanished(err)
}

func (a *Area) newPipe(name string) (*os.File, error) {
	root, draft := a.staging(), path.Dir(name)+"/"+newPipeName
	if err := unix.Mkfifo(a.absolute(draft), 0o600); err != nil {
		return nil, os.NewSyscallError("mkfifo", err)
	}
	pipe, err := openForWriting(root, draft)
	if err != nil {
		return nil, errors.Join(err, root.Remove(draft))
	}
	if err = pipe.Chmod(readOnly); err == nil {
		err = root.Rename(draft, name)
	}
	if err != nil {
		return nil, errors.Join(err, pipe.Close(), root.Remove(draft))
	}
	return pipe, nil
}

// openForWriting opens a pipe that has no reader, which takes being its reader for a moment.
func openForWriting(root *os.Root, name string) (*os.File, error) {
	// A process that was forked in that moment would seem to be a reader until it had started its program.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	reader, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return root.OpenFile(name, os.O_WRONLY|syscall.O_NONBLOCK, 0)
}

func isPipe(info fs.FileInfo) bool { return info.Mode()&fs.ModeNamedPipe != 0 }
