package s3

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// MinIO makes its tags as Amazon does, so it stands in for Amazon here.
func TestAnObjectInEqualPartsHasADigest(t *testing.T) {
	testbed.Slow(t)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: testbed.MinIO(t).Address})
	proxy.ModifyResponse = func(response *http.Response) error {
		response.Header.Set("Server", "AmazonS3")
		return nil
	}
	amazon := httptest.NewServer(proxy)
	defer amazon.Close()
	d := door(amazon.Listener.Addr().String(), testbed.S3Secret)
	u, err := url.Parse(d.Root + "/object")
	must(t, err)
	dialled, err := d.Dialer.Dial(t.Context(), u)
	must(t, err)
	defer dialled.Close()
	c := dialled.(*conn)

	const part = remote.SmallestPart
	for _, tc := range []struct {
		sizes []int64
		equal bool
	}{{[]int64{part, part, 7}, true}, {[]int64{part, part}, true}, {[]int64{9}, true}, {[]int64{part, part + 1, 7}, false}} {
		replace := remote.WriteOptions{Replace: true}
		upload, err := c.Begin(t.Context(), u, replace)
		must(t, err)
		var content []byte
		receipts := make([]string, len(tc.sizes))
		for i, size := range tc.sizes {
			data := make([]byte, size)
			_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(data)
			content = append(content, data...)
			section := io.NewSectionReader(bytes.NewReader(data), 0, size)
			receipts[i], err = c.PutPart(t.Context(), u, remote.Part{Upload: upload, Index: i, Content: section})
			must(t, err)
		}
		must(t, c.Join(t.Context(), u, upload, receipts, replace))

		for _, r := range []remote.Request{{URL: u}, {URL: u, Length: 5, SizeHint: model.Bytes(len(content))}} {
			body, err := c.Open(t.Context(), r)
			must(t, err)
			must(t, body.Close())
			var want model.Digest
			if algorithm := model.MD5OfParts(tc.sizes[0]); tc.equal {
				h := algorithm.New()
				h.Write(content[:3])
				h.Write(content[3:])
				want = model.NewDigest(algorithm, h.Sum(nil))
			}
			if body.Digest != want {
				t.Errorf("parts of %v give the digest %q; want %q", tc.sizes, body.Digest, want)
			}
		}
	}
}
