package transfer

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/model"
)

// A window is the Sink of a Reader's fetch. It holds the bytes that are just
// ahead of the reader, and forgets each block once that has been read.
type window struct {
	order   ReadOrder
	fetched chan struct{} // closed when the fetch has ended, however it went

	// lead and patient are for the hosts, which cannot take the lock below.
	lead    atomic.Int64 // how far requests have got ahead of the reader, or -1 before its first read
	patient atomic.Bool

	// mu guards the rest. It may be taken under a fetch's lock, and is never held during I/O.
	mu     sync.Mutex
	blocks blockMap
	round  int // counts the times that the fetch has begun
	// These are offsets in the file, in rising order: what has been read, what may be, and what may be written.
	readTo, ready, limit model.Bytes
	requested            model.Bytes // the furthest that a request has been made for
	wasReady             bool
	whole                bool  // the fetch has succeeded
	err                  error // the fetch has failed, or the reader has given up
	// inRead says that the reader is in a call. Yielded says that the fetch has
	// given up its connection, and asks for no other until the reader is back.
	inRead, yielded bool
	changed         chan struct{}
	pace            pace
}

func newWindow(o ReadOrder) *window {
	if o.Window == 0 {
		o.Window = DefaultWindow
	}
	w := &window{order: o, fetched: make(chan struct{})}
	w.blocks = newBlockMap(o.Buffer, o.Window, w.wanted().Len(), o.File.Size-o.Offset)
	w.lead.Store(-1)
	w.patient.Store(!o.FailIfDown)
	return w
}

// wanted is the bytes that were asked for. It may go past the end of the file.
func (w *window) wanted() model.Span {
	if w.order.Length == 0 {
		return model.Span{Start: w.order.Offset, End: endless}
	}
	return model.Span{Start: w.order.Offset, End: w.order.Offset + w.order.Length}
}

func (w *window) isPart() bool { return w.order.Offset > 0 || w.order.Length > 0 }

// Lead implements hostpool.Reader.
func (w *window) Lead() (lead model.Bytes, reading bool) {
	lead = model.Bytes(w.lead.Load())
	return lead, lead >= 0
}

// Patient implements hostpool.Reader.
func (w *window) Patient() bool { return w.patient.Load() }

// begin empties the window for a round that starts at some offset.
func (w *window) begin(at model.Bytes) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.round++
	w.blocks.reset(at)
	w.readTo, w.ready, w.limit, w.requested = at, at, at, at
	w.slideLocked()
}

// slideLocked moves the limit along with the reader.
func (w *window) slideLocked() {
	ahead := min(w.blocks.capacity(), w.pace.wantedLead(w.order.Cover).RoundUp(w.blocks.size))
	w.limit = max(w.limit, w.blocks.start+ahead)
	w.noteLeadLocked()
	w.wakeLocked()
}

func (w *window) noteLeadLocked() {
	if w.pace.started() {
		w.lead.Store(int64(max(0, w.requested-w.readTo)))
	}
}

// A view is where a window stands at one moment.
type view struct {
	// open is the bytes that may be written, and block is the least by which it moves.
	open    model.Span
	block   model.Bytes
	read    model.Bytes
	rate    model.Rate // of the reader, or zero if that is not known
	yielded bool
}

func (w *window) view() view {
	w.mu.Lock()
	defer w.mu.Unlock()
	open := model.Span{Start: w.blocks.start, End: w.limit}
	return view{open: open, block: w.blocks.size, read: w.readTo, rate: w.pace.rate(), yielded: w.yielded}
}

// request notes that bytes up to some offset have been asked for.
func (w *window) request(end model.Bytes) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.requested = max(w.requested, min(end, w.limit))
	w.noteLeadLocked()
}

func (w *window) widen(size model.Bytes) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.blocks.widen(size)
	w.slideLocked()
}

// release lets the reader have the bytes up to some offset, and says whether any of them are new.
// The last block before the end is kept back until the fetch has checked the file,
// since a tool that knows its input's length may never ask for the end.
func (w *window) release(upTo, end model.Bytes) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if end == endless && w.blocks.slots > 1 { // Any block may prove to be the last.
		end = upTo
	}
	upTo = min(upTo, w.blocks.startOf(end-1))
	if upTo <= w.ready {
		return false
	}
	w.ready = upTo
	w.noteReadyLocked()
	return true
}

// releaseAll follows a fetch that has checked all the bytes up to end.
func (w *window) releaseAll(end model.Bytes) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ready = max(w.ready, end)
	w.whole = true
	w.noteReadyLocked()
}

func (w *window) noteReadyLocked() {
	w.wasReady = true
	w.patient.Store(true)
	w.wakeLocked()
}

// end makes every later read fail with err, unless that is nil or something has failed already.
func (w *window) end(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		w.err = err
	}
	w.wakeLocked()
}

func (w *window) failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

// hasBeenRead says that the reader has had something which a new round could not take back.
func (w *window) hasBeenRead() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.pace.total > 0
}

