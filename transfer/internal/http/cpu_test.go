package http

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// A load is one file, fetched again and again into a local one.
type load struct {
	url, local string
	requests   int
	ca         testbed.Identity
}

// BenchmarkCPU compares the CPU time of a request through our Transport with that through net/http's.
func BenchmarkCPU(b *testing.B) {
	ca := testbed.NewCA(b)
	b.Setenv("X509_CERT_DIR", ca.CertFile)
	const keepAlive = "keepalive_requests 1000000;"
	servers := []testbed.Server{testbed.Nginx(b, keepAlive), testbed.NginxTLS(b, ca, keepAlive)}
	clients := []struct {
		name  string
		fetch func(*testing.B, load)
	}{{"ours", fetchWithOurs}, {"net-http", fetchWithStandard}}
	for _, s := range servers {
		for _, file := range []struct {
			name           string
			size, requests int
		}{{"1kB", 1e3, 5000}, {"100MB", 100e6, 5}} {
			s.Write(b, file.name, make([]byte, file.size))
			l := load{url: s.URL + file.name, local: filepath.Join(b.TempDir(), "copy"), requests: file.requests, ca: ca}
			for _, client := range clients {
				b.Run(parse(b, s.URL).Scheme+"/"+file.name+"/"+client.name, func(b *testing.B) {
					before := cpuTime(b)
					for b.Loop() {
						client.fetch(b, l)
					}
					b.ReportMetric(float64((cpuTime(b)-before).Microseconds())/float64(b.N*l.requests), "cpu-µs/request")
				})
			}
		}
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// each calls fetch once for each request, with the local file at its start.
func (l load) each(b *testing.B, fetch func(file *os.File, buffer []byte)) {
	file, err := os.Create(l.local)
	must(b, err)
	defer file.Close()
	buffer := make([]byte, 256<<10)
	for range l.requests {
		_, err := file.Seek(0, io.SeekStart)
		must(b, err)
		fetch(file, buffer)
	}
}

// fetchWithOurs lets the kernel move what it can, as the engine does.
func fetchWithOurs(b *testing.B, l load) {
	u := parse(b, l.url)
	conn, err := New(remote.NewAccess(remote.Options{})).Dial(b.Context(), u)
	must(b, err)
	defer conn.Close()
	l.each(b, func(file *os.File, buffer []byte) {
		body, err := conn.Open(b.Context(), remote.Request{URL: u})
		must(b, err)
		_, err = io.CopyBuffer(struct{ io.Writer }{file}, io.LimitReader(body, pageSample), buffer)
		must(b, err)
		splicer := body.ReadCloser.(remote.Splicer)
		if socket, left := splicer.Socket(); left > 1 {
			n, err := io.CopyN(file, socket.(io.Reader), int64(left-1))
			must(b, err)
			splicer.Took(model.Bytes(n))
		}
		_, err = io.CopyBuffer(struct{ io.Writer }{file}, body, buffer)
		must(b, errors.Join(err, body.Close()))
	})
}

func fetchWithStandard(b *testing.B, l load) {
	roots := x509.NewCertPool()
	roots.AddCert(l.ca.Cert)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableCompression: true, ReadBufferSize: pageSample}
	defer transport.CloseIdleConnections()
	u := parse(b, l.url)
	l.each(b, func(file *os.File, buffer []byte) {
		response, err := transport.RoundTrip(request{method: http.MethodGet}.build(b.Context(), u))
		must(b, err)
		_, err = io.CopyBuffer(struct{ io.Writer }{file}, response.Body, buffer)
		must(b, errors.Join(err, response.Body.Close()))
	})
}
