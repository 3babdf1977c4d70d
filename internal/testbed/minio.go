package testbed

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed/wire"
)

// The keys and the bucket of every MinIO.
const (
	S3Key    = "testkey"
	S3Secret = "test/secret+123"
	S3Bucket = "data"
)

// An S3Server is MinIO with one private bucket.
type S3Server struct {
	// URL is the bucket's, with a final slash.
	URL     string
	Address string
	Client  *minio.Client
	bucket  string
}

// MinIO starts a server. The variables, such as "MINIO_REGION=north", are added to its environment.
func MinIO(t testing.TB, variables ...string) S3Server {
	t.Helper()
	return startMinIO(t, nil, variables)
}

// MinIOAt is MinIO at one end of a wire. Its Client connects from that same end.
func MinIOAt(t testing.TB, end *wire.End) S3Server {
	t.Helper()
	transport := &http.Transport{DialContext: func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		err = end.Enter(func() error {
			conn, err = new(net.Dialer).DialContext(ctx, network, address)
			return err
		})
		return conn, err
	}}
	t.Cleanup(transport.CloseIdleConnections)
	return At(t, end, func() S3Server { return startMinIO(t, transport, nil) })
}

// startMinIO reaches the server through transport, or through the usual one if that is nil.
func startMinIO(t testing.TB, transport http.RoundTripper, variables []string) S3Server {
	t.Helper()
	program, dir := Program(t, "minio"), t.TempDir()
	var s S3Server
	s.Address = Serve(t, func(port int) *exec.Cmd {
		server := exec.Command(program, "server", "--quiet", "--address", fmt.Sprint("127.0.0.1:", port), dir+"/data")
		server.Env = append([]string{
			"HOME=" + dir, "MINIO_ROOT_USER=" + S3Key, "MINIO_ROOT_PASSWORD=" + S3Secret,
			"MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_API_ODIRECT=off", "MINIO_DRIVE_SYNC=off",
		}, variables...)
		return server
	})
	client := &http.Client{Transport: transport}
	Await(t, "MinIO is ready", func() bool {
		response, err := client.Get("http://" + s.Address + "/minio/health/cluster")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	var err error
	s.Client, err = minio.New(s.Address, &minio.Options{Creds: credentials.NewStaticV4(S3Key, S3Secret, ""), Transport: transport})
	must(t, err)
	return s.WithBucket(t, S3Bucket)
}

// WithBucket makes a private bucket, and returns the server as it is seen through that.
func (s S3Server) WithBucket(t testing.TB, name string) S3Server {
	t.Helper()
	must(t, s.Client.MakeBucket(t.Context(), name, minio.MakeBucketOptions{}))
	s.URL, s.bucket = "s3://"+name+"/", name
	return s
}

// Write stores an object.
func (s S3Server) Write(t testing.TB, name string, content []byte) {
	t.Helper()
	_, err := s.Client.PutObject(t.Context(), s.bucket, name, bytes.NewReader(content), int64(len(content)),
		minio.PutObjectOptions{DisableContentSha256: true})
	must(t, err)
}

// Read returns an object's content.
func (s S3Server) Read(name string) ([]byte, error) {
	object, err := s.Client.GetObject(context.Background(), s.bucket, name, minio.GetObjectOptions{})
	if err != nil {
		return nil, err
	}
	defer object.Close()
	return io.ReadAll(object)
}

// Over returns the address of the server across a link.
func (s S3Server) Over(t testing.TB, l *link.Link) string {
	t.Helper()
	return Server{Address: s.Address}.Over(t, l).Address
}

// S3Env is the environment that reaches a MinIO at address.
func S3Env(address string) []string {
	return []string{"AWS_ENDPOINT_URL=http://" + address, "AWS_ACCESS_KEY_ID=" + S3Key, "AWS_SECRET_ACCESS_KEY=" + S3Secret}
}
