package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/internal/hostpool"
	"github.com/sluice/sluice/transfer/remote"
)

// Read streams a file that is not to be staged, such as a list. The caller closes it.
//
// Unlike Open, it asks for no range and holds no bytes back. A list may be a named
// pipe or the answer to a query, which can be read only once and may arrive slowly.
func (c *Client) Read(ctx context.Context, location model.URL) (io.ReadCloser, error) {
	r, err := c.request(location)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	reader, writer := io.Pipe()
	s := &stream{pool: c.pool, url: r.URL, to: writer}
	go func() {
		// A write to the pipe waits for the reader, whatever becomes of the lease.
		stop := context.AfterFunc(c.pool.ctx, func() { writer.CloseWithError(context.Canceled) })
		defer stop()
		writer.CloseWithError(c.pool.hosts.Do(ctx, r, s.copy))
	}()
	return streamReader{reader, cancel}, nil
}

type streamReader struct {
	*io.PipeReader
	cancel context.CancelFunc
}

func (r streamReader) Close() error {
	r.cancel()
	return r.PipeReader.Close()
}

// A stream passes a file to a writer, and after a failure carries on from where it was.
type stream struct {
	pool    *Pool
	url     *url.URL
	to      io.Writer
	sent    model.Bytes
	version string
}

func (s *stream) copy(lease *hostpool.Lease) error {
	body, err := lease.Conn.Open(lease.Context(), remote.Request{URL: s.url, Offset: s.sent})
	if err != nil {
		return err
	}
	defer body.Close()
	if err := s.accept(body); err != nil {
		return hostpool.Local(err)
	}
	resumable := body.Version != "" && body.Offset == s.sent
	lease.Downloading(hostpool.Download{Bytes: model.UnknownSize, Resumable: resumable})

	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	at := body.Offset
	for {
		most, _ := lease.MaxRead(bufferSize)
		n, readErr := body.Read(buffer[:most])
		at += model.Bytes(n)
		if at > s.sent { // The server may have begun before what is wanted.
			if err := s.pass(lease, buffer[n-int(at-s.sent):n]); err != nil {
				return err
			}
		}
		if err := lease.Received(n); err != nil {
			return err
		}
		switch {
		case errors.Is(readErr, io.EOF) && at < body.Size:
			return io.ErrUnexpectedEOF
		case errors.Is(readErr, io.EOF):
			return nil
		case readErr != nil:
			return readErr
		}
	}
}

// accept checks that an answer carries on from the bytes that have been passed on.
func (s *stream) accept(body *remote.Body) error {
	location := model.URL(s.url.String())
	if s.sent > 0 && (s.version == "" || body.Version != s.version) {
		return fmt.Errorf("%s was cut off, and may have changed since: try again", location)
	}
	if body.Offset > s.sent {
		return fmt.Errorf("%s was asked for from byte %d, and the server began at %d: try again",
			location, s.sent, body.Offset)
	}
	s.version = body.Version
	return nil
}

func (s *stream) pass(lease *hostpool.Lease, data []byte) error {
	err := lease.Pause(func() error {
		_, err := s.to.Write(data)
		return err
	})
	s.sent += model.Bytes(len(data))
	lease.Progressed()
	return hostpool.Local(err)
}
