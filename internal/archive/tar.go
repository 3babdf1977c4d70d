package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"

	"github.com/sluice/sluice/model"
)

const (
	blockSize = 512
	// The POSIX and GNU formats have this text at this offset of each header.
	magic, magicOffset = "ustar", 257
	// maxHoles bounds the zeros that a sparse member may stand for, since even skipping them takes time.
	maxHoles = 1 << 40
)

var zeroBlock [blockSize]byte

var fileKinds = []byte{
	tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse, tar.TypeLink, tar.TypeSymlink, tar.TypeChar, tar.TypeBlock, tar.TypeFifo,
}

// A TarReader goes once through a tar archive that is not compressed, or has been decompressed.
// Its Read gives the content of the entry that Next has returned last.
type TarReader struct {
	blocks  *bufio.Reader
	counted CountingReader
	content io.Reader // nil between members
	// sawEnd says that the last block was one of the empty ones that end an archive.
	sawEnd bool
	ended  bool

	names uniqueNames
	// files has each file so far under the name in its header, since a hard link may refer to any.
	files map[string]Entry
	links []Entry
	// Skipped counts the symbolic links and the special files.
	Skipped int
}

// NewTarReader reads an archive from its start. To carry on from a header further in,
// give it the bytes from there, that offset, and the entries that came before.
func NewTarReader(r io.Reader, offset model.Bytes, before []Entry) *TarReader {
	t := &TarReader{blocks: bufio.NewReader(r), names: uniqueNames{}, files: map[string]Entry{}}
	t.counted = CountingReader{Reader: t.blocks, Count: offset}
	for _, entry := range before {
		t.files[t.names.take(entry.Name)] = entry
	}
	return t
}

// Next returns the next file, or io.EOF at the archive's proper end. Hard links come last, as the files that they
// link to, and have no content to read. The entry lacks what the reader cannot know of the archive as it is stored.
func (t *TarReader) Next() (entry Entry, hasContent bool, err error) {
	for !t.ended {
		start, header, err := t.nextHeader()
		if err != nil {
			return Entry{}, false, err
		}
		if header == nil {
			t.ended = true
			// In this order, one more pass can serve them all.
			slices.SortStableFunc(t.links, func(a, b Entry) int { return cmp.Compare(a.Member.Start, b.Member.Start) })
		} else if entry, isFile := t.take(start, header); isFile {
			return entry, true, nil
		}
	}
	if len(t.links) == 0 {
		return Entry{}, false, io.EOF
	}
	entry, t.links = t.links[0], t.links[1:]
	return entry, false, nil
}

// take notes a header, and returns its entry if it is that of a file with content.
func (t *TarReader) take(start model.Bytes, header *tar.Header) (entry Entry, isFile bool) {
	name := cleanName(header.Name)
	switch kind := header.Typeflag; {
	case !isData(name) || !slices.Contains(fileKinds, kind):
		// Directories, and the labels and notes that some programs add, are not files.
	case kind == tar.TypeReg || kind == tar.TypeCont || kind == tar.TypeGNUSparse:
		size := model.Bytes(header.Size)
		entry = Entry{
			Size:     size,
			Modified: header.ModTime.UTC(),
			Member:   model.Member{Format: model.Tar, Start: start, End: t.counted.Count + size, HeaderSum: headerSum(header)},
		}
		entry.AfterLink = len(t.links) > 0
		entry.setName(t.names.take(name))
		t.files[name] = entry
		return entry, true
	case kind == tar.TypeLink:
		link, found := t.files[cleanName(header.Linkname)]
		if !found {
			t.Skipped++
			break
		}
		link.AfterLink = true
		link.setName(t.names.take(name))
		t.links = append(t.links, link)
	default:
		t.Skipped++
	}
	return Entry{}, false
}

func (t *TarReader) Read(p []byte) (int, error) { return t.content.Read(p) }

// ReadAll returns the content of the entry that Next has just returned, and gives the entry its digest.
// Tar keeps no checksum, and without one a member could change in a later archive and look the same.
func (t *TarReader) ReadAll(entry *Entry) ([]byte, error) {
	content := make([]byte, entry.Size)
	if _, err := io.ReadFull(t.content, content); err != nil {
		return nil, explainEOF(err)
	}
	entry.Digest = model.NewDigest(model.CRC32, binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(content)))
	if t.files[entry.Name].Member == entry.Member {
		t.files[entry.Name] = *entry
	}
	return content, nil
}

