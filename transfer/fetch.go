package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"time"

	"github.com/sluice/sluice/model"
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
	Account string
	File    model.File
	Rank    uint64 // the lowest is fetched first
	Sink    Sink
	// Allowed is how much may be written before Sink.Reserve must be called.
	Allowed model.Bytes
	Resume  Progress
	// Done is called once, when nothing more will be written. With no error,
	// the sink holds the whole file, of one version, and it has been verified.
	Done func(size model.Bytes, err error)
}

// mostRestarts bounds how often a file that keeps changing is begun again.
const mostRestarts = 5

// errRestart ends a round whose bytes cannot be trusted.
var errRestart = errors.New("the file keeps changing on the server, or the server's answers disagree")

// A Fetch is an order being carried out, in rounds: each is one version of
// the file from one mirror. Its fields are guarded by the pool's lock.
type Fetch struct {
	Order
	pool   *Pool
	flow   *flow
	began  time.Time
	ctx    context.Context
	cancel context.CancelFunc

	mirror    int
	untried   int // mirrors, in turn from this one: a resumed fetch may not have begun at the first
	host      *host
	url       *url.URL
	restarts  int
	whole     bool         // splitting it has gone wrong
	unsized   bool         // its listed size has proved wrong
	wrongSum  model.Digest // what the last round came to, if that did not match
	firstFail error        // why an earlier mirror was given up
	awaiting  bool         // an earlier mirror is down, and may come back

	round
}

// A round is the state that is thrown away when a fetch begins again.
type round struct {
	roundCtx  context.Context
	endRound  context.CancelCauseFunc
	size      model.Bytes // or model.UnknownSize
	version   string
	confirmed bool // the server has stated size and version
	resumable bool
	have      spans // written
	todo      spans // neither written nor taken by a stream
	inQueue   model.Bytes
	enqueued  bool
	workers   int // goroutines that may touch the sink
	ending    bool

	tries    patience
	judging  bool
	verdicts int // how many failures have been judged
	check    checker
	record   record
}

// Start begins to fetch files. No stream takes any until all are queued, since their number decides how they are split.
func (p *Pool) Start(orders ...Order) []*Fetch {
	p.mu.Lock()
	defer p.mu.Unlock()
	fetches := make([]*Fetch, len(orders))
	for i, o := range orders {
		fetches[i] = p.enter(o)
	}
	var last *host
	for _, f := range fetches {
		if f.enqueued && f.host != last {
			last = f.host
			last.dispatch()
		}
	}
	return fetches
}

func (p *Pool) enter(o Order) *Fetch {
	f := &Fetch{Order: o, pool: p}
	f.ctx, f.cancel = context.WithCancel(p.ctx)
	f.flow = p.flow(o.File.Dataset)
	f.flow.active = insertByRank(f.flow.active, f)
	f.untried = len(o.File.URLs) - 1
	f.mirror = min(o.Resume.Mirror, f.untried)
	if len(o.Resume.Parts) == 0 {
		f.begin(Progress{})
		return f
	}
	f.round = round{workers: 1}
	f.roundCtx, f.endRound = context.WithCancelCause(f.ctx)
	p.workers.Go(f.resume)
	return f
}

// Cancel makes the fetch end soon. Done is still called.
func (f *Fetch) Cancel() {
	f.cancel()
	f.pool.mu.Lock()
	defer f.pool.mu.Unlock()
	f.interrupt(context.Canceled)
}

// begin starts a round. The caller holds the pool's lock, as for the methods below.
func (f *Fetch) begin(from Progress) {
	f.round = round{size: f.File.Size, tries: f.tries, check: checker{want: f.File.Digest}}
	f.roundCtx, f.endRound = context.WithCancelCause(f.ctx)
	if f.unsized {
		f.size = model.UnknownSize
	}
	for _, part := range from.Parts {
		f.size, f.version, f.record.parts, f.confirmed, f.resumable = from.Size, from.Version, from.Parts, true, true
		f.have = f.have.with(part.Span)
	}
	f.todo = f.have.gaps(f.end())
	if len(f.todo) == 0 {
		// Only an answer shows that an empty file exists, and gives the
		// version and digest to check a resumed one that is all written against.
		f.todo = spans{{Start: max(0, f.size-1), End: f.size}}
	}
	var err error
	if f.host, f.url, err = f.pool.route(f.Account, f.File.URLs[f.mirror]); err == nil {
		err = f.host.health.refusal()
	}
	switch {
	case err != nil:
		f.interrupt(err)
	case f.host.shouldLeave(f):
		f.interrupt(ErrHostDown)
	default:
		f.flow.noteOrigin(f.host.origin)
		f.settle()
	}
}

