package testbed

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/demo/link"
)

// A Server is a real file server on loopback. It is stopped when the test ends.
type Server struct {
	// URL is that of Dir, with a final slash.
	URL string
	// Address is "127.0.0.1:port".
	Address string
	// Dir holds the files that are served.
	Dir string
}

// Write puts a file on the server, under a name that may have slashes.
func (s Server) Write(t testing.TB, name string, content []byte) {
	t.Helper()
	WriteFile(t, filepath.Join(s.Dir, name), content, 0o644)
}

// WriteFile writes a file and the directories above it, and returns its path.
func WriteFile(t testing.TB, path string, content []byte, mode os.FileMode) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, content, mode))
	return path
}

// PublicDir is like t.TempDir, for servers that give up root.
func PublicDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "sluice-testbed-")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	must(t, os.Chmod(dir, 0o777))
	return dir
}

// FreePort returns a loopback port that nothing listens on. On Linux it stays
// bound until the test ends, so that the system gives it to no other test: only
// a server that asks for it by number, with SO_REUSEADDR, can have it.
func FreePort(t testing.TB) int {
	t.Helper()
	socket, port, err := bind(0)
	must(t, err)
	must(t, syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	if runtime.GOOS == "linux" {
		t.Cleanup(func() { _ = syscall.Close(socket) })
	} else {
		must(t, syscall.Close(socket))
	}
	return port
}

// bind takes a loopback port, or any free one for zero, and does not listen on it.
func bind(port int) (socket, bound int, err error) {
	syscall.ForkLock.RLock() // or a server that starts now could inherit the socket
	defer syscall.ForkLock.RUnlock()
	if socket, err = syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0); err != nil {
		return 0, 0, err
	}
	syscall.CloseOnExec(socket)
	var address syscall.Sockaddr = &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}
	if err = syscall.Bind(socket, address); err == nil {
		address, err = syscall.Getsockname(socket)
	}
	if err != nil {
		return 0, 0, errors.Join(err, syscall.Close(socket))
	}
	return socket, address.(*syscall.SockaddrInet4).Port, nil
}

// Serve starts the command that configure makes for a free port, waits until it
// listens there, and returns its address. It is ended, with its children, after the test.
func Serve(t testing.TB, configure func(port int) *exec.Cmd) string {
	t.Helper()
	log, port := filepath.Join(t.TempDir(), "server.log"), FreePort(t)
	address := net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
	if !listens(t, address, start(t, configure(port), log)) {
		t.Fatalf("the server did not start:\n%s", readFile(t, log))
	}
	return address
}

func start(t testing.TB, server *exec.Cmd, log string) (exited <-chan struct{}) {
	t.Helper()
	output, err := os.Create(log)
	must(t, err)
	defer output.Close()
	server.Stdout, server.Stderr = output, output
	if server.SysProcAttr == nil {
		server.SysProcAttr = &syscall.SysProcAttr{}
	}
	server.SysProcAttr.Setpgid = true
	must(t, server.Start())
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = server.Wait() // it is killed, or its log says why it ended
	}()
	t.Cleanup(func() {
		_ = syscall.Kill(-server.Process.Pid, syscall.SIGKILL) // it may have ended
		<-done
		if said, _ := os.ReadFile(log); t.Failed() && len(said) > 0 {
			t.Logf("%s said:\n%s", filepath.Base(server.Path), said[max(0, len(said)-2000):])
		}
	})
	return done
}

func listens(t testing.TB, address string, exited <-chan struct{}) (ok bool) {
	t.Helper()
	Await(t, "the server listens on "+address, func() bool {
		select {
		case <-exited:
			return true
		default:
		}
		probe, err := net.Dial("tcp", address)
		ok = err == nil
		if ok {
			probe.Close()
		}
		return ok
	})
	return ok
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Over returns the server as it is seen across a link, if there is one.
func (s Server) Over(t testing.TB, l *link.Link) Server {
	t.Helper()
	if l == nil {
		return s
	}
	front, err := l.Forward(s.Address)
	must(t, err)
	s.URL, s.Address = strings.Replace(s.URL, s.Address, front, 1), front
	return s
}
