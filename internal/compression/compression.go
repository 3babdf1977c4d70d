// Package compression reads gzip, zstd, bzip2 and xz, for tar archives, for
// the members of zip archives and for the files that pipelines read.
package compression

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"io"
	"path"
	"regexp"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
)

// A Format is a way of compressing a stream.
type Format string

// The formats that can be read. None stands for data that is not compressed.
const (
	None  Format = ""
	Gzip  Format = "gzip"
	Zstd  Format = "zstd"
	Bzip2 Format = "bzip2"
	XZ    Format = "xz"
)

// maxWindow is what `zstd --long=31` needs, and more than xz ever does. Only the window that a file states takes memory.
const maxWindow = 1 << 31

// signatureSize is how many bytes Detect looks at.
const signatureSize = 10

// Text may well begin with "BZh", so the mark of the first block, or of the end, must follow.
var bzip2Signature = regexp.MustCompile(`^BZh[1-9](1AY&SY|\x17rE8P)`)

// Detect tells the format from the next bytes of r, and leaves them unread.
func Detect(r *bufio.Reader) (Format, error) {
	start, err := r.Peek(signatureSize)
	if err != nil && err != io.EOF {
		return None, err
	}
	// The parallel form of zstd begins its files with a frame that is to be skipped.
	isSkippableFrame := len(start) > 4 && start[0]&0xf0 == 0x50 && string(start[1:4]) == "\x2a\x4d\x18"
	switch {
	case bytes.HasPrefix(start, []byte("\x1f\x8b\x08")):
		return Gzip, nil
	case bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")) || isSkippableFrame:
		return Zstd, nil
	case bytes.HasPrefix(start, []byte("\xfd7zXZ\x00")):
		return XZ, nil
	case bzip2Signature.Match(start):
		return Bzip2, nil
	}
	return None, nil
}

var byExtension = map[string]Format{
	".gz": Gzip, ".bgz": Gzip, ".tgz": Gzip,
	".zst": Zstd, ".zstd": Zstd, ".tzst": Zstd,
	".bz2": Bzip2, ".tbz": Bzip2, ".tbz2": Bzip2,
	".xz": XZ, ".txz": XZ,
}

// OfName returns the format that a file's name suggests.
func OfName(name string) Format { return byExtension[strings.ToLower(path.Ext(name))] }

// NewReader returns the content of r, which may be several streams one after another.
// Closing the result frees the decoder, and does not close r.
func (f Format) NewReader(r io.Reader) (io.ReadCloser, error) {
	switch f {
	case Gzip:
		return gzip.NewReader(r)
	case Zstd:
		// With more goroutines, Close would wait for a read of r that the network is holding up.
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	case Bzip2:
		return io.NopCloser(bzip2.NewReader(r)), nil
	case XZ:
		decoder, err := xz.NewReader(r, maxWindow)
		return io.NopCloser(xzReader{decoder}), translateXZError(err)
	}
	return io.NopCloser(r), nil
}

// An xzReader reports a stream that ends too soon as the other decoders do.
type xzReader struct{ decoder *xz.Reader }

func (r xzReader) Read(p []byte) (int, error) {
	n, err := r.decoder.Read(p)
	return n, translateXZError(err)
}

func translateXZError(err error) error {
	if errors.Is(err, xz.ErrBuf) {
		return io.ErrUnexpectedEOF
	}
	return err
}
