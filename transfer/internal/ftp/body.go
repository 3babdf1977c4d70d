package ftp

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

var (
	errChanged = errors.New("the file changed on the server while it was being read")
	errLonger  = errors.New("the server sent more bytes than it said that the file has")
)

// A body reads a file from a data connection. In stream mode a cut looks like the
// end of the file, so it goes by the count of bytes and the server's last word.
type body struct {
	link    *link
	unwatch func()
	data    interface {
		io.Reader
		SetDeadline(time.Time) error
	}
	// finish ends the transfer. It returns the last reply, and what MDTM says now, if anything.
	finish func() (last reply, modified string)

	size     model.Bytes // of the whole file, or model.UnknownSize
	modified string      // what MDTM said beforehand
	position model.Bytes
	end      model.Bytes // where the data should end, or model.UnknownSize
	partial  bool        // The file goes on past end.
	result   error       // set once the transfer has finished
}

// open returns the answer to r, given how the attempt to start its transfer went.
func (b *body) open(r remote.Request, startErr error) (*remote.Body, error) {
	if err := b.checkStart(r, startErr); err != nil {
		b.unwatch()
		return nil, err
	}
	b.end = b.size
	if r.Length > 0 && b.position == r.Offset && (b.size < 0 || r.Offset+r.Length < b.size) {
		b.end = r.Offset + r.Length
		b.partial = true
	}
	answer := &remote.Body{ReadCloser: b, Offset: b.position, Size: b.size, Ranges: !b.link.server.noRestart.Load()}
	if b.modified != "" {
		answer.Version = fmt.Sprintf("%s %d", b.modified, b.size)
		answer.ModTime = parseTime(b.modified)
	}
	return answer, nil
}

func (b *body) checkStart(r remote.Request, err error) error {
	if b.size >= 0 && r.Offset > 0 && r.Offset >= b.size {
		if err == nil {
			b.finish()
		}
		return cmp.Or(b.link.err, remote.Errorf(remote.OutOfRange, "the file has only %d bytes", b.size))
	}
	if refusal, ok := errors.AsType[replyError](err); ok && remote.Is(err, remote.Missing) && b.size >= 0 {
		return remote.Errorf(remote.Unusable, "the file may not be read: %w", refusal)
	}
	return err
}

func (b *body) Read(into []byte) (int, error) {
	if b.result != nil {
		return 0, b.result
	}
	if b.partial {
		into = into[:min(model.Bytes(len(into)), b.end-b.position)]
	}
	n, err := b.data.Read(into)
	b.position += model.Bytes(n)
	if err == nil && b.position != b.end {
		return n, nil
	}
	tooLong := err == nil && !b.partial && b.hasMore()
	last, modified := b.finish()
	switch {
	case tooLong:
		// Here and below, the last bytes are held back, or the caller would take the file for whole.
		n, b.result = 0, errLonger
	case modified != "" && b.modified != "" && modified != b.modified:
		n, b.result = 0, errChanged
	case b.position == b.end, errors.Is(err, io.EOF) && last.ok() && b.position > b.size:
		b.result = io.EOF
	case last.code == 0 || last.ok():
		b.result = fmt.Errorf("the data connection ended at byte %d: %w", b.position, io.ErrUnexpectedEOF)
	default:
		b.result = fmt.Errorf("the server gave up at byte %d (%s): %w", b.position, last, io.ErrUnexpectedEOF)
	}
	return n, b.result
}

// hasMore waits for the end of the data, and says whether more came instead.
func (b *body) hasMore() bool {
	_ = b.data.SetDeadline(time.Now().Add(b.link.grace))
	n, _ := b.data.Read(make([]byte, 1))
	return n > 0
}

// Socket implements remote.Splicer.
func (b *body) Socket() (syscall.Conn, model.Bytes) {
	if plain, ok := b.data.(*net.TCPConn); ok {
		return plain, b.end - b.position
	}
	return nil, 0
}

// Took implements remote.Splicer.
func (b *body) Took(n model.Bytes) { b.position += n }

func (b *body) Close() error {
	if b.result == nil {
		b.finish()
		b.result = io.ErrClosedPipe
	}
	b.unwatch()
	return b.link.err
}
