package cleanup

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/model"
)

// networked counts FUSE in, since it could be anything: sshfs, Gluster or a bucket.
func networked(stat *unix.Statfs_t) bool {
	const lustre, gpfs, beegfs, panfs, afs = 0x0bd00bd0, 0x47504653, 0x19830326, 0xaad7aaea, 0x6b414653
	switch uint32(stat.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC,
		unix.AFS_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC, lustre, gpfs, beegfs, panfs, afs:
		return true
	}
	return false
}

// allocate is only a hint: where it fails, the writes find their own blocks or say why not.
func allocate(file *os.File, size model.Bytes) {
	_ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, int64(size))
}
