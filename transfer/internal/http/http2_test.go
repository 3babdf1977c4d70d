package http

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/transfer/remote"
)

// smallFiles returns a client that has seen enough of a server's files to know that they are small.
func smallFiles(t *testing.T, s testbed.Server) (client, remote.Conn) {
	s.Write(t, "small", []byte("data"))
	c := newClient(t, remote.Options{})
	first := c.dial(s.URL)
	for range minSamples {
		c.reads(first, s.URL+"small", "data")
	}
	return c, first
}

func TestStreamsOfSmallFilesShareConnections(t *testing.T) {
	const streams = 24
	l := link.New(link.Shape{})
	t.Cleanup(l.Close)
	s := testbed.NginxHTTP2(t, trustedCA(t)).Over(t, l)
	c, _ := smallFiles(t, s)
	var fetching sync.WaitGroup
	for range streams {
		fetching.Go(func() {
			conn := c.dial(s.URL)
			if c.reads(conn, s.URL+"small", "data"); !remote.CapabilitiesOf(conn).Multiplexed {
				t.Error("a stream does not say that it is multiplexed")
			}
		})
	}
	fetching.Wait()
	if n := l.Counts().Connections; n > streams/2 {
		t.Errorf("%d streams made %d connections", streams, n)
	}
}

func TestALargeFileHasAConnectionOfItsOwn(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	s := testbed.NginxHTTP2(t, trustedCA(t), fmt.Sprintf("access_log %s connections;", log))
	_, conn := smallFiles(t, s)
	s.Write(t, "large", make([]byte, largeContent))
	body, err := conn.Open(t.Context(), remote.Request{URL: parse(t, s.URL+"large"), SizeHint: largeContent})
	must(t, err)
	defer body.Close()
	_, err = io.Copy(io.Discard, body)
	must(t, err)
	var requests []byte
	testbed.Await(t, "the request is logged", func() bool {
		requests, _ = os.ReadFile(log)
		return strings.Contains(string(requests), "/large")
	})
	if strings.Count(string(requests), "HTTP/2") != minSamples || strings.Count(string(requests), "HTTP/1.1") != 1 {
		t.Errorf("the server saw:\n%s", requests)
	}
}

func TestStreamsOutliveTheirSharedConnections(t *testing.T) {
	s := testbed.NginxHTTP2(t, trustedCA(t), "keepalive_requests 7;")
	c, _ := smallFiles(t, s)
	var fetching sync.WaitGroup
	for range 6 {
		fetching.Go(func() {
			conn := c.dial(s.URL)
			for range 10 {
				c.reads(conn, s.URL+"small", "data")
			}
		})
	}
	fetching.Wait()
}

func TestNoStreamJoinsAConnectionThatWasGivenUpOn(t *testing.T) {
	l := link.New(link.Shape{})
	t.Cleanup(l.Close)
	s := testbed.NginxHTTP2(t, trustedCA(t)).Over(t, l)
	c, first := smallFiles(t, s)
	c.dial(s.URL) // It keeps the connection open.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := first.Stat(ctx, parse(t, s.URL+"small")); err == nil {
		t.Fatal("a cancelled request succeeded")
	}
	group := first.(*conn).group
	if len(group.conns) > 1 || first.(*conn).shared != nil {
		t.Errorf("%d connections take new streams", len(group.conns))
	}
	c.reads(c.dial(s.URL), s.URL+"small", "data")
	if n := l.Counts().Connections; n < 2 {
		t.Errorf("there has been only %d connection", n)
	}
}
