package ftp

import (
	"context"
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

// Open implements remote.Conn.
func (c *conn) Open(ctx context.Context, r remote.Request) (_ *remote.Body, err error) {
	name, err := c.locate(r.URL)
	if err != nil {
		return nil, err
	}
	b := &body{conn: c, unwatch: c.watch(ctx), at: r.Offset}
	defer func() {
		if err != nil {
			b.unwatch()
		}
	}()
	size, modified := c.send("SIZE "+name), c.send("MDTM "+name)
	sum := c.earlyChecksum(name, r, size)

	if r.Length > 0 && c.supports("ERET") {
		b.retrieval, err = c.retrieve(ctx, fmt.Sprintf("ERET P %d %d %s", r.Offset, r.Length, name), 0, modified.command)
	} else {
		b.retrieval, err = c.retrieve(ctx, "RETR "+name, r.Offset, modified.command)
		if err != nil && c.err == nil && c.current.command == restart(r.Offset) && c.current.final.unknownCommand() {
			c.server.noRestart.Store(true)
			b.at, r.Length = 0, 0
			b.retrieval, err = c.retrieve(ctx, "RETR "+name, 0, modified.command)
		}
	}

	answer := &remote.Body{
		ReadCloser: b, Offset: b.at, Size: model.UnknownSize,
		Ranges: !c.server.noRestart.Load(),
	}
	if sum != nil && sum.final.ok() {
		answer.Digest, _ = c.parseChecksum(sum.final) // failing that, the caller asks
	}
	if size.final.ok() {
		answer.Size = parseSize(size.final.text)
	}
	if modified.final.ok() {
		b.modified = modified.final.text
		answer.Version = fmt.Sprintf("%s %d", b.modified, answer.Size)
	}
	if answer.Size >= 0 && b.at > 0 && b.at >= answer.Size {
		if err == nil {
			b.end()
		}
		if c.err != nil {
			return nil, c.err
		}
		return nil, remote.Errorf(remote.OutOfRange, "the file has only %d bytes", answer.Size)
	}
	if remote.Is(err, remote.Missing) && size.final.ok() {
		return nil, remote.Errorf(remote.Unusable, "the file may not be read: %s", c.current.final)
	}
	if err != nil {
		return nil, err
	}
	b.size, b.stop = answer.Size, answer.Size
	if r.Length > 0 && (b.stop < 0 || b.at+r.Length < b.stop) {
		b.stop, b.partial = b.at+r.Length, true
	}
	return answer, nil
}

// A body reads straight from the data connection. In stream mode a cut looks
// like the end of the file, so it goes by the count of bytes and the server's last word.
type body struct {
	*retrieval
	conn     *conn
	unwatch  func()
	modified string // what MDTM said beforehand
	at       model.Bytes
	stop     model.Bytes // where the data should end, or model.UnknownSize
	partial  bool        // the file goes on past stop
	size     model.Bytes // of the whole file, or model.UnknownSize
	result   error       // set once the transfer has ended
}

func (b *body) Read(into []byte) (int, error) {
	if b.result != nil {
		return 0, b.result
	}
	if b.partial {
		into = into[:min(model.Bytes(len(into)), b.stop-b.at)]
	}
	n, err := b.data.Read(into)
	b.at += model.Bytes(n)
	if err == nil && b.at != b.stop {
		return n, nil
	}
	if err == nil && !b.partial && b.overruns() {
		b.end()
		b.result = errLonger
		return 0, b.result
	}
	last := b.end()
	switch after := b.sequel.final; {
	case after.ok() && b.modified != "" && after.text != b.modified:
		// The last bytes are held back, or the caller would take the file for whole.
		n, b.result = 0, errChanged
	case b.at == b.stop, errors.Is(err, io.EOF) && last.ok() && b.at > b.size:
		b.result = io.EOF
	case last.code == 0 || last.ok():
		b.result = fmt.Errorf("the data connection ended at byte %d: %w", b.at, io.ErrUnexpectedEOF)
	default:
		b.result = fmt.Errorf("the server gave up at byte %d (%s): %w", b.at, last, io.ErrUnexpectedEOF)
	}
	return n, b.result
}

func (b *body) Socket() (syscall.Conn, model.Bytes) {
	if plain, ok := b.conn.active.stream.(*net.TCPConn); ok {
		return plain, b.stop - b.at
	}
	return nil, 0
}

func (b *body) Took(n model.Bytes) { b.at += n }

// overruns waits for the end of the data, and says whether more came instead.
func (b *body) overruns() bool {
	_ = b.data.SetDeadline(time.Now().Add(b.conn.grace))
	n, _ := b.data.Read(make([]byte, 1))
	return n > 0
}

func (b *body) Close() error {
	if b.result == nil {
		b.end()
		b.result = io.ErrClosedPipe
	}
	b.unwatch()
	return b.conn.err
}

// Capabilities says that each range takes a new data connection.
func (*conn) Capabilities() remote.Capabilities { return remote.Capabilities{CostlyRanges: true} }
