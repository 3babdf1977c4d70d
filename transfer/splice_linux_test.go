package transfer

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

type lentFile struct{ file *os.File }

func (l lentFile) WriteFile(write func(*os.File) error) error { return write(l.file) }

// socketWith returns a connection on which content, and then the end, will arrive.
func socketWith(t *testing.T, content []byte) *net.TCPConn {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	near, dialErr := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	far, err := listener.Accept()
	if err = errors.Join(dialErr, err); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { near.Close() })
	go func() { _, _ = far.Write(content); far.Close() }()
	return near
}

func TestSpliceWritesEveryByteWhetherTheFilesystemHasItOrNot(t *testing.T) {
	content := make([]byte, 3<<20+17)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	// The kernel refuses to splice to a file that appends, just as on a filesystem that cannot.
	for _, flags := range []int{0, unix.O_APPEND} {
		file, err := os.Create(filepath.Join(t.TempDir(), "copy"))
		if err == nil {
			_, err = unix.FcntlInt(file.Fd(), unix.F_SETFL, flags)
		}
		socket, all := socketWith(t, content), newSplicePipes()
		for at, n := 0, 1; n > 0 && err == nil; at += n {
			n, err = all.splice(socket, 100_000, lentFile{file}, int64(at))
		}
		all.close()
		if got, readErr := os.ReadFile(file.Name()); errors.Join(err, readErr, file.Close()) != nil || !bytes.Equal(got, content) {
			t.Errorf("flags %d: the copy has %d bytes, and differs (%v)", flags, len(got), err)
		}
	}
}

func TestBytesThatCouldNotBeWrittenReachNoOtherFile(t *testing.T) {
	all := newSplicePipes()
	defer all.close()
	full, fullErr := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	file, err := os.Create(filepath.Join(t.TempDir(), "copy"))
	if err = errors.Join(fullErr, err); err != nil {
		t.Fatal(err)
	}
	defer full.Close()
	defer file.Close()
	if _, err := all.splice(socketWith(t, bytes.Repeat([]byte("x"), 1<<20)), 1<<20, lentFile{full}, 0); !errors.Is(err, unix.ENOSPC) {
		t.Errorf("a full disk gave %v", err)
	}
	_, err = all.splice(socketWith(t, []byte("y")), 1, lentFile{file}, 0)
	if got, _ := os.ReadFile(file.Name()); err != nil || string(got) != "y" {
		t.Errorf("the next file has %q (%v)", got, err)
	}
}
