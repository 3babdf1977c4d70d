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

// A killed process's last child holds its lock for a moment longer.
const lockPatience = 500 * time.Millisecond

// closedMark ends the lock file of a site that was closed in good order.
const closedMark = "closed\n"

// A Lock keeps other processes out of a site's directory.
type Lock struct {
	file *os.File
	// WasClosed says that the last holder released it, and that the disk had
	// taken the writes up to then before any power cut: the mark is never synced.
	WasClosed bool
}

// TakeLock creates dir if need be, and locks it.
func TakeLock(dir string) (*Lock, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, model.Invalidf("%w: choose another --dir", err)
	}
	file, err := os.OpenFile(filepath.Join(dir, model.LockFile), os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return nil, model.Invalidf("%w: choose another --dir", err)
	}
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		if err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) || time.Since(began) > lockPatience {
			break
		}
	}
	last, _ := io.ReadAll(io.LimitReader(file, 512)) // only for people, and for WasClosed
	if err != nil {
		_ = file.Close()
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, model.Invalidf("the filesystem under %s cannot lock files (%w): choose a --dir on another", dir, err)
		}
		return nil, model.Mark(model.ErrConflict,
			fmt.Errorf("%s is %w by another sluice (%s): wait for it to end, or choose another --dir", dir, ErrLocked, last))
	}
	l := &Lock{file: file, WasClosed: string(last) == closedMark}
	host, _ := os.Hostname()
	l.note(fmt.Sprintf("process %d on %s", os.Getpid(), host))
	return l, nil
}

// note may fail, as on a full disk, at no greater cost than a minute's tasks after a reboot.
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
