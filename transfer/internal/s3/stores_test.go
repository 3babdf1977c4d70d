package s3

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

func object(name string) *url.URL {
	return &url.URL{Scheme: "s3", Host: testbed.S3Bucket, Path: "/" + name}
}

func dial(t *testing.T, o remote.Options) *conn {
	stream, err := New(remote.NewAccess(o)).Dial(t.Context(), object(""))
	must(t, err)
	t.Cleanup(func() { stream.Close() })
	return stream.(*conn)
}

// behind stands before a MinIO, and refuses the requests for which refuse gives a status, as other stores would.
func behind(t *testing.T, s testbed.S3Server, refuse func(*http.Request) (status int, code string)) []string {
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.Address})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, code := refuse(r)
		if status == 0 {
			forward.ServeHTTP(w, r)
			return
		}
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>No</Message></Error>", code)
	}))
	t.Cleanup(front.Close)
	return testbed.S3Env(front.Listener.Addr().String())
}

func text(content string) *io.SectionReader {
	return io.NewSectionReader(strings.NewReader(content), 0, int64(len(content)))
}

func TestAgainstMinIO(t *testing.T) {
	s := testbed.MinIO(t)
	s.Write(t, "file", []byte("data"))
	for name, test := range map[string]func(*testing.T, testbed.S3Server){
		"every object comes with its digest":         everyObjectComesWithItsDigest,
		"a store without conditions takes uploads":   aStoreWithoutConditionsTakesUploads,
		"many uploads need no lookup each":           manyUploadsNeedNoLookupEach,
		"a requester pays only by consent":           aRequesterPaysOnlyByConsent,
		"expired keys are awaited, even on HEAD":     expiredKeysAreAwaitedEvenOnHEAD,
		"a source of keys that fails is awaited":     aSourceOfKeysThatFailsIsAwaited,
		"an upload keeps its time where rclone does": anUploadKeepsItsTime,
	} {
		t.Run(name, func(t *testing.T) {
			environment(t, testbed.S3Env(s.Address)...)
			test(t, s)
		})
	}
}

