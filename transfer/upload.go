package transfer

import (
	"context"
	"errors"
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
	// ModTime, unless it is zero, becomes the file's modification time where the server can keep one.
	ModTime time.Time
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
	for starts := 1; ; starts++ {
		d := &delivery{Upload: up, host: h, to: to}
		err := d.persist(ctx, func(ctx context.Context, s *sending) error { return s.start(ctx) })
		if err == nil && d.split {
			err = d.sendParts(ctx)
		}
		if !errors.Is(err, errStartOver) || starts == mostBlame {
			return err
		}
	}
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

// A delivery is what the tries at an upload have found and begun.
type delivery struct {
	Upload
	host *host
	// draft is where the bytes are written: to, or its temporary name.
	to, draft *url.URL
	taken     bool
	split     bool   // it is to go in parts,
	upload    string // which the server knows by this name
}

func (d *delivery) writeOptions(replace bool) remote.WriteOptions {
	return remote.WriteOptions{Replace: replace, ModTime: d.ModTime}
}

// sending is one try at a step of a delivery. Any try may follow one that was cut off at any point.
type sending struct {
	*delivery
	conn     remote.Conn
	watchdog *watchdog
}

func (d *delivery) persist(ctx context.Context, step func(context.Context, *sending) error) error {
	d.host.countUploads(1)
	defer d.host.countUploads(-1)
	return d.host.persist(ctx, d.to, &patience{}, func(ctx context.Context, conn remote.Conn, w *watchdog) error {
		return step(ctx, &sending{d, conn, w})
	})
}

// start sends the whole file, or else readies the server for its parts.
func (s *sending) start(ctx context.Context) error {
	uploader, ok := s.conn.(remote.Uploader)
	if !ok {
		return remote.Errorf(remote.Unusable, "%s:// takes no uploads", s.to.Scheme)
	}
	if there, err := s.claim(ctx); there || err != nil {
		return err
	}
	_, renames := s.conn.(remote.Renamer)
	if s.draft = s.to; renames {
		s.draft = s.to.ResolveReference(&url.URL{Path: s.Temporary, RawQuery: s.to.RawQuery})
	}
	if splitter, ok := s.conn.(remote.Splitter); ok && splitter.Splits() && partsOf(s.Content.Size()) > 1 {
		var err error
		s.upload, err = splitter.Begin(ctx, s.draft, s.writeOptions(true))
		s.split = err == nil
		return err
	}
	if err := uploader.Put(ctx, s.draft, s.watched(s.Content), s.writeOptions(s.taken || renames)); err != nil {
		return s.discard(ctx, err)
	}
	return s.finish(ctx)
}

// claim looks at the destination and asks for permission. There says that the very same bytes have arrived already.
func (s *sending) claim(ctx context.Context) (there bool, err error) {
	stat, asked := s.conn.Stat, time.Now()
	if store, ok := s.conn.(remote.ObjectStore); ok {
		stat = store.StatObject
	}
	present, err := stat(ctx, s.to)
	if s.taken = err == nil; !s.taken && !remote.Is(err, remote.Missing) {
		return false, err
	}
	s.answered(s.to, time.Since(asked))
	if s.taken && present.Dir {
		return false, remote.Errorf(remote.Unusable, "a directory has that name")
	}
	refusal := s.watchdog.excuse(func() error { return s.Permit(s.taken, present.Size) })
	if remote.Is(refusal, remote.Exists) && present.Size == model.Bytes(s.Content.Size()) {
		if same, err := s.readsBack(ctx, s.to); same || spends(err) {
			return same, err
		}
	}
	return false, own(refusal)
}

// finish checks what has been written, and gives it its name.
func (s *sending) finish(ctx context.Context) error {
	if _, checked := s.conn.(remote.ObjectStore); checked {
		return nil
	}
	err := s.check(ctx, s.draft)
	if renamer, ok := s.conn.(remote.Renamer); ok && err == nil {
		err = renamer.Rename(ctx, s.draft, s.to, s.writeOptions(s.taken))
	}
	return s.discard(ctx, err)
}

// discard removes the temporary file if the server has refused it, and returns why.
func (s *sending) discard(ctx context.Context, err error) error {
	if renamer, ok := s.conn.(remote.Renamer); ok && remote.IsError(err) {
		if lost := renamer.Remove(ctx, s.draft); spends(lost) {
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

// watched counts what the protocol takes of content as progress.
func (s *sending) watched(content *io.SectionReader) *io.SectionReader {
	return io.NewSectionReader(outflow{content, s.host, s.watchdog}, 0, content.Size())
}

type outflow struct {
	content  *io.SectionReader
	host     *host
	watchdog *watchdog
}

func (o outflow) ReadAt(p []byte, offset int64) (int, error) {
	n, err := o.content.ReadAt(p, offset)
	o.watchdog.received(n)
	ended := offset+int64(n) == o.content.Size()
	if ended {
		// Megabytes may still be in buffers, with no sign of their draining.
		o.watchdog.allow(time.Duration(min(o.content.Size()>>20, 4)) * o.watchdog.stall)
	}
	o.host.pool.mu.Lock()
	defer o.host.pool.mu.Unlock()
	o.host.sent += model.Bytes(n)
	if err != nil && (err != io.EOF || !ended) {
		return n, remote.Errorf(remote.Unusable, "read the local file: %w", err)
	}
	return n, err
}
