package bridge

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/model"
)

// These files are in the site's directory.
const (
	hostingLockFile = "sluice.loops.lock"
	socketFile      = "sluice.loops.sock"
)

func socketPath(dir string) string { return filepath.Join(dir, socketFile) }

// lockHosting waits for the lock under which a process becomes the host, joins
// the host, or stops being the host. So no loop joins a host that is closing.
func lockHosting(dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, model.FieldErrorf("dir", "%w: choose another `dir`", err)
	}
	file, err := os.OpenFile(filepath.Join(dir, hostingLockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, model.FieldErrorf("dir", "%w: choose another `dir`", err)
	}
	// On a filesystem with no locks, opening the site fails next, and says what to do.
	_ = unix.Flock(int(file.Fd()), unix.LOCK_EX)
	return func() { _ = file.Close() }, nil
}

// listen makes the host's socket, which only this user may connect to. The caller has the site open.
func listen(dir string) (listener *net.UnixListener, err error) {
	_ = os.Remove(socketPath(dir)) // A host that was killed leaves one.
	err = inDirectory(dir, func() (err error) {
		// A socket's mode comes from the umask.
		defer unix.Umask(unix.Umask(0o077))
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: socketFile})
		return err
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	return listener, nil
}

// handOver passes a socket to the directory's host, and reports whether there is one that has taken it.
func handOver(socket *net.UnixConn, dir string) bool {
	var host *net.UnixConn
	err := inDirectory(dir, func() (err error) {
		host, err = net.DialUnix("unix", nil, &net.UnixAddr{Name: socketFile})
		return err
	})
	if err != nil {
		return false
	}
	defer host.Close()
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	// If the socket is not sent, no answer comes.
	_ = raw.Control(func(fd uintptr) { _, _, _ = host.WriteMsgUnix([]byte{0}, unix.UnixRights(int(fd)), nil) })
	_ = host.CloseWrite()
	_, err = host.Read(make([]byte, 1))
	return err == nil
}

// acceptHandovers calls take with each socket that is handed over, until the listener is closed.
// It answers the sender only after take has returned.
func acceptHandovers(listener *net.UnixListener, take func(io.ReadWriteCloser)) {
	for {
		sender, err := listener.AcceptUnix()
		if err != nil {
			// Senders that are waiting must not wait for ever.
			_ = listener.Close()
			return
		}
		if socket, err := receiveSocket(sender); err == nil {
			take(socket)
			_, _ = sender.Write([]byte{0})
		}
		_ = sender.Close()
	}
}

func receiveSocket(sender *net.UnixConn) (net.Conn, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := sender.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:size])
	if err != nil || len(messages) == 0 {
		return nil, errors.New("no socket was sent")
	}
	descriptors, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(descriptors[0]), "socket")
	defer file.Close()
	return net.FileConn(file)
}

// inDirectory calls do with dir as the working directory, because a socket's path
// may have only about 100 bytes. Nothing else uses a relative path meanwhile.
func inDirectory(dir string, do func() error) error {
	previous, err := os.Getwd()
	if err != nil {
		return err
	}
	if err := os.Chdir(dir); err != nil {
		return err
	}
	return errors.Join(do(), os.Chdir(previous))
}
