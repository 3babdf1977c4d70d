package transfer

import "syscall"

// splicePipes moves nothing, since macOS has no splice.
type splicePipes struct{}

func newSplicePipes() splicePipes { return splicePipes{} }

func (splicePipes) close() {}

func (splicePipes) splice(syscall.Conn, int, FileSink, int64) (int, error) { return 0, nil }
