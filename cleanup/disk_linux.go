package cleanup

import "golang.org/x/sys/unix"

func networked(stat *unix.Statfs_t) bool {
	const lustre, gpfs, beegfs, panfs, afs = 0x0bd00bd0, 0x47504653, 0x19830326, 0xaad7aaea, 0x6b414653
	switch uint32(stat.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC,
		unix.AFS_SUPER_MAGIC, lustre, gpfs, beegfs, panfs, afs:
		return true
	}
	return false
}
