package node

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// memoryFile returns a file that is on no disk and that tasks do not inherit, with a path by which this process can open it.
func memoryFile(content []byte) (file *os.File, path string, err error) {
	fd, err := unix.MemfdCreate("credential", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, "", err
	}
	path = fmt.Sprint("/proc/self/fd/", fd)
	file = os.NewFile(uintptr(fd), path)
	if _, err := file.Write(content); err != nil {
		return nil, "", errors.Join(err, file.Close())
	}
	return file, path, nil
}
