package cleanup

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/model"
)

// A Disk is the filesystem that holds a directory.
type Disk struct {
	Block, Free, Size model.Bytes
	// Network says that other machines share it, so that Free ignores quotas.
	Network  bool
	ReadOnly bool
}

// DiskAt describes the filesystem that holds dir.
func DiskAt(dir string) (Disk, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return Disk{}, fmt.Errorf("look at the disk under %s: %w", dir, err)
	}
	unit := model.Bytes(stat.Bsize)
	d := Disk{
		Block:    unit,
		Free:     model.Bytes(stat.Bavail) * unit,
		Size:     model.Bytes(stat.Blocks) * unit,
		Network:  isNetworked(&stat),
		ReadOnly: isReadOnly(&stat),
	}
	if d.Network { // its unit is the size of a request, not of an allocation
		d.Block = min(unit, 4096)
	}
	return d, nil
}

// minFreeBlocks is the least free space from which a default budget is worked out.
const minFreeBlocks = 64

// DefaultBudget is half the free space. It fails if that means nothing. Dir names the place in errors.
func (d Disk) DefaultBudget(dir string) (model.Bytes, error) {
	switch {
	case d.Network:
		return 0, model.FieldErrorf("budget", "%s is on a network filesystem, whose quota cannot be seen: give a budget", dir)
	case d.Free < d.Block*minFreeBlocks:
		return 0, model.FieldErrorf("dir", "the disk under %s is full: free some space, or choose another `dir`", dir)
	}
	return d.Free / 2, nil
}

// Margin is the space to leave free, so that the journal can always be written.
func (d Disk) Margin() model.Bytes { return min(32<<20, d.Size/16) }

// LooksFull says that a disk which can be written has next to no free space.
func (d Disk) LooksFull() bool { return !d.ReadOnly && d.Free < d.Margin()/8 }

// Full says whether dir is out of space. Only a write can tell that of a quota.
func Full(dir string) bool {
	if disk, err := DiskAt(dir); err == nil && disk.LooksFull() {
		return true
	}
	probe, err := os.CreateTemp(dir, ".sluice-probe-")
	if err != nil {
		return NoSpace(err)
	}
	_ = os.Remove(probe.Name()) // while it is open, so that a crash leaves nothing
	_, err = probe.Write(make([]byte, 4096))
	return NoSpace(errors.Join(err, probe.Close()))
}
