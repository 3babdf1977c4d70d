package cleanup

import (
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/model"
)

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
	note, _ := io.ReadAll(io.LimitReader(file, 512)) // it is held, whoever by
	return string(note), true
}
