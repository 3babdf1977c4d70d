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
	// that is there already is refused as Exists, if the protocol can do that in
	// the same step; the caller has looked just before.
	Rename(ctx context.Context, from, to *url.URL, replace bool) error
	// Remove deletes a temporary file.
	Remove(ctx context.Context, u *url.URL) error
}
