package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/url"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/internal/hostpool"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	// hashStep is how far the written bytes may run ahead of the hash before a goroutine follows them.
	hashStep = 1 << 20
	// Past hashLead, more streams would not make the file ready sooner, and would take CPU from the hash.
	hashLead = 64 << 20
	// slowestDisk is the fewest bytes a second at which a server is expected to compute a digest.
	slowestDisk = 5e6
)

// A checker hashes a copy from its start, reading it back from the page cache
// while later ranges are still arriving, so that no stream waits for it.
type checker struct {
	want model.Digest
	// serverAlgorithm is what the server computes on request, where its data travels unprotected.
	serverAlgorithm model.Algorithm
	hash            hash.Hash
	hashed          model.Bytes
	running         bool
	off             bool // only a part of the file is being fetched
}

func (c *checker) algorithm() model.Algorithm { return cmp.Or(c.want.Algorithm(), c.serverAlgorithm) }

// learnFrom takes what a server offers to check a file by, unless the hashing has begun.
func (c *checker) learnFrom(body *remote.Body, conn remote.Conn) {
	if c.hash != nil || c.off {
		return
	}
	c.want = cmp.Or(c.want, body.Digest)
	if summer, ok := conn.(remote.Checksummer); ok {
		c.serverAlgorithm = summer.Algorithm()
	}
}

func (c *checker) begin() {
	if c.hash == nil {
		c.hash = c.algorithm().New()
	}
}

// hashTo reads on from where the hash has got to.
func (c *checker) hashTo(end model.Bytes, from io.ReaderAt) error {
	return hostpool.Local(hashSpan(c.hash, from, model.Span{Start: c.hashed, End: end}))
}

func hashSpan(h io.Writer, from io.ReaderAt, span model.Span) error {
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	_, err := io.CopyBuffer(h, io.NewSectionReader(from, int64(span.Start), int64(span.Len())), buffer[:])
	return err
}

// outrunsHash says that all streams but one are better spent on other files for now.
func (r *round) outrunsHash() bool {
	return r.check.running && len(r.pieces) > 0 && r.prefix()-r.check.hashed > hashLead
}

// hashAheadLocked starts hashing if it has fallen behind.
func (f *Fetch) hashAheadLocked() {
	r := f.round
	c := &r.check
	step := model.Bytes(hashStep)
	if f.window != nil {
		step = 1 // Its reader gets only what has been hashed.
	}
	if c.running || c.algorithm() == "" || r.prefix()-c.hashed < step {
		return
	}
	c.running = true
	c.begin()
	r.helpers++
	go f.hashBehindStreams(r)
}

// hashBehindStreams follows the written bytes until it has caught up with them.
func (f *Fetch) hashBehindStreams(r *round) {
	end, more := f.noteHashed(r, r.check.hashed, nil)
	for more {
		err := r.check.hashTo(end, f.order.Sink)
		end, more = f.noteHashed(r, end, err)
	}
}

// noteHashed records how far the hash has got, and says how far it should go next, if it should go on.
func (f *Fetch) noteHashed(r *round, hashed model.Bytes, err error) (next model.Bytes, more bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.updateLocked()
	r.check.hashed = hashed
	if err != nil {
		r.stop(err)
	} else {
		f.releaseLocked()
	}
	if r.err != nil || hashed == r.prefix() {
		r.check.running = false
		r.helpers--
		return 0, false
	}
	if f.window != nil {
		return min(r.prefix(), hashed+hashStep), true
	}
	return min(r.prefix(), hashed+16*hashStep), true
}

// verify compares a whole copy with its digest, if one is known or must be asked for.
func (f *Fetch) verify(r *round) error {
	c := &r.check
	algorithm := c.algorithm()
	if algorithm == "" {
		return nil
	}
	c.begin()
	if err := c.hashTo(r.size, f.order.Sink); err != nil {
		return err
	}
	want, err := f.wantedDigest(r)
	if err != nil {
		return err
	}
	got := model.NewDigest(algorithm, c.hash.Sum(nil))
	if got == want {
		return nil
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	f.strict = true
	if f.window != nil && f.window.hasBeenRead() { // To fetch it again would not take those bytes back.
		return hostpool.Local(fmt.Errorf("fetch %s: its digest was %s, and should be %s: "+
			"it was damaged on the way, or the digest is out of date", r.latest.location, got, want))
	}
	if got != r.latest.wrongSum {
		r.latest.wrongSum = got
		return fmt.Errorf("%w: its digest was %s, and should be %s", errRestart, got, want)
	}
	source := "the list may be wrong or out of date"
	if f.order.File.Digest == "" {
		source = "the server's record may be wrong"
	}
	return fmt.Errorf("its digest was %s twice, and should be %s: %s", got, want, source)
}

func (f *Fetch) wantedDigest(r *round) (model.Digest, error) {
	if r.check.want != "" {
		return r.check.want, nil
	}
	request, err := f.order.Client.request(r.latest.location)
	if err != nil {
		return "", err
	}
	var digest model.Digest
	err = f.pool.hosts.Do(f.ctx, request, func(lease *hostpool.Lease) (err error) {
		digest, err = f.pool.checksum(lease, request.URL, r.size)
		return err
	})
	return digest, err
}

// checksum asks a server for the digest of a file of some size.
func (p *Pool) checksum(lease *hostpool.Lease, u *url.URL, size model.Bytes) (digest model.Digest, err error) {
	summer, ok := lease.Conn.(remote.Checksummer)
	if !ok {
		return "", hostpool.Local(errors.ErrUnsupported)
	}
	// The server is silent while it reads the whole file, perhaps from a slow disk.
	timeout := p.config.Stall + time.Duration(size/slowestDisk)*time.Second
	ctx, cancel := context.WithTimeout(lease.Context(), timeout)
	defer cancel()
	err = lease.Pause(func() (err error) {
		digest, err = summer.Checksum(ctx, u)
		return err
	})
	return digest, err
}
