package cleanup

import (
	"errors"
	"syscall"
	"time"
)

// NoSpace says whether err comes of a full disk or quota.
func NoSpace(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// NoDescriptors says whether err comes of the process or the machine having too many files open.
func NoDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// isLinkLimit says that a filesystem allows no more hard links, or none between directories.
func isLinkLimit(err error) bool {
	return errors.Is(err, syscall.EMLINK) || errors.Is(err, syscall.EXDEV)
}

// waitForDescriptors repeats an operation that needs a descriptor only for a moment, until it gets one.
// It gives up after a minute, since by then the shortage is not going to pass.
func waitForDescriptors(operation func() error) error {
	const interval, tries = 50 * time.Millisecond, 1200
	err := operation()
	for try := 1; try < tries && NoDescriptors(err); try++ {
		time.Sleep(interval)
		err = operation()
	}
	return err
}
