package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/archive"
	"github.com/sluice/sluice/model"
)

// errUnwanted stops the unpacking of a member whose fetches have all ended.
var errUnwanted = errors.New("the member is no longer wanted")

// A memberFetch is an order for a member of an archive. Its sink is written in order, from the start.
// It can end at any time, whatever the goroutine that unpacks the member is waiting for.
type memberFetch struct {
	*Fetch
	// damaged says that its bytes have been wrong once.
	damaged bool

	// writing is held during a write, so that nothing is written once Done has been called.
	writing sync.Mutex
	ended   bool
	// onEnd, if it is set, tells the reader that the fetch waits for.
	onEnd func()
}

// newMemberFetch returns a fetch that has no round and no mirrors, and that startMembers must be given.
func (p *Pool) newMemberFetch(o Order) *memberFetch {
	f := &memberFetch{Fetch: &Fetch{order: o, pool: p, began: time.Now()}}
	f.ctx, f.cancel = context.WithCancel(p.ctx)
	p.fetches.Add(1)
	f.writing.Lock()
	defer f.writing.Unlock()
	f.unwatch = context.AfterFunc(f.ctx, func() { f.end(context.Canceled) })
	return f
}

// startMembers serves fetches from the passes that hold their members, or else has the archives read.
func startMembers(fetches []*memberFetch) {
	var notHeld map[*Client][]*memberFetch
	for _, f := range fetches {
		client := f.order.Client
		if client.spool.take(f) {
			continue
		}
		if notHeld == nil {
			notHeld = map[*Client][]*memberFetch{}
		}
		notHeld[client] = append(notHeld[client], f)
	}
	for client, fetches := range notHeld {
		client.extractor.start(fetches...)
	}
}

func (f *memberFetch) member() *model.Member { return f.order.File.Member }

func (f *memberFetch) hasEnded() bool { return f.ctx.Err() != nil }

// end calls Done, unless that has been called.
func (f *memberFetch) end(err error) {
	f.writing.Lock()
	ended, onEnd := f.ended, f.onEnd
	f.ended = true
	f.writing.Unlock()
	if ended {
		return
	}
	defer f.pool.fetches.Done()
	f.unwatch()
	f.cancel()
	if onEnd != nil {
		onEnd()
	}
	if err == nil {
		f.order.Client.flow.noteLead(time.Since(f.began))
	} else if !errors.Is(err, ErrHostDown) && !errors.Is(err, context.Canceled) {
		err = fmt.Errorf("fetch %s: %w", f.order.File.URLs[0], err)
	}
	f.order.Done(f.order.File.Size, err)
}

// notifyEnd has onEnd called once the fetch has ended, in place of any function given earlier.
func (f *memberFetch) notifyEnd(onEnd func()) {
	f.writing.Lock()
	ended := f.ended
	f.onEnd = onEnd
	f.writing.Unlock()
	if ended {
		onEnd()
	}
}

// writeAt says whether the fetch goes on.
func (f *memberFetch) writeAt(data []byte, offset int64) bool {
	f.writing.Lock()
	err := errUnwanted
	if !f.ended {
		_, err = f.order.Sink.WriteAt(data, offset)
	}
	f.writing.Unlock()
	if err != nil {
		f.end(err)
	}
	return err == nil
}

// copyFrom ends the fetch with content that has been unpacked already.
func (f *memberFetch) copyFrom(content io.Reader) {
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	f.end(archive.CopyChecked(&memberWriter{fetches: []*memberFetch{f}}, content, f.order.File, buffer[:]))
}

// A memberWriter writes one member's content to each of its fetches. There are several if it has hard links.
type memberWriter struct {
	fetches []*memberFetch
	offset  int64
}

func (w *memberWriter) Write(data []byte) (int, error) {
	err := errUnwanted
	for _, f := range w.fetches {
		if f.writeAt(data, w.offset) {
			err = nil
		}
	}
	w.offset += int64(len(data))
	return len(data), err
}
