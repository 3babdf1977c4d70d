package cleanup

// keepFoldersShared does nothing, as macOS has no default ACLs of the POSIX kind.
func keepFoldersShared(string) {}
