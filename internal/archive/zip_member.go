package archive

import (
	"archive/zip"
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/ulikunitz/xz/lzma"

	"github.com/sluice/sluice/internal/compression"
	"github.com/sluice/sluice/model"
)

// The fixed part of the header that comes before each member's data.
const (
	localHeaderSize      = 30
	localHeaderSignature = "PK\x03\x04"
	nameLengthOffset     = 26
	extraLengthOffset    = 28
)

// zipDecoders is keyed by the numbers that the zip format gives to compression methods.
var zipDecoders = map[uint16]func(io.Reader) (io.ReadCloser, error){
	zip.Store:   compression.None.NewReader,
	zip.Deflate: newInflater,
	12:          compression.Bzip2.NewReader,
	14:          newLZMAReader,
	93:          compression.Zstd.NewReader,
	95:          compression.XZ.NewReader,
}

// BeginsZip says whether some first bytes of a file are those of a zip archive.
func BeginsZip(start []byte) bool { return bytes.HasPrefix(start, []byte(localHeaderSignature)) }

func openZipMember(archive io.Reader, m *model.Member) (io.ReadCloser, error) {
	var header [localHeaderSize]byte
	if _, err := io.ReadFull(archive, header[:]); err != nil {
		return nil, err
	}
	if !BeginsZip(header[:]) {
		return nil, ErrMoved
	}
	nameLength := int64(binary.LittleEndian.Uint16(header[nameLengthOffset:]))
	extraLength := int64(binary.LittleEndian.Uint16(header[extraLengthOffset:]))
	if _, err := io.CopyN(io.Discard, archive, nameLength+extraLength); err != nil {
		return nil, err
	}
	return zipDecoders[m.Method](io.LimitReader(archive, int64(m.Packed)))
}

// An inflater is used for one member after another, since making one costs more than a small member does.
type inflater struct {
	io.ReadCloser
	input *bufio.Reader
}

var inflaters = sync.Pool{New: func() any {
	input := bufio.NewReaderSize(nil, 64<<10)
	return &inflater{flate.NewReader(input), input}
}}

func newInflater(r io.Reader) (io.ReadCloser, error) {
	f := inflaters.Get().(*inflater)
	f.input.Reset(r)
	return f, f.ReadCloser.(flate.Resetter).Reset(f.input, nil)
}

func (f *inflater) Close() error {
	f.input.Reset(nil)
	inflaters.Put(f)
	return nil
}

// newLZMAReader reads what Python's zipfile and 7-Zip write. They put a header of
// their own before the stream's properties, and mark its end in place of giving its size.
func newLZMAReader(r io.Reader) (io.ReadCloser, error) {
	const zipHeaderSize, propertiesSize, sizeSize = 4, 5, 8
	start := make([]byte, zipHeaderSize+propertiesSize)
	if _, err := io.ReadFull(r, start); err != nil {
		return nil, err
	}
	unknownSize := bytes.Repeat([]byte{0xff}, sizeSize)
	stream := io.MultiReader(bytes.NewReader(start[zipHeaderSize:]), bytes.NewReader(unknownSize), r)
	decoder, err := lzma.NewReader(bufio.NewReader(stream))
	return io.NopCloser(decoder), err
}
