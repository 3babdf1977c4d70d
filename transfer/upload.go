package transfer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/url"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/internal/hostpool"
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
	// If it returns an Exists error, a file with the very same bytes counts as arrived.
	Permit func(taken bool, size model.Bytes) error
}

// maxUploadStarts bounds how often an upload is begun, when the server keeps losing its parts.
const maxUploadStarts = 3

// Upload sends a file, and returns nil once it has arrived and been checked.
func (c *Client) Upload(ctx context.Context, up Upload) error {
	request, err := c.request(up.To)
	if err != nil {
		return err
	}
	request.Upload = true
	request.Writes = c.account != ""
	for starts := 1; ; starts++ {
		u := &uploader{pool: c.pool, file: up, request: request, to: request.URL}
		err := u.do(ctx, u.start)
		if err == nil && u.split {
			err = u.sendParts(ctx)
		}
		if !errors.Is(err, errPartsLost) || starts == maxUploadStarts {
			return err
		}
	}
}

// An uploader holds what the tries at one upload have found and begun. Each of
// its steps takes a lease, and may follow a try that was cut off at any point.
type uploader struct {
	pool    *Pool
	file    Upload
	request hostpool.Request
	to      *url.URL
	// draft is where the bytes are written: to, or its temporary name.
	draft *url.URL

	taken  bool         // a file has the name already,
	former remote.Entry // and this is it
	split  bool         // the file is to go in parts,
	id     string       // and the server knows them by this name
}

func (u *uploader) do(ctx context.Context, step func(*hostpool.Lease) error) error {
	return u.pool.hosts.Do(ctx, u.request, step)
}

func (u *uploader) size() model.Bytes { return model.Bytes(u.file.Content.Size()) }

func (u *uploader) writeOptions(replace bool) remote.WriteOptions {
	return remote.WriteOptions{Replace: replace, ModTime: u.file.ModTime}
}

// start sends the whole file, or else readies the server for its parts.
func (u *uploader) start(lease *hostpool.Lease) error {
	ctx := lease.Context()
	server, ok := lease.Conn.(remote.Uploader)
	if !ok {
		return remote.Errorf(remote.Unusable, "%s:// takes no uploads", u.to.Scheme)
	}
	_, renames := lease.Conn.(remote.Renamer)
	u.draft = u.to
	if renames {
		u.draft = u.to.ResolveReference(&url.URL{Path: u.file.Temporary, RawQuery: u.to.RawQuery})
	}
	arrived, err := u.claimName(lease)
	if err != nil {
		return err
	}
	if arrived {
		// Where renaming takes two steps, an attempt that was killed between them has left both names.
		return u.removeDraft(lease)
	}
	splitter, ok := lease.Conn.(remote.Splitter)
	if ok && splitter.Splits() && partSize(u.file.Content.Size()) < u.file.Content.Size() {
		u.id, err = splitter.Begin(ctx, u.draft, u.writeOptions(true))
		u.split = err == nil
		return err
	}
	if err := server.Put(ctx, u.draft, u.metered(lease, u.file.Content), u.writeOptions(u.taken || renames)); err != nil {
		return u.discardDraft(lease, err)
	}
	return u.finish(lease)
}

// claimName looks at the destination and asks for permission. Arrived says that the very same bytes are there already.
func (u *uploader) claimName(lease *hostpool.Lease) (arrived bool, err error) {
	stat := lease.Conn.Stat
	if store, ok := lease.Conn.(remote.ObjectStore); ok {
		stat = store.StatObject
	}
	u.former, err = stat(lease.Context(), u.to)
	u.taken = err == nil
	if !u.taken && !remote.Is(err, remote.Missing) {
		return false, err
	}
	lease.Answered()
	if u.taken && u.former.Dir {
		return false, remote.Errorf(remote.Unusable, "a directory has that name")
	}
	refusal := lease.Pause(func() error { return u.file.Permit(u.taken, u.former.Size) })
	if remote.Is(refusal, remote.Exists) && u.former.Size == u.size() {
		same, err := u.readsBack(lease, u.to)
		if same || hostpool.BreaksConn(err) {
			return same, err
		}
	}
	return false, hostpool.Local(refusal)
}

// finish checks what has been written, gives it its name, and checks that it has that name.
func (u *uploader) finish(lease *hostpool.Lease) error {
	if _, checked := lease.Conn.(remote.ObjectStore); checked {
		return nil
	}
	err := u.checkDraft(lease)
	renamer, renames := lease.Conn.(remote.Renamer)
	if !renames {
		return err
	}
	if err == nil {
		err = renamer.Rename(lease.Context(), u.draft, u.to, u.writeOptions(u.taken))
	}
	if err != nil {
		return u.discardDraft(lease, err)
	}
	return u.checkName(lease)
}

// discardDraft removes the temporary file if the server has refused it, and returns why.
func (u *uploader) discardDraft(lease *hostpool.Lease, why error) error {
	if !remote.IsError(why) {
		return why
	}
	return cmp.Or(u.removeDraft(lease), why)
}

// removeDraft removes the temporary file, if there is one. It fails only if the connection does.
func (u *uploader) removeDraft(lease *hostpool.Lease) error {
	renamer, ok := lease.Conn.(remote.Renamer)
	if !ok {
		return nil
	}
	if err := renamer.Remove(lease.Context(), u.draft); hostpool.BreaksConn(err) {
		return err
	}
	return nil
}

// metered counts what the protocol takes of content as the lease's progress.
func (u *uploader) metered(lease *hostpool.Lease, content *io.SectionReader) *io.SectionReader {
	return io.NewSectionReader(meteredReader{content, lease, u.pool.config.Stall}, 0, content.Size())
}

type meteredReader struct {
	content *io.SectionReader
	lease   *hostpool.Lease
	stall   time.Duration
}

// Unmetered implements remote.Metered.
func (m meteredReader) Unmetered() io.ReaderAt { return m.content }

func (m meteredReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := m.content.ReadAt(p, offset)
	ended := offset+int64(n) == m.content.Size()
	if err != nil && (err != io.EOF || !ended) {
		return n, remote.Errorf(remote.Unusable, "read the local file: %w", err)
	}
	if err := m.lease.Sent(n); err != nil {
		return 0, err
	}
	if megabytes := m.content.Size() >> 20; ended && megabytes > 0 {
		// Some may still be in buffers, with no sign of their draining.
		m.lease.Extend(time.Duration(min(megabytes, 4)) * m.stall)
	}
	return n, err
}