// seekStream lets a stream take the fetch now, if it waits for one.
func (f *Fetch) seekStream() {
	if f.enqueued {
		f.host.dispatch()
	}
}

func (f *Fetch) end() model.Bytes {
	if f.size < 0 {
		return endless
	}
	return f.size
}

// interrupt ends the round with err, unless something has already.
func (f *Fetch) interrupt(err error) {
	f.endRound(err)
	f.settle()
}

// settle keeps the fetch in its host's queue just while a stream could work
// on it, and concludes the round once there is nothing left to wait for.
func (f *Fetch) settle() {
	over := f.roundCtx.Err() != nil
	waiting := !over && !f.judging && len(f.todo) > 0 && !f.outrunsHash()
	if h := f.host; waiting || f.enqueued {
		if waiting && !f.enqueued {
			h.queue = insertByRank(h.queue, f)
		} else if !waiting {
			h.queue = removeByRank(h.queue, f)
		}
		before := f.inQueue
		f.enqueued, f.inQueue = waiting, 0
		if waiting {
			f.inQueue = min(f.todo.total(), f.Allowed)
		}
		h.queued[f.flow] += f.inQueue - before
	}
	if f.workers == 0 && !f.ending && (over || len(f.todo) == 0) {
		f.ending = true
		f.pool.workers.Go(f.conclude)
	}
}

// conclude ends a round, and either the fetch with it or begins another. It runs alone, without the lock.
func (f *Fetch) conclude() {
	err := context.Cause(f.roundCtx)
	if err == nil {
		err = f.verify()
	}
	f.endRound(nil)
	p := f.pool
	p.mu.Lock()
	f.closeRecord()
	again, err := f.next(err)
	written := len(f.have) > 0
	if again {
		f.have, f.resumable = nil, false
	}
	p.mu.Unlock()
	if again && written {
		err = f.Sink.Empty()
	}

	p.mu.Lock()
	if again && err == nil {
		f.begin(Progress{})
		f.seekStream()
		p.mu.Unlock()
		return
	}
	f.flow.active = removeByRank(f.flow.active, f)
	if err == nil && !f.began.IsZero() {
		lead := time.Since(f.began)
		if f.flow.Lead == 0 {
			f.flow.Lead = lead
		}
		f.flow.Lead += (lead - f.flow.Lead) / 8
	}
	p.mu.Unlock()
	f.cancel()
	f.Done(f.size, err)
}

// next decides what follows a round that ended with err: another round, or the fetch's result.
func (f *Fetch) next(err error) (again bool, result error) {
	switch {
	case err == nil:
		return false, nil
	case f.ctx.Err() != nil:
		return false, context.Canceled
	case isOwn(err):
		return false, err
	case errors.Is(err, errRestart) && f.restarts < mostRestarts:
		f.restarts++
		return true, nil
	case errors.Is(err, ErrHostDown):
		f.awaiting = true
		f.host.await(f.File.URLs[0].Origin())
		f.host.await(model.OriginsOf(f.File.URLs))
	case f.firstFail == nil || errors.Is(f.firstFail, ErrUnreached):
		f.firstFail = fmt.Errorf("fetch %s: %w", f.File.URLs[f.mirror], err)
	}
	if f.untried > 0 {
		f.mirror, f.untried = (f.mirror+1)%len(f.File.URLs), f.untried-1
		f.restarts, f.wrongSum, f.whole, f.tries = 0, "", false, patience{}
		return true, nil
	}
	if f.awaiting {
		return false, ErrHostDown
	}
	return false, f.firstFail
}
