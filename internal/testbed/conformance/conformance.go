// Package conformance is the one suite that every protocol passes, against a real server.
package conformance

import (
	"context"
	"io"
	"math/rand/v2"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// A Door is a way to the directory that the suite fills.
type Door struct {
	Dialer remote.Dialer
	Root   string // the directory's URL
}

// A Subject is a protocol and a server. Checks that need a field that is not set are left out.
type Subject struct {
	Door
	// Dir is where the server keeps Root on disk.
	Dir string
	// Store takes the place of Dir for a server with no such place. The name has slashes.
	Store func(t *testing.T, name string, content []byte)
	// Refused has credentials that the server refuses.
	Refused Door
	// Over puts a link between client and server.
	Over func(t *testing.T, l *link.Link) Door
	// Writable says that Root takes uploads.
	Writable bool
	// Splits says that it takes them in parts too.
	Splits bool
	// KeepsTimes says that an upload can set a file's modification time.
	KeepsTimes bool
	// HidesDotFiles and HidesLinks say what the server leaves out of its listings.
	HidesDotFiles, HidesLinks bool
	// Unnameable are those of OddNames that the server would mangle, and so must be refused.
	Unnameable []string
	// Unwritable are others that it can serve, but will not store under that very name.
	Unwritable []string
}

// Run checks s against the contract in package remote. Each check has a directory and a connection of its own.
func Run(t *testing.T, s Subject) {
	for _, check := range []struct {
		name    string
		run     func(*trial)
		applies bool
	}{
		{"whole_files", wholeFiles, true},
		{"ranges", ranges, true},
		{"early_close", earlyClose, true},
		{"past_the_end", pastTheEnd, true},
		{"changed_file", changedFile, true},
		{"missing", missing, true},
		{"checksum", checksum, true},
		{"stat", stat, true},
		{"listing", listing, true},
		{"long_listing", longListing, true},
		{"links", links, s.Dir != "" && !s.HidesLinks},
		{"odd_names", oddNames, true},
		{"line_breaks", lineBreaks, true},
		{"refused_credentials", refusedCredentials, s.Refused.Dialer != nil},
		{"resume", resume, s.Over != nil},
		{"stall", stall, s.Over != nil},
		{"upload", upload, s.Writable},
		{"replace", replace, s.Writable},
		{"times", times, s.KeepsTimes},
		{"parts", parts, s.Splits},
	} {
		if check.applies {
			t.Run(check.name, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute) // only catches hangs
				defer cancel()
				check.run(&trial{T: t, Subject: s, ctx: ctx, folder: check.name, random: rand.New(rand.NewPCG(1, 2))})
			})
		}
	}
}

// A trial is one check of one subject.
type trial struct {
	*testing.T
	Subject
	ctx    context.Context
	folder string
	random *rand.Rand
	stored int
}

func (t *trial) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// url locates a name in the trial's directory. That of a directory ends in a slash.
func (t *trial) url(name string) *url.URL {
	t.Helper()
	u, err := url.Parse(t.Root)
	t.must(err)
	u.Path, u.RawPath = path.Join("/", u.Path, t.folder)+"/"+name, ""
	return u
}

func (t *trial) onDisk(name string) string { return filepath.Join(t.Dir, t.folder, name) }

func (t *trial) noise(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(t.random.Uint32()), byte(t.random.Uint32())}).Read(content)
	return content
}

// store gives the server a file of noise, which is newer than any stored before.
func (t *trial) store(name string, size int) []byte {
	t.Helper()
	content := t.noise(size)
	if t.Dir == "" {
		t.Store(t.T, t.folder+"/"+name, content)
		return content
	}
	t.must(os.MkdirAll(filepath.Dir(t.onDisk(name)), 0o755))
	t.must(os.WriteFile(t.onDisk(name), content, 0o644))
	t.stored++
	t.must(os.Chtimes(t.onDisk(name), time.Time{}, time.Now().Add(time.Duration(t.stored)*time.Minute-48*time.Hour)))
	return content
}

func (t *trial) dial() remote.Conn {
	t.Helper()
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel() // a connection outlives this
	conn, err := t.Dialer.Dial(ctx, t.url(""))
	t.must(err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// overLink moves the trial to the far end of a link.
func (t *trial) overLink(shape link.Shape) *link.Link {
	l := link.New(shape)
	t.Cleanup(l.Close)
	t.Door = t.Over(t.T, l)
	return l
}

// read takes at most length bytes, or all if that is zero, and leaves conn fit for more.
func (t *trial) read(conn remote.Conn, name string, offset, length int) (*remote.Body, []byte) {
	t.Helper()
	body, err := conn.Open(t.ctx, remote.Request{URL: t.url(name), Offset: model.Bytes(offset), Length: model.Bytes(length)})
	if err != nil {
		t.Fatalf("open %q at %d: %v", name, offset, err)
	}
	var wanted io.Reader = body
	if length > 0 {
		wanted = io.LimitReader(body, int64(length))
	}
	data, err := io.ReadAll(wanted)
	if err != nil {
		t.Fatalf("read %q from %d: %v", name, offset, err)
	}
	t.must(body.Close())
	return body, data
}

// expect checks that a whole file holds want.
func (t *trial) expect(conn remote.Conn, name string, want []byte) *remote.Body {
	t.Helper()
	body, got := t.read(conn, name, 0, 0)
	if string(got) != string(want) {
		t.Errorf("%q gave %d bytes that are not the %d stored", name, len(got), len(want))
	}
	return body
}

// refuses checks that err is a Refusal with that verdict.
func (t *trial) refuses(what string, err error, want remote.Kind) {
	t.Helper()
	if !remote.Is(err, want) {
		t.Errorf("%s gave %#v (%v), want a refusal with verdict %d", what, err, err, want)
	}
}

// open returns only the error of an Open.
func (t *trial) open(conn remote.Conn, name string, offset int) error {
	body, err := conn.Open(t.ctx, remote.Request{URL: t.url(name), Offset: model.Bytes(offset)})
	if err == nil {
		_ = body.Close()
	}
	return err
}
