package archive

import (
	"archive/zip"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/sluice/sluice/model"
)

const (
	encryptedFlag = 1
	// maxLocalHeader is the longest that a member's own header can be, with its name and its extra field.
	maxLocalHeader = localHeaderSize + 2*0xffff
)

// A ZipIndex is the members of a zip archive.
type ZipIndex struct {
	// Entries are in the order in which they are stored.
	Entries []Entry
	// Skipped counts the symbolic links and the special files.
	Skipped int
}

// ReadZipIndex reads the end of a zip archive, and no other part of it.
func ReadZipIndex(r io.ReaderAt, size model.Bytes) (ZipIndex, error) {
	source := &indexSource{ReaderAt: r}
	reader, err := zip.NewReader(source, int64(size))
	if errors.Is(err, zip.ErrFormat) || errors.Is(err, io.ErrUnexpectedEOF) {
		return ZipIndex{}, errors.New("it has no zip index at its end: it is truncated, or is one part of a split archive")
	}
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // Every name is cleaned below.
		return ZipIndex{}, err
	}
	type placedFile struct {
		*zip.File
		start model.Bytes
	}
	files := make([]placedFile, len(reader.File))
	for i, f := range reader.File {
		files[i] = placedFile{f, source.headerOffset(f)}
	}
	slices.SortStableFunc(files, func(a, b placedFile) int { return cmp.Compare(a.start, b.start) })

	index := ZipIndex{Entries: make([]Entry, 0, len(files))}
	names := make(uniqueNames, len(files))
	for i, f := range files {
		name := zipName(f.Name)
		if f.Mode().IsDir() || strings.HasSuffix(f.Name, `\`) || !isData(name) {
			continue
		}
		if !f.Mode().IsRegular() {
			index.Skipped++
			continue
		}
		// The index does not say how long a member's header is, but the member ends before the next begins.
		end := size
		if i+1 < len(files) {
			end = files[i+1].start
		}
		entry := zipEntry(f.File, f.start, end, size)
		entry.setName(names.take(name))
		index.Entries = append(index.Entries, entry)
	}
	return index, nil
}

func zipEntry(f *zip.File, start, end, archiveSize model.Bytes) Entry {
	packed := model.Bytes(f.CompressedSize64)
	entry := Entry{
		Size:     model.Bytes(f.UncompressedSize64),
		Modified: f.Modified.UTC(),
		Digest:   model.NewDigest(model.CRC32, binary.BigEndian.AppendUint32(nil, f.CRC32)),
		Member: model.Member{
			Format:      model.Zip,
			Start:       start,
			End:         min(end, start+maxLocalHeader+packed),
			Method:      f.Method,
			Packed:      packed,
			ArchiveSize: archiveSize,
		},
	}
	switch {
	case f.Flags&encryptedFlag != 0:
		entry.Problem = "it is encrypted: unpack the archive with unzip, or pack it again with no password"
	case zipDecoders[f.Method] == nil:
		entry.Problem = fmt.Sprintf("it is compressed by zip's method %d, which cannot be read: pack it again with zip", f.Method)
	case f.UncompressedSize64 > 1<<60 || start < 0 || packed < 0 || end > archiveSize || packed > end-start-localHeaderSize:
		entry.Problem = "the archive's index gives it an impossible size or place: the archive is damaged"
	}
	return entry
}

// zipName reads a name as Windows may have written it: with backslashes, and in the format's own code page.
func zipName(name string) string {
	if !utf8.ValidString(name) {
		name, _ = charmap.CodePage437.NewDecoder().String(name) // Every byte has a meaning in it.
	}
	return cleanName(strings.ReplaceAll(name, `\`, "/"))
}

// An indexSource is the archive as package zip sees it. That package does not say where a
// member's header is, but it tries to read it there, so the source notes the place and refuses.
type indexSource struct {
	io.ReaderAt
	refusing bool
	offset   int64
}

func (s *indexSource) ReadAt(p []byte, offset int64) (int, error) {
	if !s.refusing {
		return s.ReaderAt.ReadAt(p, offset)
	}
	s.offset = offset
	return 0, errors.ErrUnsupported
}

func (s *indexSource) headerOffset(f *zip.File) model.Bytes {
	s.refusing = true
	_, _ = f.DataOffset() // It fails, because its read is refused.
	return model.Bytes(s.offset)
}
