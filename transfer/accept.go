package transfer

import (
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/internal/hostpool"
	"github.com/sluice/sluice/transfer/remote"
)

// accept checks that an answer belongs with the bytes already written, and
// learns from the first one what the file is.
func (p *piece) accept(body *remote.Body) error {
	f := p.fetch
	f.mu.Lock()
	newSize, err := p.checkLocked(body)
	download := hostpool.Download{
		Bytes:     p.span.Len(),
		Resumable: err == nil && p.round.resumable,
		Due:       p.due,
		Mirrors:   f.rivalsLocked(p.mirror),
	}
	if p.span.End == endless {
		download.Bytes = p.bytesIn(body)
	}
	if r := p.round; !r.shared {
		// Another mirror would begin the file again. That is a small price while most of it is still to come.
		download.Redo = download.Bytes
		if r.have.total() > f.worthLosing(r) {
			download.Redo = r.size
		}
	}
	f.mu.Unlock()
	p.lease.Downloading(download)
	if err != nil || !newSize {
		return err
	}
	return p.adoptSize(body.Size)
}

// bytesIn is how many bytes the first answer for a file should hold, or model.UnknownSize.
func (p *piece) bytesIn(body *remote.Body) model.Bytes {
	if p.request.Length > 0 {
		return min(body.Size, p.request.Length)
	}
	return body.Size
}

// checkLocked returns an error for an answer that cannot be used. NewSize says
// that the answer has the file's real size, and that the piece now holds the whole file.
func (p *piece) checkLocked(body *remote.Body) (newSize bool, err error) {
	f, r := p.fetch, p.round
	if r.err != nil {
		return false, r.err
	}
	if f.window != nil {
		if err := p.checkVersionLocked(body); err != nil {
			return false, err
		}
	}
	if body.Size >= 0 && f.statedSize >= 0 && body.Size != f.statedSize {
		return false, p.wrongSizeLocked(body.Size, body)
	}
	alone := len(r.pieces) == 1 && len(r.have) == 0
	newSize = body.Size >= 0 && body.Size != r.size
	if newSize && (!alone || p.span.Start > r.wanted.Start) {
		f.sizeDoubted = true
		return false, errRestart
	}
	// Servers behind one name may each have their own tag for the same bytes. A
	// digest settles that. With none, the second round takes the file in one piece.
	if r.confirmed && !alone && !r.shared && !f.isSelfChecked() && body.Version != r.version {
		p.mirror.whole = p.mirror.restarts > 0
		return false, errRestart
	}
	if err := p.checkRangeLocked(body, alone); err != nil {
		return false, err
	}

	if f.window == nil || len(r.have) == 0 { // A window may have lost the bytes with which a hash would begin.
		r.check.learnFrom(body, p.lease.Conn)
	}
	r.version = body.Version
	r.modTime = body.ModTime
	r.ranges = body.Ranges
	r.confirmed = true
	r.resumable = p.isTied(body) && (body.Ranges || !p.mirror.whole)
	if body.Size < 0 && r.size < 0 {
		p.request.Length = 0
	}
	if newSize {
		r.size = model.UnknownSize // until there is room for it
		r.todo = nil
		p.span.End = endless
		f.updateLocked()
	}
	return newSize, nil
}

// isTied says whether a version or a digest can show that two ranges are of the same content.
func (p *piece) isTied(body *remote.Body) bool {
	return body.Version != "" || p.fetch.order.File.Digest != "" || p.fetch.isSelfChecked()
}

func (f *Fetch) isSelfChecked() bool { return f.window != nil && f.window.order.SelfChecked }

// checkRangeLocked checks that the answer starts where the piece does, and that a part of the file will do.
func (p *piece) checkRangeLocked(body *remote.Body, alone bool) error {
	r, m := p.round, p.mirror
	if alone && p.span.Start == 0 && p.request.Length > 0 && body.Offset == 0 && !body.Ranges {
		// The server has sent the whole file in place of its first range, which will do as well.
		m.claim.NoRanges()
		p.request.Length = 0
		p.span.End = r.end()
		r.todo = nil
		p.fetch.updateLocked()
	}
	toTheEnd := p.request.Length == 0 || body.Size >= 0 && p.request.Length >= body.Size
	entire := p.span.Start == 0 && toTheEnd
	endUnknown := body.Size < 0 && r.size < 0 && p.request.Length > 0
	if body.Offset == p.span.Start && (entire || p.isTied(body) && !endUnknown) {
		return nil
	}
	m.whole = true
	if !body.Ranges || !p.isTied(body) {
		m.claim.NoRanges()
	}
	return errRestart
}

// adoptSize reserves the size that the first answer has given, and lets other streams take the rest of the file.
func (p *piece) adoptSize(size model.Bytes) error {
	if err := p.reserve(size, true); err != nil {
		return err
	}
	f, r := p.fetch, p.round
	f.mu.Lock()
	defer f.mu.Unlock()
	r.size = size
	if f.window != nil && p.request.Length == 0 && r.resumable && !p.mirror.whole {
		// The request was for the whole file, but other streams are needed to fill the window.
		p.request.Length = f.window.view().open.Len() / 4
	}
	if p.request.Length == 0 || p.span.Start+p.request.Length >= size {
		p.request.Length = 0
		p.span.End = max(p.span.Start, r.end())
	} else {
		p.span.End = min(p.span.Start+p.request.Length, r.end())
		r.todo = r.todo.with(model.Span{Start: p.span.End, End: r.end()})
	}
	f.updateLocked()
	return nil
}
