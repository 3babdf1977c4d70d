package conformance

import (
	"bytes"
	"context"
	"io"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/transfer/remote"
)

// narrow keeps most of a large file on the server's side while a fault is arranged.
var narrow = link.Shape{RTT: 2 * time.Millisecond, Window: 256 << 10}

func refusedCredentials(t *trial) {
	t.store("file", 10)
	t.Door = t.Refused
	conn, err := t.Dialer.Dial(t.ctx, t.url("file"))
	if err == nil {
		defer conn.Close()
		err = t.open(conn, "file", 0)
	}
	if remote.Is(err, remote.Forbidden) {
		return
	}
	t.refuses("a login", err, remote.Unauthorized)
	if password, _ := t.url("").User.Password(); err != nil && password != "" && strings.Contains(err.Error(), password) {
		t.Errorf("the error shows the password: %v", err)
	}
}

func resume(t *trial) {
	content, l := t.store("large", large), t.overLink(narrow)
	body, err := t.dial().Open(t.ctx, remote.Request{URL: t.url("large")})
	t.must(err)
	var got bytes.Buffer
	_, err = io.CopyN(&got, body, 100_000)
	t.must(err)
	l.Cut()
	l.Reset()
	_, err = io.Copy(&got, body)
	_ = body.Close()
	if err == nil {
		t.Fatalf("a body that was cut off at byte %d of %d ended cleanly", got.Len(), large)
	}
	l.Restore()
	rest, data := t.read(t.dial(), "large", got.Len(), 0)
	if rest.Version != body.Version || !bytes.Equal(append(got.Bytes(), data...), content) {
		t.Errorf("resumed at %d as version %q after %q, the parts do not make the file", got.Len(), rest.Version, body.Version)
	}
}

// stall checks that each kind of wait on a silent link ends when its context does.
func stall(t *trial) {
	t.store("large", large)
	l, file := t.overLink(narrow), t.url("large")
	for name, wait := range map[string]func(context.Context, remote.Conn) error{
		"Dial": func(ctx context.Context, _ remote.Conn) error {
			l.Cut()
			conn, err := t.Dialer.Dial(ctx, file)
			if err == nil { // it may connect only when used
				defer conn.Close()
				_, err = conn.Stat(ctx, file)
			}
			return err
		},
		"Stat": func(ctx context.Context, conn remote.Conn) error {
			l.Cut()
			_, err := conn.Stat(ctx, file)
			return err
		},
		"List": func(ctx context.Context, conn remote.Conn) error {
			l.Cut()
			return conn.List(ctx, t.url(""), func(remote.Entry) error { return nil })
		},
		"Open": func(ctx context.Context, conn remote.Conn) error {
			l.Cut()
			body, err := conn.Open(ctx, remote.Request{URL: file})
			if err == nil {
				_ = body.Close()
			}
			return err
		},
	} {
		conn := t.dial()
		ctx, cancel := context.WithTimeout(t.ctx, 50*time.Millisecond)
		t.expectEnd(name, func() error { return wait(ctx, conn) })
		cancel()
		l.Restore()
	}

	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	body, err := t.dial().Open(ctx, remote.Request{URL: file})
	t.must(err)
	l.Cut()
	time.AfterFunc(50*time.Millisecond, cancel)
	t.expectEnd("Read", func() error {
		defer body.Close()
		_, err := io.Copy(io.Discard, body)
		return err
	})
}

func (t *trial) expectEnd(name string, wait func() error) {
	t.Helper()
	ended := make(chan error, 1)
	go func() { ended <- wait() }()
	select {
	case err := <-ended:
		if err == nil {
			t.Errorf("%s succeeded over a link that was cut", name)
		}
	case <-t.ctx.Done():
		t.Fatalf("%s outlasted its context", name)
	}
}
