package local_test

import (
	"io"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed/conformance"
	"github.com/sluice/sluice/transfer/internal/local"
	"github.com/sluice/sluice/transfer/remote"
)

func TestConformance(t *testing.T) {
	dir := t.TempDir()
	conformance.Run(t, conformance.Subject{Door: conformance.Door{Dialer: local.New(nil), Root: "file://" + dir}, Dir: dir, Writable: true, KeepsTimes: true})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// setUp returns a connection, and a way to locate names in a new directory.
func setUp(t *testing.T) (remote.Conn, func(string) *url.URL) {
	dir := t.TempDir()
	at := func(name string) *url.URL { return &url.URL{Scheme: "file", Path: filepath.Join(dir, name)} }
	conn, err := local.New(nil).Dial(t.Context(), at(""))
	must(t, err)
	return conn, at
}

func TestAFileRewrittenInPlaceIsNeverWhole(t *testing.T) {
	conn, at := setUp(t)
	must(t, os.WriteFile(at("file").Path, []byte("old old"), 0o644))
	body, err := conn.Open(t.Context(), remote.Request{URL: at("file")})
	must(t, err)
	defer body.Close()
	_, err = body.Read(make([]byte, 3))
	must(t, err)
	must(t, os.WriteFile(at("file").Path, []byte("new new"), 0o644))
	must(t, os.Chtimes(at("file").Path, time.Time{}, time.Now().Add(time.Hour)))
	if rest, err := io.ReadAll(body); err == nil || len(rest) == 4 {
		t.Errorf("the rest came as %q, %v", rest, err)
	}
}

func TestAPipeIsRefusedAndNotListed(t *testing.T) {
	conn, at := setUp(t)
	must(t, syscall.Mkfifo(at("pipe").Path, 0o644))
	if _, err := conn.Open(t.Context(), remote.Request{URL: at("pipe")}); !remote.Is(err, remote.Unusable) {
		t.Errorf("Open gave %v", err)
	}
	must(t, conn.List(t.Context(), at(""), func(entry remote.Entry) error {
		t.Errorf("listed %+v", entry)
		return nil
	}))
}
