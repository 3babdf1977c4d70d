package cleanup

import (
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/model"
)

// These are the magic numbers of shared filesystems for which package unix has no name.
const (
	beegfs    = 0x19830326
	gfs2      = 0x01161970
	gpfs      = 0x47504653
	kernelAFS = 0x6b414653
	lustre    = 0x0bd00bd0
	orangefs  = 0x20030528
	panfs     = 0xaad7aaea
	wekafs    = 0x18031977
)

func isReadOnly(stat *unix.Statfs_t) bool { return stat.Flags&unix.ST_RDONLY != 0 }

// isNetworked counts FUSE in, since it could be anything: sshfs, Gluster or a bucket.
func isNetworked(stat *unix.Statfs_t) bool {
	switch uint32(stat.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC,
		unix.AFS_SUPER_MAGIC, unix.OCFS2_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC,
		beegfs, gfs2, gpfs, kernelAFS, lustre, orangefs, panfs, wekafs:
		return true
	}
	return false
}

// allocate is only a hint: where it fails, the writes find their own blocks or say why not.
func allocate(file *os.File, size model.Bytes) {
	_ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, int64(size))
}

// setTimes is futimens(3). unix.Futimes would look the file up again, through /proc.
func setTimes(file *os.File, to time.Time) error {
	at := unix.NsecToTimespec(to.UnixNano())
	times := [2]unix.Timespec{at, at}
	if _, _, errno := unix.Syscall6(unix.SYS_UTIMENSAT, file.Fd(), 0, uintptr(unsafe.Pointer(&times)), 0, 0, 0); errno != 0 {
		return &os.PathError{Op: "futimens", Path: file.Name(), Err: errno}
	}
	return nil
}
