package wire

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

const threadNamespace = "/proc/thread-self/ns/net"

// An End is a network namespace.
type End struct{ namespace *os.File }

// NewEnd makes a namespace with no way in or out. The caller must close it.
func NewEnd() (*End, error) {
	e := &End{}
	unshare := func() error { return unix.Unshare(unix.CLONE_NEWNET) }
	err := visit(unshare, func() (err error) {
		e.namespace, err = os.Open(threadNamespace)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("make a network namespace: %w", err)
	}
	return e, nil
}

// Enter calls work inside the namespace. The sockets that it opens and the
// processes that it starts stay there, but its other goroutines are outside.
func (e *End) Enter(work func() error) error {
	return visit(func() error { return join(e.namespace) }, work)
}

// Close lets the namespace go.
func (e *End) Close() error { return e.namespace.Close() }

func join(namespace *os.File) error { return unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET) }

// visit moves the calling goroutine's thread to another namespace for the length of work.
func visit(move, work func() error) (err error) {
	runtime.LockOSThread()
	home, err := os.Open(threadNamespace)
	if err != nil {
		runtime.UnlockOSThread()
		return err
	}
	defer home.Close()
	if err := move(); err != nil {
		runtime.UnlockOSThread()
		return err
	}
	defer func() {
		// A thread that cannot go home stays locked, so that no other goroutine gets it.
		if lost := join(home); lost != nil {
			err = errors.Join(err, lost)
			return
		}
		runtime.UnlockOSThread()
	}()
	return work()
}

func (e *End) startLoopback() error {
	return e.Enter(func() error { return configure("lo", bringUp) })
}

// addDevice gives the namespace a point-to-point interface, and returns the file that its packets pass through.
func (e *End) addDevice(local, peer netip.Addr) (device *os.File, err error) {
	err = e.Enter(func() error {
		var name string
		device, name, err = openTunnel()
		if err != nil {
			return err
		}
		err = errors.Join(
			os.WriteFile("/proc/sys/net/ipv4/conf/"+name+"/route_localnet", []byte("1"), 0),
			// Each connection starts afresh, as it would to a server that had not seen us.
			os.WriteFile("/proc/sys/net/ipv4/tcp_no_metrics_save", []byte("1"), 0),
			configure(name, address(unix.SIOCSIFADDR, local), address(unix.SIOCSIFDSTADDR, peer), deepQueue, bringUp),
		)
		if err != nil {
			return errors.Join(err, device.Close())
		}
		return nil
	})
	return device, err
}

func openTunnel() (device *os.File, name string, err error) {
	request, err := unix.NewIfreq("wire%d")
	if err != nil {
		return nil, "", err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, "", fmt.Errorf("open /dev/net/tun: %w", err)
	}
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		return nil, "", errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), request.Name()), request.Name(), nil
}

// A setting fills in a request about an interface, and returns the ioctl that applies it.
type setting func(*unix.Ifreq) (ioctl uint, err error)

func bringUp(r *unix.Ifreq) (uint, error) {
	r.SetUint16(unix.IFF_UP | unix.IFF_RUNNING)
	return unix.SIOCSIFFLAGS, nil
}

// deepQueue leaves it to the wire to drop packets, even when its relay is short of CPU.
func deepQueue(r *unix.Ifreq) (uint, error) {
	r.SetUint32(maxInFlight)
	return unix.SIOCSIFTXQLEN, nil
}

func address(ioctl uint, a netip.Addr) setting {
	return func(r *unix.Ifreq) (uint, error) { return ioctl, r.SetInet4Addr(a.AsSlice()) }
}

func configure(name string, settings ...setting) error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	for _, fill := range settings {
		request, err := unix.NewIfreq(name)
		if err != nil {
			return err
		}
		ioctl, err := fill(request)
		if err == nil {
			err = unix.IoctlIfreq(socket, ioctl, request)
		}
		if err != nil {
			return fmt.Errorf("configure %s: %w", name, err)
		}
	}
	return nil
}
