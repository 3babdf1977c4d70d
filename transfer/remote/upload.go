package remote

import (
	"context"
	"io"
	"net/url"
	"time"
)

// WriteOptions are given to each step that writes or names a file.
type WriteOptions struct {
	// Replace allows the step to replace a file. Without it, a file that is there already is refused as Exists.
	Replace bool
	// ModTime, unless it is zero, becomes the file's modification time. Each
	// protocol sets it at the step where it can. A server that cannot keep it is no error.
	ModTime time.Time
}

// An Uploader is a Conn that can write files. Temporary names, checking what
// arrived and retrying are its caller's business.
type Uploader interface {
	// Put writes all of content to u, creating the directories above it, and
	// returns once the server has stored it. A Renamer is always given Replace.
	Put(ctx context.Context, u *url.URL, content *io.SectionReader, options WriteOptions) error
}

// A Renamer is an Uploader whose files can be seen half written, so that each
// is put under a temporary name first.
type Renamer interface {
	// Rename moves a file within its directory. If the protocol cannot refuse
	// to replace a file in the same step, Rename looks just before.
	Rename(ctx context.Context, from, to *url.URL, options WriteOptions) error
	// Remove deletes a temporary file.
	Remove(ctx context.Context, u *url.URL) error
}

// A Splitter is an Uploader that can take one file in parts, in any order and
// over many connections at once. It is also a Renamer or an ObjectStore.
type Splitter interface {
	// Splits says whether this server can take parts.
	Splits() bool
	// Begin makes u ready for parts, and returns the server's name for the upload, if it has one.
	// Whether a file may be replaced is decided later, by Rename or Join.
	Begin(ctx context.Context, u *url.URL, options WriteOptions) (upload string, err error)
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
	// Join makes the file from its parts.
	Join(ctx context.Context, u *url.URL, upload string, receipts []string, options WriteOptions) error
	// Abandon throws the parts away.
	Abandon(ctx context.Context, u *url.URL, upload string) error
}

// Metered is the source of an upload's content, if every byte that is read from it counts as sent.
type Metered interface {
	io.ReaderAt
	// Unmetered reads the same bytes, and counts none.
	Unmetered() io.ReaderAt
}

// Unmetered returns an upload's content from its start, for a reading that sends nothing, such as to take its digest.
func Unmetered(content *io.SectionReader) *io.SectionReader {
	source, offset, size := content.Outer()
	if metered, ok := source.(Metered); ok {
		source = metered.Unmetered()
	}
	return io.NewSectionReader(source, offset, size)
}