// nextChangeLocked returns a channel that is closed when the window next moves or ends.
func (w *window) nextChangeLocked() <-chan struct{} {
	if w.changed == nil {
		w.changed = make(chan struct{})
	}
	return w.changed
}

func (w *window) wakeLocked() {
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

func (w *window) waitLocked() {
	changed := w.nextChangeLocked()
	w.mu.Unlock()
	<-changed
	w.mu.Lock()
}

func (w *window) awaitReady() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for !w.wasReady {
		if w.err != nil {
			return w.err
		}
		w.waitLocked()
	}
	return nil
}

// roomAt says how many bytes may be written at an offset. If none may, the channel is closed when that could have changed.
func (w *window) roomAt(offset model.Bytes) (model.Bytes, <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if offset >= w.limit {
		return 0, w.nextChangeLocked()
	}
	return w.limit - offset, nil
}

// locate returns where the byte at an offset is in the buffer, and how many follow it there.
func (w *window) locate(offset model.Bytes) (at int64, length int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.blocks.locate(offset)
}

// WriteAt implements Sink. The caller has made sure of the room.
func (w *window) WriteAt(data []byte, offset int64) (int, error) {
	return w.eachBlock(data, offset, w.blocks.buffer.WriteAt)
}

// ReadAt implements Sink, for bytes that have been written and have not been released.
func (w *window) ReadAt(data []byte, offset int64) (int, error) {
	return w.eachBlock(data, offset, w.blocks.buffer.ReadAt)
}

func (w *window) eachBlock(data []byte, offset int64, move func([]byte, int64) (int, error)) (done int, err error) {
	for done < len(data) && err == nil {
		at, length := w.locate(model.Bytes(offset) + model.Bytes(done))
		var n int
		n, err = move(data[done:min(len(data), done+length)], at)
		done += n
	}
	return done, err
}

// Reserve implements Sink. A file of any size can pass through a window.
func (w *window) Reserve(context.Context, model.Bytes, bool) (model.Bytes, error) {
	return endless, nil
}

// Empty implements Sink. The next round does the work, when it calls begin.
func (w *window) Empty() error { return nil }

// A reading is some bytes of the file, as one round had them.
type reading struct {
	model.Span
	round int
}

// read waits for the next bytes, copies some of them to p, and lets the fetch go further.
func (w *window) read(p []byte, f *Fetch) (reading, error) {
	if wasYielded := w.setInRead(true); wasYielded {
		f.update()
	}
	defer w.setInRead(false)
	for {
		got, at, err := w.awaitBytes(len(p), f.order.Client)
		if err != nil {
			return got, err
		}
		if _, err := w.blocks.buffer.ReadAt(p[:got.Len()], at); err != nil {
			w.end(err)
			continue
		}
		valid, moved := w.consume(got)
		if moved {
			f.update()
		}
		if valid {
			return got, nil
		}
	}
}

func (w *window) setInRead(inRead bool) (wasYielded bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	wasYielded = w.yielded
	w.inRead, w.yielded = inRead, false
	return wasYielded
}

// yield keeps the fetch from taking back the connection that it gives up, only to wait for its reader again.
func (w *window) yield() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.yielded = w.wasReady && !w.inRead
}

// awaitBytes returns the next bytes that can be read, up to some number, and where they are in the buffer.
func (w *window) awaitBytes(most int, c *Client) (got reading, at int64, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	starved := func() bool { return w.readTo == w.ready && !w.whole && w.err == nil }
	if w.pace.beginRead(time.Now(), starved()) {
		w.reportLocked(c)
	}
	for starved() {
		w.waitLocked()
	}
	switch {
	case w.err != nil:
		return reading{}, 0, w.err
	case w.readTo == w.ready:
		return reading{round: w.round}, 0, io.EOF
	}
	at, length := w.blocks.locate(w.readTo)
	end := min(w.ready, w.readTo+model.Bytes(min(most, length)))
	return reading{Span: model.Span{Start: w.readTo, End: end}, round: w.round}, at, nil
}

// reportLocked tells the client and the window's owner what the reader needs. It lets go of the lock meanwhile.
func (w *window) reportLocked(c *Client) {
	w.noteLeadLocked()
	demand := w.pace.demand(w.ready-w.readTo, w.whole)
	wanted := w.pace.wantedLead(w.order.Cover)
	tooNarrow := !w.whole && wanted > w.blocks.capacity()
	w.mu.Unlock()
	defer w.mu.Lock()
	c.setReaderDemand(w, demand)
	if tooNarrow && w.order.Widen != nil {
		w.order.Widen(wanted)
	}
}

// consume forgets bytes that have been copied out. They are not valid if a new
// round has begun meanwhile, since it may have written over them.
func (w *window) consume(got reading) (valid, moved bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if got.round != w.round {
		return false, false
	}
	w.pace.endRead(time.Now(), got.Len())
	w.readTo = got.End
	if !w.blocks.dropBefore(got.End) {
		return true, false
	}
	w.slideLocked()
	return true, !w.whole
}