// nextHeader returns no header at the archive's end.
func (t *TarReader) nextHeader() (start model.Bytes, header *tar.Header, err error) {
	if err := t.skipContent(); err != nil {
		return 0, nil, explainEOF(err)
	}
	// Archives that have been joined with cat go on after their empty blocks.
	block, err := t.blocks.Peek(blockSize)
	for bytes.Equal(block, zeroBlock[:]) {
		t.sawEnd = true
		_ = t.counted.Skip(blockSize) // It is in the buffer.
		block, err = t.blocks.Peek(blockSize)
	}
	start = t.counted.Count
	if err == nil {
		// Each member has a reader of its own, as when it is fetched again from its offset.
		member := tar.NewReader(&t.counted)
		header, err = member.Next()
		t.content = member
	}
	switch {
	case header != nil && header.Size > maxHoles && isSparse(header):
		return 0, nil, fmt.Errorf("%q is a sparse file of more than the limit of 1TiB: pack the archive without it", header.Name)
	case header != nil: // The only error can be that its name is unsafe, and every name is cleaned.
		t.sawEnd = false
		return start, header, nil
	case t.sawEnd:
		return 0, nil, t.readToEnd(start, err)
	case start == 0 && (errors.Is(err, tar.ErrHeader) || err == io.EOF):
		return 0, nil, ErrNotArchive
	case errors.Is(err, tar.ErrHeader):
		return 0, nil, fmt.Errorf("the archive is damaged: it has no header at byte %d", start)
	}
	return 0, nil, explainEOF(err)
}

func (t *TarReader) skipContent() error {
	if t.content == nil {
		return nil
	}
	if _, err := io.Copy(io.Discard, t.content); err != nil {
		return err
	}
	t.content = nil
	return t.counted.Skip(t.counted.Count.RoundUp(blockSize) - t.counted.Count)
}

// readToEnd takes the error that followed the empty blocks, and where they ended. It reads
// whatever is left, because the checksums of the whole archive are checked at its end.
func (t *TarReader) readToEnd(zerosEnd model.Bytes, err error) error {
	if errors.Is(err, tar.ErrHeader) {
		err = t.skipTrailer(zerosEnd)
	}
	isPadding := errors.Is(err, gzip.ErrHeader) // Tapes and some programs add zeros after the compressed stream.
	if err == io.EOF || isPadding {             //nolint:errorlint // One that is wrapped is from the network.
		return nil
	}
	return explainEOF(err)
}

// skipTrailer reads up to the first error, which is io.EOF at the end. A header on the way shows that the empty
// blocks were a hole, such as an unfinished download leaves, and that the members after it would be missed.
func (t *TarReader) skipTrailer(zerosEnd model.Bytes) error {
	for {
		block, err := t.blocks.Peek(blockSize)
		if err != nil {
			return err
		}
		if bytes.HasPrefix(block[magicOffset:], []byte(magic)) {
			return fmt.Errorf("the archive is damaged: it has only zeros before byte %d, and more members after that", zerosEnd)
		}
		_, _ = t.blocks.Discard(blockSize) // It is in the buffer.
	}
}

func isSparse(h *tar.Header) bool {
	return h.Typeflag == tar.TypeGNUSparse || h.PAXRecords["GNU.sparse.major"]+h.PAXRecords["GNU.sparse.numblocks"] != ""
}

func headerSum(h *tar.Header) uint32 {
	text := binary.AppendVarint([]byte(h.Name), h.Size)
	return crc32.ChecksumIEEE(binary.AppendVarint(text, h.ModTime.Unix()))
}

func openTarMember(archive io.Reader, m *model.Member) (io.ReadCloser, error) {
	member := tar.NewReader(archive)
	header, err := member.Next()
	switch {
	case errors.Is(err, tar.ErrHeader) || header != nil && headerSum(header) != m.HeaderSum:
		return nil, ErrMoved
	case header == nil:
		return nil, err
	}
	return io.NopCloser(member), nil
}

// A CountingReader knows how far into an archive it is.
type CountingReader struct {
	io.Reader
	Count model.Bytes
}

func (r *CountingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.Count += model.Bytes(n)
	return n, err
}

// Skip reads past the next n bytes.
func (r *CountingReader) Skip(n model.Bytes) error {
	_, err := io.CopyN(io.Discard, r, int64(n))
	return explainEOF(err)
}
