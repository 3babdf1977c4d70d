package cleanup

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/model"
)

// ErrLocked says that another process has the directory.
var ErrLocked = errors.New("in use")

// lockTimeout allows for the last child of a killed process, which holds its lock for a moment longer.
const lockTimeout = 500 * time.Millisecond

// closedMark ends the lock file of a site that was closed in good order.
const closedMark = "closed\n"

// A Lock keeps other processes out of a site's directory.
type Lock struct {
	file *os.File
	// WasClosed says that the last holder released it in good order. That mark is never
	// synced, so if it has survived a power cut, the writes before it very likely have too.
	WasClosed bool
}

// TakeLock creates dir if need be, and locks it.
func TakeLock(dir string) (*Lock, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, model.FieldErrorf("dir", "%w: choose another `dir`", err)
	}
	file, err := os.OpenFile(filepath.Join(dir, model.LockFile), os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return nil, model.FieldErrorf("dir", "%w: choose another `dir`", err)
	}
	err = lockExclusively(file)
	last := readNote(file)
	if err != nil {
		_ = file.Close()
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, model.FieldErrorf("dir",
				"the filesystem under %s cannot lock files (%w): choose a `dir` on another", dir, err)
		}
		return nil, model.Mark(model.ErrConflict,
			fmt.Errorf("%s is %w by another sluice (%s): wait for it to end, or choose another `dir`", dir, ErrLocked, last))
	}
	l := &Lock{file: file, WasClosed: last == closedMark}
	host, _ := os.Hostname()
	l.note(fmt.Sprintf("process %d on %s", os.Getpid(), host))
	return l, nil
}

func lockExclusively(file *os.File) error {
	deadline := time.Now().Add(lockTimeout)
	for {
		err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if !errors.Is(err, unix.EWOULDBLOCK) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Holder describes the process that has locked dir, as in "process 12 on login1", if one has.
func Holder(dir string) (who string, held bool) {
	file, err := os.Open(filepath.Join(dir, model.LockFile))
	if err != nil {
		return "", false
	}
	defer file.Close()
	if unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB) != unix.EWOULDBLOCK {
		return "", false
	}
	return readNote(file), true
}

// readNote returns what the last holder wrote in the lock file, or nothing if that cannot be read.
func readNote(file *os.File) string {
	note, _ := io.ReadAll(io.LimitReader(file, 512))
	return string(note)
}

// note writes in the lock file. If that fails, as on a full disk, the last minute's tasks run again after a reboot.
func (l *Lock) note(text string) {
	_, _ = l.file.WriteAt([]byte(text), 0)
	_ = l.file.Truncate(int64(len(text)))
}

// Release lets others in. Orderly says that no work was cut short.
func (l *Lock) Release(orderly bool) error {
	if orderly {
		l.note(closedMark)
	}
	return l.file.Close()
}
