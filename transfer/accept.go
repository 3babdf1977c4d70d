package transfer

import (
	"context"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// accept checks that an answer belongs with the bytes already written, and
// learns from the first one what the file is.
func (p *piece) accept(ctx context.Context, body *remote.Body, wait time.Duration) error {
	p.pool.mu.Lock()
	p.host.answered(p.url, true)
	p.host.control.Answered(wait)
	resize, err := p.compare(body)
	p.pool.mu.Unlock()
	if !resize || err != nil {
		return err
	}
	if err := p.reserve(ctx, body.Size, true); err != nil {
		return err
	}
	p.pool.mu.Lock()
	defer p.pool.mu.Unlock()
	p.size, p.span.End = body.Size, body.Size
	if p.request.Length == 0 || p.request.Length >= p.size {
		p.request.Length = 0
		return nil
	}
	p.span.End = p.request.Length
	p.todo = spans{{Start: p.span.End, End: p.size}}
	p.settle()
	p.host.dispatch()
	return nil
}

// compare returns errRestart for an answer that cannot be used. Resize says
// that the answer has the file's real size, and that the piece now holds the whole file.
func (p *piece) compare(body *remote.Body) (resize bool, err error) {
	otherSize := body.Size >= 0 && body.Size != p.size
	if otherSize && p.File.Declared {
		return false, remote.Errorf(remote.Unusable,
			"the list says %d bytes, and the server has %d: the list may be out of date", p.File.Size, body.Size)
	}
	alone := p.workers == 1 && len(p.have) == 0
	if p.confirmed && !alone && (otherSize || body.Version != p.version) {
		// Servers behind one name may each have their own tag, so a second time it is fetched in one piece.
		p.unsized, p.whole = p.unsized || otherSize, p.restarts > 0
		return false, errRestart
	}
	if otherSize && (!alone || p.span.Start > 0) {
		p.unsized = true
		return false, errRestart
	}

	// Only a version or a digest can show that two ranges are of the same content.
	tied := body.Version != "" || p.File.Digest != ""
	if p.request.Length > 0 && !body.Ranges && body.Offset == 0 && p.span.Start == 0 && alone {
		p.host.wholeOnly, p.request.Length, p.span.End, p.todo = true, 0, p.end(), nil
		p.settle()
	}
	entire := p.span.Start == 0 && (p.request.Length == 0 || body.Size >= 0 && p.request.Length >= body.Size)
	if body.Offset != p.span.Start || !entire && (!tied || body.Size < 0 && p.size < 0 && p.request.Length > 0) {
		p.whole = true
		p.host.wholeOnly = p.host.wholeOnly || !body.Ranges || !tied
		return false, errRestart
	}

	p.version, p.confirmed, p.resumable = body.Version, true, tied && (body.Ranges || !p.whole)
	if p.check.want == "" && p.check.hash == nil {
		p.check.want = body.Digest
	}
	if summer, ok := p.conn.(remote.Checksummer); ok {
		p.check.ask = summer.Algorithm()
	}
	if body.Size < 0 && p.size < 0 {
		p.request.Length = 0
	}
	if otherSize {
		p.todo, p.size, p.span.End = nil, model.UnknownSize, endless
		p.settle()
	}
	return otherSize, nil
}
