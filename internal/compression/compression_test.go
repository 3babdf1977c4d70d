package compression

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/sluice/sluice/internal/testbed"
)

func decompress(data []byte) (string, error) { return decompressFrom(bytes.NewReader(data)) }

// decompressFrom stops after a mebibyte, since a fuzzed stream may unpack to any size.
func decompressFrom(in io.Reader) (string, error) {
	stored := bufio.NewReader(in)
	format, err := Detect(stored)
	if err != nil {
		return "", err
	}
	content, err := format.NewReader(stored)
	if err != nil {
		return "", err
	}
	defer content.Close()
	text, err := io.ReadAll(io.LimitReader(content, 1<<20))
	return string(text), err
}

func TestAStreamThatIsCutAnywhereIsAnError(t *testing.T) {
	text := strings.Repeat("some text\n", 100)
	for _, extension := range testbed.Compressions {
		data := testbed.Compress(t, extension, []byte(text))
		if got, err := decompress(data); got != text || err != nil {
			t.Errorf("%s gave %d bytes: %v", extension, len(got), err)
		}
		for cut := signatureSize; cut < len(data); cut++ {
			if _, err := decompress(data[:cut]); err == nil || errors.Is(err, io.EOF) {
				t.Errorf("%s, cut to %d bytes of %d, ended in %v", extension, cut, len(data), err)
			}
		}
	}
}

// Whatever the bytes, they give the same content however they arrive, or else an error.
func FuzzDecompress(f *testing.F) {
	for _, extension := range testbed.Compressions {
		f.Add(testbed.Compress(f, extension, []byte(strings.Repeat("some text\n", 20))))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		whole, err := decompress(data)
		slow, slowErr := decompressFrom(iotest.OneByteReader(bytes.NewReader(data)))
		if (err == nil) != (slowErr == nil) || err == nil && slow != whole {
			t.Fatalf("whole it gives %d bytes, %v; a byte at a time, %d, %v", len(whole), err, len(slow), slowErr)
		}
	})
}
