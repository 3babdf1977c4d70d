package transfer

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/sluice/sluice/internal/archive"
	"github.com/sluice/sluice/internal/compression"
	"github.com/sluice/sluice/model"
)

const (
	// TarWindow is how much of a tar is read ahead of a pass over it.
	TarWindow = 32 << 20
	// maxHeldMember is the size up to which a pass reads a member when it lists it, and keeps it in
	// memory until it is ordered. At a larger one the pass waits for the order, and writes it straight to disk.
	maxHeldMember = 4 << 20
)

// An ArchiveOrder asks for the members of an archive.
type ArchiveOrder struct {
	File model.File
	Rank uint64
	// Listed has the first entries of a tar, from an earlier pass over the same content. None of them
	// may be Sequential. The pass carries on after them, and gives the last of them again.
	Listed []archive.Entry
}

// An Archive gives the members of a zip from its index, or those of a tar in one pass.
type Archive struct {
	client *Client
	ctx    context.Context
	index  archive.ZipIndex

	// The rest is for a tar.
	tar        *archive.TarReader
	source     *archiveSource
	sequential bool
	// These describe the entry that Next has returned last.
	entry      archive.Entry
	hasContent bool
	content    []byte // nil if it is too large to have been read
	held       *HeldMember
}

// OpenArchive reads the index of a zip, or begins a pass over a tar. It tells them apart by their content,
// and its error matches archive.ErrNotArchive if the file is neither. The caller closes the archive.
func (c *Client) OpenArchive(ctx context.Context, o ArchiveOrder) (*Archive, error) {
	a := &Archive{client: c, ctx: ctx}
	if archive.FormatOf(o.File.Path) == model.Zip {
		return a, a.readZipIndex(o)
	}
	read := ReadOrder{File: o.File, Rank: o.Rank, Window: TarWindow}
	before := o.Listed
	if len(before) > 0 {
		read.Offset = before[len(before)-1].Member.Start
		before = before[:len(before)-1]
	}
	a.source = c.openSource(ctx, read)
	if start, _ := a.source.stored.Peek(4); read.Offset == 0 && archive.BeginsZip(start) {
		a.source.close()
		a.source = nil
		return a, a.readZipIndex(o)
	}
	if read.Offset == 0 {
		a.source.decompress()
	}
	version, err := a.source.reader.Version()
	if err != nil {
		a.Close()
		return nil, err
	}
	a.source.size = version.Size
	a.sequential = a.source.format != compression.None || !version.Ranges || version.Tag == ""
	a.tar = archive.NewTarReader(a.source, read.Offset, before)
	return a, nil
}

// Format says what the archive has turned out to be.
func (a *Archive) Format() model.ArchiveFormat {
	if a.tar == nil {
		return model.Zip
	}
	return model.Tar
}

// Skipped counts the symbolic links and the special files so far.
func (a *Archive) Skipped() int {
	if a.tar == nil {
		return a.index.Skipped
	}
	return a.tar.Skipped
}

// Next returns the next member, or io.EOF once the archive has ended as it should.
// After a call of Hold it waits until there is room to hold more.
func (a *Archive) Next() (archive.Entry, error) {
	if a.tar == nil {
		if len(a.index.Entries) == 0 {
			return archive.Entry{}, io.EOF
		}
		entry := a.index.Entries[0]
		a.index.Entries = a.index.Entries[1:]
		return entry, nil
	}
	if err := a.handOver(); err != nil {
		return archive.Entry{}, err
	}
	entry, hasContent, err := a.tar.Next()
	a.content = nil
	if err == nil && hasContent && entry.Size <= maxHeldMember {
		a.content, err = a.tar.ReadAll(&entry)
	}
	entry.Member.ArchiveSize = a.source.size
	entry.Member.Sequential = a.sequential
	a.entry, a.hasContent = entry, hasContent
	return entry, err
}

// Hold keeps the member that Next has just returned for an order with that URL, so that the archive need
// not be read again. If the pass must not wait for that order, it holds the member only if that costs no wait.
// It returns nil if the member is not held. Otherwise the caller must call Recorded or Drop on the result.
func (a *Archive) Hold(location model.URL, mayWait bool) *HeldMember {
	spool := &a.client.spool
	mayWait = mayWait && a.client.pool.config.PassBlocked != nil
	if !a.hasContent || !mayWait && (a.content == nil || spool.isFull()) {
		return nil
	}
	held := spool.add(location, a.entry.Member, a.content)
	if mayWait {
		a.held = held
	}
	return held
}

// handOver waits until the pass may go beyond the member that it has held last.
func (a *Archive) handOver() error {
	held, spool, onBlocked := a.held, &a.client.spool, a.client.pool.config.PassBlocked
	a.held = nil
	switch {
	case held == nil:
		return nil
	case !held.isLarge():
		return spool.awaitRoom(a.ctx, onBlocked)
	}
	fetch, err := spool.awaitOrder(a.ctx, held, onBlocked)
	if fetch != nil {
		fetch.copyFrom(a.tar)
	}
	return err
}

// Close ends the pass. The small members that it has held stay so.
func (a *Archive) Close() {
	if a.held != nil && a.held.isLarge() {
		a.client.spool.abandon(a.held)
	}
	if a.source != nil {
		a.source.close()
	}
}

// An archiveSource is the bytes of an archive in order, decompressed if need be.
type archiveSource struct {
	reader  *Reader
	stored  *bufio.Reader
	content io.ReadCloser
	format  compression.Format
	size    model.Bytes
	// err is what ended the reading. It is the archive's or the server's fault, and no single member's.
	err error
}

func (c *Client) openSource(ctx context.Context, o ReadOrder) *archiveSource {
	s := &archiveSource{reader: c.Open(ctx, o)}
	bufferSize := model.Bytes(64 << 10)
	if o.Length > 0 {
		bufferSize = min(bufferSize, o.Length)
	}
	s.stored = bufio.NewReaderSize(s.reader, int(bufferSize))
	s.content = io.NopCloser(s.stored)
	return s
}

// decompress must come before the first Read, which reports any failure.
func (s *archiveSource) decompress() {
	s.format, s.err = compression.Detect(s.stored)
	if s.err != nil {
		return
	}
	content, err := s.format.NewReader(s.stored)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if s.err = err; err == nil {
		s.content = content
	}
}

func (s *archiveSource) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.content.Read(p)
	}
	return n, s.err
}

func (s *archiveSource) close() {
	_ = s.reader.Close() // Both were only read.
	_ = s.content.Close()
}

// hasFailed says whether the reading has ended anywhere but at the end of what was asked for.
func (s *archiveSource) hasFailed() bool { return s.err != nil && s.err != io.EOF } //nolint:errorlint // Only the reader's own EOF is an end.

func (s *archiveSource) failure() error {
	if s.err == io.ErrUnexpectedEOF { //nolint:errorlint // One that is wrapped is from the network.
		return archive.ErrTruncated
	}
	return s.err
}
