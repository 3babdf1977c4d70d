package cleanup

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/model"
)

func isReadOnly(stat *unix.Statfs_t) bool { return stat.Flags&unix.MNT_RDONLY != 0 }

func isNetworked(stat *unix.Statfs_t) bool { return stat.Flags&unix.MNT_LOCAL == 0 }

func allocate(*os.File, model.Bytes) {}
