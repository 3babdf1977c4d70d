package confine

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_X86_64

// These are the older forms of calls, which newer architectures lack.
var (
	legacyChmod  = []uint32{unix.SYS_CHMOD}
	legacyChown  = []uint32{unix.SYS_CHOWN, unix.SYS_LCHOWN}
	legacyUtimes = []uint32{unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_FUTIMESAT}
)
