package compression

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
)

func decompress(data []byte) (string, error) {
	stored := bufio.NewReader(bytes.NewReader(data))
	format, err := Detect(stored)
	if err != nil {
		return "", err
	}
	content, err := format.NewReader(stored)
	if err != nil {
		return "", err
	}
	defer content.Close()
	text, err := io.ReadAll(content)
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
