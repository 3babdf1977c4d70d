package cleanup

import "golang.org/x/sys/unix"

func networked(stat *unix.Statfs_t) bool { return stat.Flags&unix.MNT_LOCAL == 0 }
