// Package remote is the contract between the transfer engine and its
// protocols. A protocol moves bytes and classifies errors; retries, timeouts,
// pacing and the number of connections belong to the engine.
package remote

import (
	"context"
	"io"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/sluice/sluice/model"
)

// A Dialer opens connections. It is safe for concurrent use.
type Dialer interface {
	// Dial connects and logs in to the server that u names, with the
	// credentials in u if it has any. The connection outlives ctx. Many dials
	// may run at once, so whatever sends a password goes through Login.
	Dial(ctx context.Context, u *url.URL) (Conn, error)
}

// A Conn is one stream to one server. It serves one call at a time, and an
// Open lasts until its body is closed. Every wait, reading or closing a body
// included, ends promptly once the call's context is done.
//
// After an *Error the Conn is still good. After any other error, the caller closes it.
type Conn interface {
	// Stat describes a file or directory, following links.
	Stat(ctx context.Context, u *url.URL) (Entry, error)
	// List calls each for every child of a directory, as they arrive, and
	// stops at its first error. Links appear as what they point to.
	List(ctx context.Context, dir *url.URL, each func(Entry) error) error
	// Open starts to read a file.
	Open(ctx context.Context, r Request) (*Body, error)
	Close() error
}

// An Entry is a file or a directory.
type Entry struct {
	Name    string // one element of a path, decoded
	Dir     bool
	Size    model.Bytes // exact, or model.UnknownSize
	ModTime time.Time   // as precise as the server tells; zero if it does not
	// Tag changes with the content, where a listing has such a thing.
	Tag string
	// Filename is what the server says that the file should be saved as, in
	// Content-Disposition. Only Stat sets it. It is one element of a path, or empty.
	Filename string
	// URL is where a listed child is, if that is not under its Name in the
	// directory that was listed. It is on the same server as that directory.
	URL model.URL
}

// IsName says whether a name from a server is one element of a path, and so leads nowhere else.
func IsName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/\x00")
}

// A Request asks for part or all of a file.
type Request struct {
	URL    *url.URL
	Offset model.Bytes
	// Length is the most that is wanted, or zero for everything to the end.
	Length model.Bytes
	// SizeHint is how large the whole file is thought to be, or zero if nobody has said.
	SizeHint model.Bytes
	// Name is what the job knows the file as, if that is not the URL's last
	// element. It says whether a web page could be the file that is wanted.
	Name string
}

// A Body is the server's answer to a Request, which may not be the part that
// was asked for. Closing it early is allowed. An error from Close means only
// that the Conn is spent: the caller judges the data by its length.
type Body struct {
	// Read gives the stored bytes from Offset on. It gives io.EOF only at an
	// end that the server meant, and io.ErrUnexpectedEOF at any other.
	io.ReadCloser
	Offset model.Bytes
	// Size is that of the whole file, or model.UnknownSize.
	Size model.Bytes
	// Version is equal in two bodies only if they are from the same content.
	// It is empty if the server gives no means of telling.
	Version string
	// ModTime is when that content was written, or zero if the server does not say.
	ModTime time.Time
	// Ranges says that the server can start at an offset.
	Ranges bool
	// Digest is the server's own digest of the whole file, if it sent one.
	Digest model.Digest
}

// A Splicer is a body's reader whose bytes may lie on a socket just as they are
// to be stored, so that the kernel can move them. Whatever wraps the reader hides it.
type Splicer interface {
	// Socket says how many of the next bytes are the body's, and may be taken
	// from the socket. The last is left for Read, which judges how the body ends.
	Socket() (socket syscall.Conn, left model.Bytes)
	// Took says that some have been.
	Took(n model.Bytes)
}

// Capabilities are what the engine must know of a Conn to use it well. The zero value suits most protocols.
type Capabilities struct {
	// CostlyRanges says that a range takes a new connection, or wastes data past its end.
	CostlyRanges bool
	// Multiplexed says that Conns share a network connection, so that one more costs the server little.
	Multiplexed bool
}

// A Describer is a Conn whose Capabilities are not the zero ones.
type Describer interface{ Capabilities() Capabilities }

// CapabilitiesOf returns the Capabilities of any Conn.
func CapabilitiesOf(conn Conn) Capabilities {
	if d, ok := conn.(Describer); ok {
		return d.Capabilities()
	}
	return Capabilities{}
}

// A Checksummer is a Conn whose data travels unprotected, so that each file
// must be checked against the digest that the server computes on request.
type Checksummer interface {
	// Algorithm is what Checksum uses, or empty if this server cannot be asked.
	Algorithm() model.Algorithm
	Checksum(ctx context.Context, u *url.URL) (model.Digest, error)
}
