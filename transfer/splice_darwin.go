package transfer

import "syscall"

// conduits moves nothing, since macOS has no splice.
type conduits struct{}

func newConduits() conduits { return conduits{} }

func (conduits) close() {}

func (conduits) splice(syscall.Conn, int, FileSink, int64) (int, error) { return 0, nil }
