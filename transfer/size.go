package transfer

import (
	"context"
	"fmt"
	"net/url"
	"path"
	"time"

	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	// A server that sends something other than what it lists is asked this many times, this far apart.
	maxWrongSizes, wrongSizeDelay = 3, 500 * time.Millisecond
	// A listing that was made to check a size is kept this long, for the files beside it.
	listingKept = time.Minute
)

// A wrongSizeError ends a round in which a server sent another size than it had
// listed. Either the file has changed, or that was not the file, but an error page.
type wrongSizeError struct {
	mirror       *mirror
	listed, sent model.Bytes // sent is unknown if it was more, and was not read to its end
	versioned    bool        // the answer had a version, as a page that a program made seldom does
	at           time.Time
}

func (e *wrongSizeError) Error() string {
	return fmt.Sprintf("it is listed with %d bytes, and the server sent %s: that may be an error message, so try again later",
		e.listed, describeSent(e.sent))
}

func describeSent(size model.Bytes) string {
	if size < 0 {
		return "more"
	}
	return fmt.Sprint(int64(size))
}

// wrongSizeLocked is the error for an answer whose size is not the stated one.
func (p *piece) wrongSizeLocked(sent model.Bytes, body *remote.Body) error {
	f := p.fetch
	if f.order.File.Declared {
		return remote.Errorf(remote.Unusable, "the list says %d bytes, and the server has %s: the list may be out of date",
			f.statedSize, describeSent(sent))
	}
	return &wrongSizeError{mirror: p.mirror, listed: f.statedSize, sent: sent, versioned: body.Version != "", at: time.Now()}
}

// explainSize asks the server what size the file has now, and returns the error that the round should end with.
func (f *Fetch) explainSize(wrong *wrongSizeError) error {
	current := f.order.Client.currentSize(f.ctx, wrong)
	if f.order.File.Size < wrong.sent && wrong.sent < current {
		current = model.UnknownSize // The file is growing, so no listing will ever agree with it.
	}
	if current == wrong.listed {
		delay.For(f.ctx, wrongSizeDelay)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if current != wrong.listed {
		f.sizeDoubted = true
		f.statedSize = current
		return errRestart
	}
	m := wrong.mirror
	m.wrongSizes++
	if m.wrongSizes == maxWrongSizes {
		m.err = wrong
	}
	return errStartAfresh
}

// currentSize is the size that a server now gives for a file, apart from sending
// it. That is the listed size if there is no good reason to think that it has changed.
func (c *Client) currentSize(ctx context.Context, wrong *wrongSizeError) model.Bytes {
	location := wrong.mirror.location
	if size, listed := c.sizes.lookUp(ctx, c, wrong); listed {
		return size
	}
	// The file is in no listing that can be had. An error page may answer this request too.
	entry, err := c.Stat(ctx, location)
	switch {
	case err != nil:
		return wrong.listed
	case wrong.listed == 0: // Programs often say this of what they have not made yet.
		return model.UnknownSize
	case entry.Size == wrong.listed:
		return wrong.listed
	case wrong.versioned:
		return entry.Size
	case wrong.sent < 0 || wrong.sent > wrong.listed/2:
		return model.UnknownSize // It is made anew for each request.
	}
	return wrong.listed
}

// A sizeChecker lists a directory again, once for all the files in it whose sizes are in doubt at one time.
type sizeChecker struct {
	turn   chan struct{} // is held for the use of the rest, and during the listing
	dir    model.URL
	began  time.Time
	sizes  map[string]model.Bytes
	expiry *time.Timer
}

// lookUp returns the size with which a file's directory lists it, if it does.
func (s *sizeChecker) lookUp(ctx context.Context, c *Client, wrong *wrongSizeError) (size model.Bytes, listed bool) {
	u := wrong.mirror.url
	dir := model.URL(u.ResolveReference(&url.URL{Path: "./"}).String())
	name := path.Base(u.Path)

	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return 0, false
	}
	size, listed = s.sizes[name]
	if s.dir == dir && (s.began.After(wrong.at) || listed && size == wrong.sent) {
		return size, listed
	}
	began := time.Now()
	sizes := map[string]model.Bytes{}
	// What a failed listing has given is still true, and the caller has another way to ask about the rest.
	_ = c.List(ctx, dir, func(entry remote.Entry) error {
		if !entry.Dir && entry.Size >= 0 {
			sizes[entry.Name] = entry.Size
		}
		return nil
	})
	if ctx.Err() == nil {
		s.keep(dir, began, sizes)
	}
	size, listed = sizes[name]
	return size, listed
}

func (s *sizeChecker) keep(dir model.URL, began time.Time, sizes map[string]model.Bytes) {
	s.dir = dir
	s.began = began
	s.sizes = sizes
	if s.expiry != nil {
		s.expiry.Stop()
	}
	s.expiry = time.AfterFunc(listingKept, func() {
		s.turn <- struct{}{}
		defer func() { <-s.turn }()
		s.dir = ""
		s.sizes = nil
	})
}
