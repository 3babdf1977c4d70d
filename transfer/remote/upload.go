package remote

import (
	"context"
	"io"
	"net/url"
)

// An Uploader is a Conn that can write files. Temporary names, checking what
// arrived and retrying are its caller's business.
type Uploader interface {
	// Put writes all of content to u, creating the directories above it, and
	// returns once the server has stored it. Unless replace is set, a file that
	// is there already is refused as Exists. A Renamer is always given replace.
	Put(ctx context.Context, u *url.URL, content *io.SectionReader, replace bool) error
}

// A Renamer is an Uploader whose files can be seen half written, so that each
// is put under a temporary name first.
type Renamer interface {
	// Rename moves a file within its directory. Unless replace is set, a file
	// that is there already is refused as Exists: in the same step if the
	// protocol can do that, and otherwise by looking just before.
	Rename(ctx context.Context, from, to *url.URL, replace bool) error
	// Remove deletes a temporary file.
	Remove(ctx context.Context, u *url.URL) error
}

// A Splitter is an Uploader that can take one file in parts, in any order and
// over many connections at once. It is also a Renamer or an ObjectStore.
type Splitter interface {
	// Splits says whether this server can.
	Splits() bool
	// Begin makes u ready for parts, and returns the server's name for the upload, if it has one.
	Begin(ctx context.Context, u *url.URL) (upload string, err error)
	// PutPart may be repeated. It returns what Join must be told of the part.
	PutPart(ctx context.Context, u *url.URL, part Part) (receipt string, err error)
}

// The bounds on parts are those of S3.
const (
	SmallestPart = 5 << 20
	MostParts    = 10_000
)

// A Part is one stretch of a file.
type Part struct {
	Upload  string // as Begin returned it
	Index   int
	Offset  int64
	Content *io.SectionReader
}

// An ObjectStore is an Uploader with no directories, which shows a file only
// once all of it has arrived and matched a digest that was sent along.
type ObjectStore interface {
	// StatObject is Stat for a name that is not meant as a directory's.
	StatObject(ctx context.Context, u *url.URL) (Entry, error)
	// Join makes the file from its parts. Replace is as for Put.
	Join(ctx context.Context, u *url.URL, upload string, receipts []string, replace bool) error
	// Abandon throws the parts away.
	Abandon(ctx context.Context, u *url.URL, upload string) error
}
