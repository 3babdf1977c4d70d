package transfer

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/sluice/sluice/model"
)

// DefaultWindow is how far a Reader fetches ahead, unless it is told otherwise.
const DefaultWindow = 16 << 20

// ErrChanged ends a Reader whose file is no longer the one that it has been reading.
var ErrChanged = errors.New("the file changed on the server while it was being read")

// A ReadOrder asks for a file, or a part of one, in order. Only File is required.
type ReadOrder struct {
	File model.File
	// Offset and Length choose a part of the file. A Length of zero means up to
	// its end. A digest is of the whole file, so no part is checked against one.
	Offset, Length model.Bytes
	// Version, unless it is zero, is from an earlier Reader. Any other content is ErrChanged.
	Version Version
	// SelfChecked says that the caller has checksums for what it reads, as in a zip archive.
	// Only the file's size then ties one range to another, so ranges are used on any server that has them.
	SelfChecked bool
	Rank        uint64    // as in an Order
	Tape        TapeCheck // likewise

	// Window is the most that is held ahead of the caller. Zero means DefaultWindow.
	Window model.Bytes
	// Buffer holds those bytes, and is never written past Window. If it is nil, they are held in memory.
	Buffer Buffer
	// Cover is how long an outage the caller should be able to read through.
	Cover time.Duration
	// Widen, unless it is nil, is told now and then that Cover calls for a window of some size.
	// It must not block. The answer, if there is room, is a call to SetWindow.
	Widen func(model.Bytes)
	// FailIfDown ends the Reader with ErrHostDown if its hosts are down before
	// it is Ready. Otherwise, and always after that, it waits for them.
	FailIfDown bool
}

// A Buffer stores a Reader's window. Reads and writes are concurrent. It may be a FileSink too.
type Buffer interface {
	io.ReaderAt
	io.WriterAt
}

// A Version tells one content of a file from another, as far as its server allows. It may be stored as JSON.
type Version struct {
	Size   model.Bytes `json:"size"` // or model.UnknownSize
	Mirror int         `json:"mirror,omitempty"`
	Tag    string      `json:"tag,omitempty"`
	// Ranges says that the server can start at an offset. Otherwise a Reader skips to its own.
	Ranges bool `json:"ranges,omitempty"`
}

// A Reader gives a file's bytes in order, while a fetch brings those ahead of
// it over as many streams as pay. It gives io.EOF only once the fetch has
// checked the size, the version and any digest.
//
// Read and WriteTo are for one goroutine. The other methods may be called from any.
type Reader struct {
	fetch  *Fetch
	window *window
	detach func() bool

	// given is what the caller has had. If the fetch has to begin again, the same
	// bytes are read once more, and repeated must come to the same sum.
	given, repeated Part
	round           int
}

// Open begins to fetch a file for reading in order. The caller closes the Reader, whatever becomes of ctx.
func (c *Client) Open(ctx context.Context, o ReadOrder) *Reader {
	w := newWindow(o)
	order := Order{Client: c, File: o.File, Rank: o.Rank, Tape: o.Tape, Sink: w, Allowed: endless, window: w}
	order.Done = func(_ model.Bytes, err error) {
		w.end(err)
		close(w.fetched)
	}
	if w.isPart() {
		order.File.Digest = ""
	}
	if o.Version != (Version{}) {
		order.File.Size = o.Version.Size
		order.File.Declared = false
		order.File.Listed = false
	}
	c.demand.add(w)
	f := c.pool.Start(order)[0]
	r := &Reader{fetch: f, window: w, given: emptyPart(o.Offset), repeated: emptyPart(o.Offset)}
	r.detach = context.AfterFunc(ctx, func() { r.stop(context.Cause(ctx)) })
	return r
}

func (r *Reader) stop(cause error) {
	r.window.end(cause)
	r.fetch.Cancel()
}

// Ready waits until there is something to read, or the file has proved to be empty.
func (r *Reader) Ready() error { return r.window.awaitReady() }

// Version waits as Ready does, and says which content is being read.
func (r *Reader) Version() (Version, error) {
	if err := r.Ready(); err != nil {
		return Version{}, err
	}
	f := r.fetch
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.released, nil
}

// Whole says whether all the bytes have been fetched and checked, and if so where they end.
func (r *Reader) Whole() (end model.Bytes, whole bool) {
	w := r.window
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.ready, w.whole
}

// Fetch returns the fetch that fills the window.
func (r *Reader) Fetch() *Fetch { return r.fetch }

// Err returns the reason why the rest of the file cannot be had, if one is known yet.
func (r *Reader) Err() error { return r.window.failure() }

// SetWindow lets the Reader hold more. It never makes the window smaller.
func (r *Reader) SetWindow(size model.Bytes) {
	r.window.widen(size)
	r.fetch.update()
}

// Read implements io.Reader.
func (r *Reader) Read(p []byte) (int, error) {
	for len(p) > 0 {
		got, err := r.window.read(p, r.fetch)
		if got.round != r.round { // This is so even if the new round has ended with no bytes at all.
			r.round = got.round
			r.repeated = emptyPart(r.window.order.Offset)
		}
		if errors.Is(err, io.EOF) && r.repeated.End < r.given.End {
			err = r.changed()
		}
		if err != nil {
			return 0, err
		}
		fresh, err := r.dropRepeated(p[:got.Len()], got)
		if err != nil {
			return 0, err
		}
		if len(fresh) > 0 {
			_, _ = r.given.Write(fresh) // It only sums them.
			r.repeated = r.given
			return copy(p, fresh), nil
		}
	}
	return 0, nil
}

// dropRepeated returns the part of some data that the caller wants, and has not had.
func (r *Reader) dropRepeated(data []byte, got reading) ([]byte, error) {
	offset := r.window.order.Offset
	data = data[min(got.Len(), max(0, offset-got.Start)):]
	again := min(model.Bytes(len(data)), r.given.End-r.repeated.End)
	_, _ = r.repeated.Write(data[:again])
	if r.repeated.End == r.given.End && r.repeated != r.given {
		return nil, r.changed()
	}
	return data[again:], nil
}

func (r *Reader) changed() error {
	r.stop(changedError(r.window.order.File.URLs[0]))
	return r.window.failure()
}

// WriteTo implements io.WriterTo, with fewer and larger writes than io.Copy would make.
func (r *Reader) WriteTo(to io.Writer) (int64, error) {
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	// The wrappers hide this method and any ReadFrom, either of which would be used in place of the buffer.
	return io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{r}, buffer[:])
}

// Close stops fetching, and returns once nothing more will be written to the Buffer.
func (r *Reader) Close() error {
	r.detach()
	r.stop(io.ErrClosedPipe)
	<-r.window.fetched
	r.fetch.order.Client.removeReader(r.window)
	return nil
}
