package results

import (
	"context"
	"errors"
	"os"
	"sync/atomic"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
)

const (
	// maxKeptPerTask and maxKeptPerJob bound the standard output that goes into the journal.
	maxKeptPerTask = 4_000_000
	maxKeptPerJob  = 64_000_000
	// diskShare is the part of the free space that bookkeeping of output may take.
	diskShare = 20
)

// An allowance is how much more standard output may be copied for keeping. What is copied in vain, for an attempt
// that fails or prints too much, is not given back. So a job that prints a great deal soon stops copying at all.
type allowance struct{ left atomic.Int64 }

func (a *allowance) take(n int) bool { return a.left.Load() >= int64(n) && a.left.Add(-int64(n)) >= 0 }

// shareOfDisk returns limit, or less if the disk of dir is nearly full.
func shareOfDisk(dir string, limit model.Bytes) model.Bytes {
	disk, err := cleanup.DiskAt(dir)
	if err != nil {
		return limit
	}
	return min(limit, disk.Free/diskShare)
}

// A capture takes the standard output of one attempt. It passes that on, or holds it back in a file, and keeps a copy.
type capture struct {
	allowance *allowance
	passOn    executor.LineWriter
	// heldPath, unless it is empty, is where the output waits for its turn.
	heldPath string

	held     *os.File
	printed  model.Bytes
	kept     []byte
	overflow bool
}

func (c *capture) write(ctx context.Context, lines []byte) (err error) {
	c.printed += model.Bytes(len(lines))
	c.overflow = c.overflow || c.printed > maxKeptPerTask || !c.allowance.take(len(lines))
	if c.overflow {
		c.kept = nil
	} else {
		c.kept = append(c.kept, lines...)
	}
	if c.heldPath == "" {
		return c.passOn(ctx, lines)
	}
	if c.held == nil {
		if c.held, err = os.Create(c.heldPath); err != nil {
			return err
		}
	}
	_, err = c.held.Write(lines)
	return err
}

// close drops what has been held back unless the attempt has ended its task, as far as can be told.
func (c *capture) close(result executor.Result) error {
	if c.held == nil {
		return nil
	}
	err := c.held.Close()
	if result == executor.Returned {
		return errors.Join(err, os.Remove(c.heldPath))
	}
	return err
}
