package xrootd

import (
	"context"
	"io"
	"net/url"

	"github.com/sluice/sluice/transfer/remote"
)

const (
	fileMode  = 0o644
	writeSize = 4 << 20
	// writesInFlight is how many writes may await their replies, which keeps a long link full.
	writesInFlight = 16
)

// Put cannot set the file's time, since the protocol has no request for that.
func (c *conn) Put(ctx context.Context, u *url.URL, content *io.SectionReader, _ remote.WriteOptions) error {
	file, err := c.open(ctx, u, openUpdate|openTruncate|openMakePath, fileMode)
	if err != nil {
		return err
	}
	if err := file.write(ctx, content); err != nil {
		// Replies to other writes may still be on their way.
		file.session.close()
		return err
	}
	// A server may report a full disk only now.
	_, err = file.session.call(ctx, fileRequest(codeClose, file.handle, 0))
	return err
}

// write sends every write under one stream number, since all that matters of the replies is that each is a success.
func (f openFile) write(ctx context.Context, content *io.SectionReader) error {
	s := f.session
	defer s.watch(ctx)()
	s.lastStream++
	awaitOne := func() error {
		rep := &reply{ctx: ctx, session: s, stream: s.lastStream, status: statusPartial}
		_, err := io.Copy(io.Discard, rep)
		return err
	}
	unanswered := 0
	for offset := int64(0); offset < content.Size(); offset += writeSize {
		if unanswered == writesInFlight {
			if err := awaitOne(); err != nil {
				return err
			}
			unanswered--
		}
		length := min(writeSize, content.Size()-offset)
		if _, err := s.stream.Write(fileRequest(codeWrite, f.handle, offset).header(s.lastStream, int(length))); err != nil {
			return err
		}
		if _, err := io.CopyN(s.stream, io.NewSectionReader(content, offset, length), length); err != nil {
			return err
		}
		unanswered++
	}
	for range unanswered {
		if err := awaitOne(); err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) Rename(ctx context.Context, from, to *url.URL, options remote.WriteOptions) error {
	destination, err := targetOf(to)
	if err != nil {
		return err
	}
	if err := c.makeRoomFor(ctx, from, to, options.Replace); err != nil {
		return err
	}
	_, err = c.call(ctx, from, func(name string) request {
		r := request{code: codeMove, data: name + " " + destination.String()}
		// The length tells the two names apart when they hold spaces.
		wire.PutUint16(r.parameters[14:], uint16(len(name)))
		return r
	})
	if err != nil || !c.entry.redirector {
		return err
	}
	return c.refresh(ctx, destination)
}

// refresh has the redirector look for a name again, since it remembers for hours that one was free.
func (c *conn) refresh(ctx context.Context, name target) error {
	r := request{code: codeLocate, data: name.String()}
	wire.PutUint16(r.parameters[0:], locateRefresh)
	// The usual answer is a wait while it looks. Asking again would make it start over.
	if _, err := c.entry.call(ctx, r); !remote.IsError(err) {
		return err
	}
	return nil
}

// makeRoomFor refuses a name that is taken, unless it may be replaced. Behind a redirector the old file
// is removed first, because it may be on another server than the new one, which would not replace it.
func (c *conn) makeRoomFor(ctx context.Context, from, to *url.URL, replace bool) error {
	if replace && !c.entry.redirector {
		return nil
	}
	_, err := c.Stat(ctx, to)
	switch {
	case remote.Is(err, remote.Missing):
		return nil
	case err != nil:
		return err
	case !replace:
		return remote.Errorf(remote.Exists, "the file exists")
	}
	if _, err := c.Stat(ctx, from); err != nil {
		return err
	}
	return c.Remove(ctx, to)
}

func (c *conn) Remove(ctx context.Context, u *url.URL) error {
	_, err := c.call(ctx, u, about(request{code: codeRemove}))
	return err
}
