package cleanup

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/model"
)

func isReadOnly(stat *unix.Statfs_t) bool { return stat.Flags&unix.MNT_RDONLY != 0 }

func isNetworked(stat *unix.Statfs_t) bool { return stat.Flags&unix.MNT_LOCAL == 0 }

func allocate(*os.File, model.Bytes) {}

func setTimes(file *os.File, to time.Time) error {
	at := unix.NsecToTimeval(to.UnixNano())
	return os.NewSyscallError("futimes", unix.Futimes(int(file.Fd()), []unix.Timeval{at, at}))
}
