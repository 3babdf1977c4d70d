package wire

import (
	"errors"
	"net/netip"
	"os"
)

// An End would be a network namespace, which macOS lacks.
type End struct{}

// NewEnd always fails.
func NewEnd() (*End, error) { return nil, errors.ErrUnsupported }

// Enter always fails.
func (*End) Enter(func() error) error { return errors.ErrUnsupported }

// Close does nothing.
func (*End) Close() error { return nil }

func (*End) startLoopback() error { return errors.ErrUnsupported }

func (*End) addDevice(_, _ netip.Addr) (*os.File, error) { return nil, errors.ErrUnsupported }
