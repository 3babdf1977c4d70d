package cleanup

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/model"
)

// A Disk is the filesystem that holds a directory.
type Disk struct {
	Block, Free, Size model.Bytes
	// Network says that other machines share it, so that Free ignores quotas.
	Network bool
}

// DiskAt describes the filesystem that holds dir.
func DiskAt(dir string) (Disk, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return Disk{}, fmt.Errorf("look at the disk under %s: %w", dir, err)
	}
	unit := model.Bytes(stat.Bsize)
	d := Disk{Block: unit, Free: model.Bytes(stat.Bavail) * unit, Size: model.Bytes(stat.Blocks) * unit, Network: networked(&stat)}
	if d.Network { // its unit is the size of a request, not of an allocation
		d.Block = min(unit, 4096)
	}
	return d, nil
}

// Margin is the space to leave free, so that the journal can always be written.
func (d Disk) Margin() model.Bytes { return min(32<<20, d.Size/16) }

// Full says whether there is next to no space left.
func (d Disk) Full() bool { return d.Free < d.Margin()/8 }

// NoSpace says whether err comes of a full disk or quota.
func NoSpace(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// Full says whether the staging area is out of space. Only a write can tell that of a quota.
func (a *Area) Full(token string) bool {
	if disk, err := DiskAt(a.site.Name()); err == nil && disk.Full() {
		return true
	}
	dir, err := a.Scratch(token)
	if err == nil {
		err = os.WriteFile(dir+"/probe", make([]byte, 4096), 0o600)
	}
	_ = a.RemoveScratch(token) // or else the next sweep will
	return NoSpace(err)
}
