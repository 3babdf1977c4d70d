package ftp_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/transfer/remote"
)

// BenchmarkRoundTrips reports what a login and a small file cost on a long link.
func BenchmarkRoundTrips(b *testing.B) {
	const rtt = 100 * time.Millisecond
	writable := testbed.VsftpdOptions{Writable: true}
	for _, tc := range []struct {
		name  string
		start func(testing.TB) *testbed.FTPServer
	}{
		{"vsftpd", func(t testing.TB) *testbed.FTPServer { return testbed.Vsftpd(t, writable) }},
		{"ftps", func(t testing.TB) *testbed.FTPServer {
			return testbed.Vsftpd(t, testbed.VsftpdOptions{TLS: testbed.ExplicitTLS, Writable: true})
		}},
		{"vsftpd, sequential", func(t testing.TB) *testbed.FTPServer { return testbed.Vsftpd(t, writable) }},
		{"pyftpdlib", testbed.Pyftpdlib},
		{"gsiftp", testbed.GridFTP},
	} {
		b.Run(tc.name, func(b *testing.B) {
			server, l := tc.start(b), link.New(link.Shape{RTT: rtt})
			defer l.Close()
			server.Write(b, "file", []byte(content))
			root, login := server.Over(l), remote.Credential{}
			if server.CA.Cert != nil {
				login = proxy(b, server.CA, testbed.GridUser)
				login.Origin, login.CA = root, server.CA.CertFile
			}
			d := door(root, login)
			if strings.HasSuffix(tc.name, "sequential") {
				sequential(b, d)
			}
			dial(b, d) // The first contact may cost more.
			began := time.Now()
			conn := dial(b, d)
			loggedIn := time.Since(began)
			for b.Loop() {
				_, _, err := fetch(b, conn, remote.Request{URL: at(b, d, "file")})
				must(b, err)
			}
			began = time.Now()
			for range b.N {
				upload := io.NewSectionReader(strings.NewReader(content), 0, int64(len(content)))
				must(b, conn.(remote.Uploader).Put(b.Context(), at(b, d, "new"), upload, remote.WriteOptions{Replace: true}))
			}
			b.ReportMetric(float64(time.Since(began))/float64(rtt)/float64(b.N), "rtt/upload")
			b.ReportMetric(float64(loggedIn)/float64(rtt), "rtt/login")
			b.ReportMetric(float64(b.Elapsed())/float64(rtt)/float64(b.N), "rtt/file")
		})
	}
}
