package transfer

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/internal/hostpool"
)

// A Sink is the staged copy that a fetch writes. Ranges are written concurrently.
type Sink interface {
	io.WriterAt
	io.ReaderAt
	// Reserve returns once the copy may be size bytes long, with how long it may
	// now be. Exact says that the file is that long, and not just at least.
	Reserve(ctx context.Context, size model.Bytes, exact bool) (model.Bytes, error)
	// Empty throws away all that has been written.
	Empty() error
}

// A FileSink is a Sink that the kernel can write to with no buffer between.
type FileSink interface {
	WriteFile(write func(*os.File) error) error
}

// An Order asks for one file.
type Order struct {
	Client *Client
	File   model.File
	Rank   uint64 // the lowest is fetched first
	Sink   Sink
	// Allowed is how much may be written before Sink.Reserve must be called.
	Allowed model.Bytes
	Resume  Progress
	Tape    TapeCheck
	// Done is called once, when nothing more will be written. With no error,
	// the sink holds the whole file, of one version, and it has been verified.
	Done func(size model.Bytes, err error)

	window *window // the Sink, if the order is a Reader's
}

// maxRestarts bounds how often a file that keeps changing is begun again from one mirror.
const maxRestarts = 5

var (
	// errRestart ends a round whose bytes cannot be trusted.
	errRestart = errors.New("the file keeps changing on the server, or the server's answers disagree")
	// errStartAfresh ends a round that cannot be carried on, through no fault of its bytes.
	errStartAfresh = errors.New("the file must be begun again")
)

// A Fetch is an order being carried out. It works in rounds, each of which
// gathers one version of the file. Most fetches have only one.
type Fetch struct {
	order   Order
	pool    *Pool
	ctx     context.Context
	cancel  context.CancelFunc
	unwatch func() bool
	mirrors []*mirror
	window  *window // nil unless the file is being read in order

	// These copies of the round's numbers are for the client's flow, which cannot take the lock below.
	knownSize, writtenBytes atomic.Int64

	// mu guards the rest, and the rounds, mirrors and pieces. It is never held during I/O.
	mu      sync.Mutex
	round   *round
	began   time.Time // when the first request was made
	allowed model.Bytes
	// statedSize is the size that the file must have, or model.UnknownSize.
	statedSize model.Bytes
	// sizeDoubted says that the size in the order has proved wrong, or may have.
	sizeDoubted bool
	// strict says that a digest has failed, so that it is no longer trusted to tie ranges from different sources.
	strict bool
	// released is the content whose bytes a window's reader has last been offered.
	released Version
	// furthest is how far any round that failed had got.
	furthest model.Bytes
}

// Start begins to fetch files. No stream takes any until all are known, since their number decides how they are split.
func (p *Pool) Start(orders ...Order) []*Fetch {
	fetches := make([]*Fetch, len(orders))
	var whole []*Fetch
	var members []*memberFetch
	for i, o := range orders {
		if o.File.Member != nil {
			member := p.newMemberFetch(o)
			members = append(members, member)
			fetches[i] = member.Fetch
		} else {
			fetches[i] = p.newFetch(o)
			whole = append(whole, fetches[i])
		}
	}
	startMembers(members)
	for _, f := range whole {
		if slices.ContainsFunc(f.mirrors, (*mirror).hasDirector) {
			go func() {
				f.askDirectors()
				f.begin()
			}()
		} else {
			f.begin()
		}
	}
	return fetches
}

func (f *Fetch) begin() {
	if len(f.order.Resume.Parts) > 0 {
		go f.resume()
	} else {
		f.beginRound(Progress{})
	}
}

func (p *Pool) newFetch(o Order) *Fetch {
	f := &Fetch{order: o, pool: p, window: o.window, allowed: o.Allowed, statedSize: model.UnknownSize}
	if o.File.Declared || o.File.Listed {
		f.statedSize = o.File.Size
	}
	f.knownSize.Store(int64(o.File.Size))
	f.ctx, f.cancel = context.WithCancel(p.ctx)
	for i, location := range o.File.URLs {
		f.mirrors = append(f.mirrors, f.newMirror(i, location))
	}
	p.fetches.Add(1)
	o.Client.flow.add(f)
	f.unwatch = context.AfterFunc(f.ctx, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.updateLocked()
	})
	return f
}

// Cancel makes the fetch end soon. Done is still called.
func (f *Fetch) Cancel() { f.cancel() }

// ModTime is when the content that was fetched was written, or zero if its server has not said.
func (f *Fetch) ModTime() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.round == nil {
		return time.Time{}
	}
	return f.round.modTime
}

// concludeRound follows a round that has no workers left with either another round or the fetch's end.
func (f *Fetch) concludeRound(r *round) {
	err := r.err
	if err == nil {
		err = f.verify(r)
	}
	if wrong, ok := errors.AsType[*wrongSizeError](err); ok {
		err = f.explainSize(wrong)
	}

	f.mu.Lock()
	again, err := f.nextLocked(r, err)
	if again {
		r.resumable = false
	}
	f.mu.Unlock()
	if again && len(r.have) > 0 {
		err = f.order.Sink.Empty()
	}
	if again && err == nil {
		f.beginRound(Progress{})
		return
	}
	f.finish(r, err)
}

// nextLocked decides what follows a round that ended with err: another round, or the fetch's result.
func (f *Fetch) nextLocked(r *round, err error) (again bool, result error) {
	switch {
	case err == nil:
		return false, nil
	case f.ctx.Err() != nil:
		return false, context.Canceled
	case hostpool.IsLocal(err):
		return false, err
	case errors.Is(err, errStartAfresh), errors.Is(err, errNoMirror):
	case r.shared && len(r.sources) > 1:
		// There is no telling which mirror was at fault, so from now on each is tried alone.
		f.strict = true
	case errors.Is(err, errRestart) && r.latest.restarts < maxRestarts:
		r.latest.restarts++
	default:
		r.latest.err = err
	}
	if len(f.usableMirrorsLocked()) == 0 {
		return false, f.failureLocked()
	}
	return true, nil
}

func (f *Fetch) finish(r *round, err error) {
	defer f.pool.fetches.Done()
	f.unwatch()
	hostDown := errors.Is(err, ErrHostDown)
	if hostDown || f.pool.ctx.Err() != nil {
		f.sumParts(r) // so that a later fetch can carry on
	}
	for _, m := range f.mirrors {
		m.close(hostDown)
	}
	var lead time.Duration
	if err == nil {
		lead = time.Since(f.began)
	}
	if err == nil && f.window != nil {
		f.releaseRest(r)
	}
	f.order.Client.flow.remove(f, lead)
	f.cancel()
	f.order.Done(r.size, err)
}
