package transfer

import (
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/internal/hostpool"
	"github.com/sluice/sluice/transfer/remote"
)

// A TapeCheck says how a fetch treats a file that may be on tape.
type TapeCheck int

const (
	// IgnoreTape leaves it to the server to recall the file while the fetch waits, or to refuse.
	IgnoreTape TapeCheck = iota
	// CheckTape ends the fetch with a remote.Offline error if the file is on tape.
	CheckTape
	// RecheckTape is CheckTape for a file that has been located already, and was online.
	RecheckTape
)

// suspectSilence is how long a server may say nothing to a request before its file is located.
const suspectSilence = 2 * time.Second

var errOffline = remote.Errorf(remote.Offline, "the file is on tape")

// Tape returns the URL, if there is one, whose server the fetch has found to have
// tape. After a remote.Offline error, that is where the file must be recalled.
func (f *Fetch) Tape() (location model.URL, found bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range f.mirrors {
		if remote.Is(m.err, remote.Offline) {
			return m.location, true
		}
		if m.hasTape.Load() {
			location, found = m.location, true
		}
	}
	return location, found
}

// open makes the piece's request, unless its file is on tape.
//
// Servers answer a request for such a file with silence, a wait, or any of
// several errors. So each of those is followed by the question of where the file is.
func (p *piece) open(ctx context.Context) (*remote.Body, error) {
	conn, m := p.lease.Conn, p.mirror
	check := p.fetch.order.Tape
	recaller, ok := conn.(remote.Recaller)
	if !ok || check == IgnoreTape || recaller.Tape().Presence == remote.TapeAbsent {
		return conn.Open(ctx, p.request)
	}
	unlocated := check == CheckTape && !m.located.Load() && recaller.Tape().Presence != remote.TapePossible
	if unlocated || m.doubted.Swap(false) {
		if err := p.locate(ctx, recaller); err != nil {
			return nil, err
		}
	}
	silence := time.AfterFunc(suspectSilence, func() { p.locateAside(ctx) })
	body, err := conn.Open(ctx, p.request)
	if !silence.Stop() && err != nil {
		m.doubted.Store(true) // There may have been no stream to spare for the question.
	}

	refusal, answered := errors.AsType[*remote.Error](hostpool.CauseOf(ctx, err))
	switch {
	case !answered, refusal.Kind == remote.Missing, refusal.Kind == remote.OutOfRange, refusal.Kind == remote.Expired:
	case refusal.Kind == remote.Offline:
		m.hasTape.Store(true)
	case refusal.Kind == remote.Busy || refusal.RetryAfter > 0 && refusal.Kind != remote.NotReady:
		m.doubted.Store(true) // The server wants no request just now.
	case refusal.Kind != remote.Unauthorized && ctx.Err() == nil:
		if located := p.locate(ctx, recaller); remote.Is(located, remote.Offline) || hostpool.BreaksConn(located) {
			return nil, located
		}
	}
	return body, err
}

// locate returns nil if the file is worth asking for.
func (p *piece) locate(ctx context.Context, recaller remote.Recaller) error {
	states, err := recaller.Locate(ctx, []*url.URL{p.request.URL})
	if hostpool.BreaksConn(err) || remote.Is(err, remote.Busy) {
		return err
	}
	p.mirror.located.Store(true)
	p.mirror.hasTape.Store(recaller.Tape().Presence == remote.TapeFound)
	if err == nil && states[0].Locality == remote.OnTape {
		p.lease.Succeeded() // The host works, whatever it has said to requests for such files.
		return errOffline
	}
	return nil
}

// locateAside asks on another connection, since the piece's own is waiting, and ends the piece if its file is on tape.
func (p *piece) locateAside(ctx context.Context) {
	states := p.fetch.order.Client.Locate(ctx, []model.URL{p.mirror.location})
	if states[0].Locality == remote.OnTape {
		p.cancel(errOffline)
	}
}
