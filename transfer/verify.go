package transfer

import (
	"cmp"
	"context"
	"fmt"
	"hash"
	"io"
	"net/url"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	// hashStep is how far the written bytes may run ahead of the hash before a goroutine follows them.
	hashStep = 1 << 20
	// Past hashLead, more streams would not make the file ready sooner, and would take CPU from the hash.
	hashLead = 64 << 20
)

// slowestDisk is the fewest bytes a second at which a server is expected to compute a digest.
const slowestDisk = 5e6

// A checker hashes a copy from its start, reading it back from the page cache
// while later ranges are still arriving, so that no stream waits for it.
type checker struct {
	want    model.Digest
	ask     model.Algorithm // the server computes this on request
	hash    hash.Hash
	hashed  model.Bytes
	running bool
}

func (c *checker) algorithm() model.Algorithm { return cmp.Or(c.want.Algorithm(), c.ask) }

// outrunsHash says that all streams but one are better spent on other files for now. The caller holds the pool's lock.
func (f *Fetch) outrunsHash() bool {
	return f.check.running && f.workers > 1 && f.have.prefix()-f.check.hashed > hashLead
}

// hashAhead starts hashing if it has fallen behind. The caller holds the pool's lock.
func (f *Fetch) hashAhead() {
	c := &f.check
	if c.running || c.algorithm() == "" || f.have.prefix()-c.hashed < hashStep {
		return
	}
	c.running = true
	f.workers++
	c.begin()
	f.pool.workers.Go(func() {
		f.pool.mu.Lock()
		defer f.pool.mu.Unlock()
		for f.roundCtx.Err() == nil && c.hashed < f.have.prefix() {
			end := min(f.have.prefix(), c.hashed+16*hashStep)
			f.pool.mu.Unlock()
			err := c.read(f.Sink, end)
			f.pool.mu.Lock()
			if c.hashed = end; err != nil {
				f.endRound(err)
			}
			f.settle()
			f.host.dispatch()
		}
		c.running = false
		f.workers--
		f.settle()
	})
}

func (c *checker) begin() {
	if c.hash == nil {
		c.hash = c.algorithm().New()
	}
}

func (c *checker) read(from io.ReaderAt, end model.Bytes) error {
	return own(hashSpan(c.hash, from, model.Span{Start: c.hashed, End: end}))
}

func hashSpan(h io.Writer, from io.ReaderAt, span model.Span) error {
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	_, err := io.CopyBuffer(h, io.NewSectionReader(from, int64(span.Start), int64(span.Len())), buffer[:])
	return err
}

// verify compares a whole copy with its digest, if one is known or must be asked for.
func (f *Fetch) verify() error {
	c := &f.check
	algorithm := c.algorithm()
	if algorithm == "" {
		return nil
	}
	c.begin()
	if err := c.read(f.Sink, f.size); err != nil {
		return err
	}
	want := c.want
	if want == "" {
		err := f.host.persist(f.roundCtx, f.url, &patience{}, func(ctx context.Context, conn remote.Conn, w *watchdog) (err error) {
			want, err = f.host.checksum(ctx, conn.(remote.Checksummer), f.url, f.size, w)
			return err
		})
		if err != nil {
			return err
		}
	}
	got := model.NewDigest(algorithm, c.hash.Sum(nil))
	switch got {
	case want:
		return nil
	case f.wrongSum:
		source := "the list may be wrong or out of date"
		if f.File.Digest == "" {
			source = "the server's record may be wrong"
		}
		return fmt.Errorf("its digest was %s twice, and should be %s: %s", got, want, source)
	}
	f.wrongSum = got
	return fmt.Errorf("%w: its digest was %s, and should be %s", errRestart, got, want)
}

// checksum asks for the digest of a file of some size.
func (h *host) checksum(ctx context.Context, summer remote.Checksummer, u *url.URL, size model.Bytes, w *watchdog) (digest model.Digest, err error) {
	// The server is silent while it reads the whole file, perhaps from a slow disk.
	ctx, cancel := context.WithTimeout(ctx, h.pool.Stall+time.Duration(size/slowestDisk)*time.Second)
	defer cancel()
	err = w.excuse(func() error { digest, err = summer.Checksum(ctx, u); return err })
	return digest, err
}
