package s3

import (
	"io"
	"net/url"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/transfer/remote"
)

// A countingReader counts what is read from it as sent.
type countingReader struct {
	content io.ReaderAt
	sent    int
}

func (r *countingReader) Unmetered() io.ReaderAt { return r.content }

func (r *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.content.ReadAt(p, offset)
	r.sent += n
	return n, err
}

// Bytes that were counted twice would halve an upload's speed under a cap on the rate.
func TestTakingTheDigestOfAnUploadCountsNothingAsSent(t *testing.T) {
	environment(t, testbed.S3Env(testbed.MinIO(t).Address)...)
	u := &url.URL{Scheme: "s3", Host: testbed.S3Bucket, Path: "/new"}
	conn, err := New(remote.NewAccess(remote.Options{})).Dial(t.Context(), u)
	must(t, err)
	defer conn.Close()

	const size = 1000
	source := &countingReader{content: strings.NewReader(strings.Repeat("x", size))}
	must(t, conn.(remote.Uploader).Put(t.Context(), u, io.NewSectionReader(source, 0, size), remote.WriteOptions{}))
	if source.sent != size {
		t.Errorf("%d bytes were counted as sent, want %d", source.sent, size)
	}
}