func everyObjectComesWithItsDigest(t *testing.T, s testbed.S3Server) {
	content := make([]byte, remote.SmallestPart+1000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	size := model.Bytes(len(content))
	s.Write(t, "plain", content)
	summing, err := minio.New(s.Address, &minio.Options{
		Creds: credentials.NewStaticV4(testbed.S3Key, testbed.S3Secret, ""), TrailingHeaders: true,
	})
	must(t, err)
	_, err = summing.PutObject(t.Context(), testbed.S3Bucket, "parts", bytes.NewReader(content), int64(size),
		minio.PutObjectOptions{PartSize: remote.SmallestPart, Checksum: minio.ChecksumCRC64NVME})
	must(t, err)

	c := dial(t, remote.Options{})
	for name, algorithm := range map[string]model.Algorithm{"plain": model.MD5, "parts": model.CRC64NVME} {
		hash := algorithm.New()
		hash.Write(content)
		for _, r := range []remote.Request{{}, {Length: 100}, {Length: 100, SizeHint: size}, {Length: 2 * size}} {
			r.URL = object(name)
			body, err := c.Open(t.Context(), r)
			must(t, err)
			if body.Close(); body.Digest != model.NewDigest(algorithm, hash.Sum(nil)) {
				t.Errorf("%+v came with the digest %q", r, body.Digest)
			}
		}
	}
}

// Backblaze B2 is such a store.
func aStoreWithoutConditionsTakesUploads(t *testing.T, s testbed.S3Server) {
	environment(t, behind(t, s, func(r *http.Request) (int, string) {
		if r.Header.Get("If-None-Match")+r.Header.Get("X-Amz-Checksum-Mode") != "" {
			return http.StatusNotImplemented, "NotImplemented"
		}
		return 0, ""
	})...)
	must(t, dial(t, remote.Options{}).Put(t.Context(), object("new"), text("data"), remote.WriteOptions{}))
	if got, err := get(t, remote.Options{}, "new"); got != "data" {
		t.Errorf("got %q, %v", got, err)
	}
}

func aRequesterPaysOnlyByConsent(t *testing.T, s testbed.S3Server) {
	variables := behind(t, s, func(r *http.Request) (int, string) {
		if !strings.Contains(r.Header.Get("Authorization"), "x-amz-request-payer") {
			return http.StatusForbidden, "AccessDenied"
		}
		return 0, ""
	})
	environment(t, variables...)
	if _, err := get(t, remote.Options{}, "file"); !strings.Contains(fmt.Sprint(err), "`requester_pays`") {
		t.Errorf("without consent, got %v", err)
	}
	c := dial(t, remote.Options{RequesterPays: true})
	must(t, c.List(t.Context(), object(""), func(remote.Entry) error { return nil }))
	must(t, c.Put(t.Context(), object("paid"), text("data"), remote.WriteOptions{}))
	environment(t, append(variables, "AWS_REQUEST_PAYER=requester")...)
	if got, err := get(t, remote.Options{}, "paid"); got != "data" {
		t.Errorf("got %q, %v", got, err)
	}
}

func expiredKeysAreAwaitedEvenOnHEAD(t *testing.T, s testbed.S3Server) {
	environment(t, behind(t, s, func(*http.Request) (int, string) { return http.StatusBadRequest, "ExpiredToken" })...)
	if _, err := dial(t, remote.Options{}).StatObject(t.Context(), object("file")); !remote.Is(err, remote.Expired) {
		t.Errorf("got %v", err)
	}
}

func aSourceOfKeysThatFailsIsAwaited(t *testing.T, s testbed.S3Server) {
	file := filepath.Join(t.TempDir(), "keys")
	keys := fmt.Appendf(nil, `{"Version": 1, "AccessKeyId": %q, "SecretAccessKey": %q, "Expiration": "2001-01-01T00:00:00Z"}`,
		testbed.S3Key, testbed.S3Secret)
	testbed.WriteFile(t, file, keys, 0o600)
	environment(t, "AWS_ENDPOINT_URL=http://"+s.Address, "config=[default]\ncredential_process = cat "+file+" 2>/dev/null")
	c := dial(t, remote.Options{})
	stat := func() error {
		_, err := c.StatObject(t.Context(), object("file"))
		return err
	}
	must(t, stat())
	must(t, os.Remove(file))
	if err := stat(); !remote.Is(err, remote.Expired) {
		t.Errorf("got %v", err)
	}
	testbed.WriteFile(t, file, keys, 0o600)
	must(t, stat())
}

func anUploadKeepsItsTime(t *testing.T, s testbed.S3Server) {
	options := remote.WriteOptions{ModTime: time.Unix(1_000_000_000, 0)}
	must(t, dial(t, remote.Options{}).Put(t.Context(), object("dated"), text("data"), options))
	stored, err := s.Client.StatObject(t.Context(), testbed.S3Bucket, "dated", minio.StatObjectOptions{})
	if got := stored.Metadata.Get("X-Amz-Meta-Mtime"); got != "1000000000" {
		t.Errorf("its time is %q, %v", got, err)
	}
}

func manyUploadsNeedNoLookupEach(t *testing.T, s testbed.S3Server) {
	const uploads = 60
	for dir, enforces := range map[string]bool{"strict/": true, "lax/": false} {
		var lookups atomic.Int32
		environment(t, behind(t, s, func(r *http.Request) (int, string) {
			if r.Method == http.MethodHead {
				lookups.Add(1)
			}
			if r.Header.Get("If-None-Match") != "" && !enforces {
				return http.StatusOK, ""
			}
			return 0, ""
		})...)
		s.Write(t, dir+"old", nil)
		c := dial(t, remote.Options{})
		isFree := func(name string) bool {
			_, err := c.StatObject(t.Context(), object(dir+name))
			return remote.Is(err, remote.Missing)
		}
		for i := range uploads {
			if !isFree(fmt.Sprint(i)) {
				t.Fatalf("%s%d is said to be taken", dir, i)
			}
			must(t, c.Put(t.Context(), object(fmt.Sprint(dir, i)), text("data"), remote.WriteOptions{}))
		}
		if n := lookups.Load(); enforces != (n < uploads/2) {
			t.Errorf("%s took %d lookups", dir, n)
		}
		if isFree("old") || enforces && (isFree("0") || isFree(fmt.Sprint(uploads-1))) {
			t.Errorf("a name in %s is said to be free", dir)
		}
	}
}
