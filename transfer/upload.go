package transfer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// An Upload is a file to be sent.
type Upload struct {
	To      model.URL
	Content *io.SectionReader
	// Temporary is the name that it has, in the same directory, until it is
	// whole. Whatever has that name already is replaced.
	Temporary string
	// Permit is called before each try writes anything, with the size of the
	// file that is at To, if there is one. It returns nil to let the try go on.
	// If it returns an Exists refusal, a file with the very same bytes counts as arrived.
	Permit func(taken bool, size model.Bytes) error
}

// Upload sends a file, and returns nil once it has arrived and been checked.
func (b Browser) Upload(ctx context.Context, up Upload) error {
	h, to, err := b.route(up.To)
	if err != nil {
		return err
	}
	h.countUploads(1)
	defer h.countUploads(-1)
	return h.persist(ctx, to, &patience{}, func(ctx context.Context, conn remote.Conn, w *watchdog) error {
		return (&sending{Upload: up, host: h, conn: conn, watchdog: w}).run(ctx, to)
	})
}

// Reach connects and logs in to a location's server.
func (b Browser) Reach(ctx context.Context, location model.URL) error {
	h, _, err := b.route(location)
	if err != nil {
		return err
	}
	conn, err := h.acquire(ctx)
	if err != nil {
		return err
	}
	b.pool.mu.Lock()
	defer b.pool.mu.Unlock()
	h.release(conn, false)
	return nil
}

func (h *host) countUploads(n int) {
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	h.uploads += n
}

// sending is one try at an upload. Any try may follow one that was cut off at any point.
type sending struct {
	Upload
	host     *host
	conn     remote.Conn
	watchdog *watchdog
}

func (s *sending) run(ctx context.Context, to *url.URL) error {
	uploader, ok := s.conn.(remote.Uploader)
	if !ok {
		return remote.Refusef(remote.Unusable, "%s:// takes no uploads", to.Scheme)
	}
	asked := time.Now()
	present, err := s.conn.Stat(ctx, to)
	taken := err == nil
	if !taken && !remote.Is(err, remote.Missing) {
		return err
	}
	s.answered(to, time.Since(asked))
	if taken && present.Dir {
		return remote.Refusef(remote.Unusable, "a directory has that name")
	}
	if refusal := s.watchdog.excuse(func() error { return s.Permit(taken, present.Size) }); refusal != nil {
		if remote.Is(refusal, remote.Exists) && present.Size == model.Bytes(s.Content.Size()) {
			if same, err := s.readsBack(ctx, to); same || spends(err) {
				return err
			}
		}
		return own(refusal)
	}

	content := io.NewSectionReader(s, 0, s.Content.Size())
	renamer, renames := s.conn.(remote.Renamer)
	if !renames {
		if err := uploader.Put(ctx, to, content, taken); err != nil {
			return err
		}
		return s.check(ctx, to)
	}
	temporary := to.ResolveReference(&url.URL{Path: s.Temporary, RawQuery: to.RawQuery})
	if err = uploader.Put(ctx, temporary, content, true); err == nil {
		err = s.check(ctx, temporary)
	}
	if err == nil {
		err = renamer.Rename(ctx, temporary, to, taken)
	}
	if remote.IsRefusal(err) {
		if lost := renamer.Remove(ctx, temporary); spends(lost) {
			return lost
		}
	}
	return err
}

func (s *sending) answered(u *url.URL, wait time.Duration) {
	s.host.pool.mu.Lock()
	defer s.host.pool.mu.Unlock()
	s.host.answered(u, false)
	s.host.control.Answered(wait)
}

// ReadAt counts what the protocol takes as progress.
func (s *sending) ReadAt(p []byte, offset int64) (int, error) {
	n, err := s.Content.ReadAt(p, offset)
	s.watchdog.received(n)
	if offset+int64(n) == s.Content.Size() {
		// Megabytes may still be in buffers, with no sign of their draining.
		s.watchdog.allow(time.Duration(min(s.Content.Size()>>20, 4)) * s.watchdog.stall)
	}
	s.host.pool.mu.Lock()
	defer s.host.pool.mu.Unlock()
	s.host.sent += model.Bytes(n)
	if err != nil && (err != io.EOF || offset+int64(n) < s.Content.Size()) {
		return n, remote.Refusef(remote.Unusable, "read the local file: %w", err)
	}
	return n, err
}

// check compares the size always, and the bytes where the size is not told or the data travels unprotected.
func (s *sending) check(ctx context.Context, u *url.URL) error {
	size := model.Bytes(s.Content.Size())
	arrived, err := s.conn.Stat(ctx, u)
	if remote.Is(err, remote.Missing) {
		return remote.Refusef(remote.Faulty, "the server took the file, and does not have it")
	}
	if err != nil {
		return err
	}
	same := arrived.Size == size
	if summer, ok := s.conn.(remote.Checksummer); same && ok && summer.Algorithm() != "" {
		var want model.Digest
		if want, err = s.digest(summer.Algorithm()); err == nil {
			var got model.Digest
			got, err = s.host.checksum(ctx, summer, u, size, s.watchdog)
			same = got == want
		}
	} else if arrived.Size == model.UnknownSize {
		same, err = s.readsBack(ctx, u)
	}
	if err == nil && !same {
		return remote.Refusef(remote.Faulty, "what the server has is not the %d bytes that were sent", size)
	}
	return err
}

func (s *sending) digest(algorithm model.Algorithm) (model.Digest, error) {
	hash := algorithm.New()
	err := s.watchdog.excuse(func() error { return hashSpan(hash, s.Content, model.Span{End: model.Bytes(s.Content.Size())}) })
	if err != nil {
		return "", remote.Refusef(remote.Unusable, "read the local file: %w", err)
	}
	return model.NewDigest(algorithm, hash.Sum(nil)), nil
}

// readsBack says whether the server's file has the content's bytes.
func (s *sending) readsBack(ctx context.Context, u *url.URL) (bool, error) {
	want, err := s.digest(model.SHA256)
	if err != nil {
		return false, err
	}
	body, err := s.conn.Open(ctx, remote.Request{URL: u})
	if err != nil {
		return false, err
	}
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(hash, s.watchdog), io.LimitReader(body, s.Content.Size()+1))
	if err = cmp.Or(err, body.Close()); err != nil {
		return false, fmt.Errorf("read it back: %w", err)
	}
	return model.NewDigest(model.SHA256, hash.Sum(nil)) == want, nil
}
