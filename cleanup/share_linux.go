package cleanup

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// keepFoldersShared gives dir a default ACL, which takes the place of a worker's umask.
// The daemon could not otherwise clear the folders that the worker makes there.
func keepFoldersShared(dir string) {
	// This is the kernel's form of "user::rwx,group::rwx,other::r-x".
	type entry struct {
		tag, permissions uint16
		_                uint32 // These tags name no user or group.
	}
	const version, owner, group, others = 2, 0x01, 0x04, 0x20
	acl := struct {
		version uint32
		entries [3]entry
	}{version, [3]entry{{tag: owner, permissions: 7}, {tag: group, permissions: 7}, {tag: others, permissions: 5}}}
	value, _ := binary.Append(nil, binary.LittleEndian, acl)     // Its size is fixed.
	_ = unix.Setxattr(dir, "system.posix_acl_default", value, 0) // Without ACLs, what cannot be cleared is logged.
}
