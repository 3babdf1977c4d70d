package node

import "os"

// memoryFile returns no file, because macOS has none that stays off the disk and can be opened
// again. A node there uses its user's own tokens and certificates.
func memoryFile([]byte) (file *os.File, path string, err error) { return nil, "", nil }
