package link

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// echoing returns a link, and a connection across it to a server that repeats what it hears.
func echoing(t *testing.T, shape Shape) (*Link, *net.TCPConn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.Copy(conn, conn)
			_ = conn.Close()
		}
	}()
	l := New(shape)
	t.Cleanup(l.Close)
	address, err := l.Forward(listener.Addr().String())
	must(t, err)
	conn, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return l, conn.(*net.TCPConn)
}

// A busy machine can only make these slower, so they hold the link to its limits from one side.
func TestNothingCrossesFasterThanTheShapeAllows(t *testing.T) {
	const rtt = 20 * time.Millisecond
	for name, tc := range map[string]struct {
		shape Shape
		size  int
		least time.Duration
	}{
		"connecting": {Shape{RTT: rtt}, 1, 2 * rtt},
		"slow start": {Shape{RTT: rtt}, 15 * initialWindow, 5 * rtt},
		"window":     {Shape{RTT: rtt, Window: 10_000}, 100_000, 11 * rtt},
		"rate":       {Shape{Rate: 2e6}, 500_000, 240 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			began, sent := time.Now(), bytes.Repeat([]byte("abcdefg"), tc.size)[:tc.size]
			l, conn := echoing(t, tc.shape)
			go func() { _, _ = conn.Write(sent); _ = conn.CloseWrite() }()
			got, err := io.ReadAll(conn)
			if took := time.Since(began); err != nil || !bytes.Equal(got, sent) || took < tc.least {
				t.Errorf("%d of %d bytes came back in %v, want at least %v: %v", len(got), tc.size, took, tc.least, err)
			}
			if c := l.Counts(); int(c.Up) != tc.size || int(c.Down) != tc.size || c.Connections != 1 {
				t.Errorf("counted %+v", c)
			}
		})
	}
}

func TestAnOutageHoldsDataAndAResetBreaksConnections(t *testing.T) {
	l, conn := echoing(t, Shape{})
	l.Cut()
	_, err := conn.Write([]byte("x"))
	must(t, err)
	read := func(patience time.Duration) error {
		must(t, conn.SetReadDeadline(time.Now().Add(patience)))
		_, err := conn.Read(make([]byte, 1))
		return err
	}
	if err := read(50 * time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("during an outage: %v", err)
	}
	l.Restore()
	must(t, read(time.Minute))
	l.Reset()
	if err := read(time.Minute); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("after a reset: %v", err)
	}
}
