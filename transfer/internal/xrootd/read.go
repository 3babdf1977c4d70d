package xrootd

import (
	"context"
	"errors"
	"io"
	"net/url"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	// maxRead is the most that one request asks for. Its length is a signed 32-bit number.
	maxRead = 1 << 30
	// descriptionOffset is where the description begins in the reply to an open, after the handle and two unused words.
	descriptionOffset = 12
)

// An openFile is a file that is open in a session with the server that holds it.
type openFile struct {
	session *session
	handle  handle
	description
}

func (c *conn) open(ctx context.Context, u *url.URL, options, mode uint16) (openFile, error) {
	rep, err := c.start(ctx, u, about(openRequest(options|openReturnStat, mode)))
	if err != nil {
		return openFile{}, err
	}
	answer, err := rep.readAll()
	if err != nil {
		return openFile{}, err
	}
	if len(answer) <= descriptionOffset {
		return openFile{}, errors.New("the server opened the file, and did not describe it")
	}
	file := openFile{session: rep.session, handle: handle(answer)}
	if file.description, err = parseDescription(trimText(answer[descriptionOffset:])); err != nil {
		file.release()
	}
	return file, err
}

// release closes a file that was only read. The reply does not matter, so no round trip is spent on it.
func (f openFile) release() {
	if f.session.closed {
		return
	}
	if _, err := f.session.send(fileRequest(codeClose, f.handle, 0)); err != nil {
		f.session.close()
	}
}

func (c *conn) Open(ctx context.Context, r remote.Request) (*remote.Body, error) {
	file, err := c.open(ctx, r.URL, openRead, 0)
	if remote.Is(err, remote.NotReady) && !c.tape.found.Load() {
		c.noteStaging(ctx, r.URL)
	}
	if err != nil {
		return nil, err
	}
	if int64(r.Offset) > file.size {
		file.release()
		return nil, remote.Errorf(remote.OutOfRange, "the file has only %d bytes", file.size)
	}
	b := &body{ctx: ctx, file: file, offset: int64(r.Offset), end: file.size}
	if r.Length > 0 {
		b.end = min(b.end, int64(r.Offset+r.Length))
	}
	return &remote.Body{
		ReadCloser: b, Offset: r.Offset, Size: model.Bytes(file.size), Ranges: true,
		Version: file.version(), ModTime: file.modTime(),
	}, nil
}

// A body reads a span of an open file.
type body struct {
	ctx         context.Context
	file        openFile
	offset, end int64

	// reply is that of the read request that is under way, which was for the bytes up to replyEnd.
	reply    *reply
	replyEnd int64
}

func (b *body) Read(p []byte) (int, error) {
	if b.offset == b.end {
		return 0, io.EOF
	}
	if b.reply == nil {
		if err := b.ask(); err != nil {
			return 0, err
		}
	}
	n, err := b.reply.Read(p[:min(int64(len(p)), b.replyEnd-b.offset)])
	b.offset += int64(n)
	if b.offset == b.replyEnd {
		// The reply may still end with a frame that has no data.
		_, _ = b.reply.Read(nil)
		b.reply.Close()
		b.reply = nil
		return n, nil
	}
	if errors.Is(err, io.EOF) {
		// The file has shrunk since it was opened.
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

func (b *body) ask() (err error) {
	length := min(maxRead, b.end-b.offset)
	r := fileRequest(codeRead, b.file.handle, b.offset)
	wire.PutUint32(r.parameters[12:], uint32(length))
	b.replyEnd = b.offset + length
	b.reply, err = b.file.session.start(b.ctx, r)
	return err
}

func (b *body) Close() error {
	if b.reply != nil {
		b.reply.Close()
		b.reply = nil
	}
	b.file.release()
	return nil
}
