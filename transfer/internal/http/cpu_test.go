package http

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/transfer/remote"
)

func ownCPU(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkCPU compares the client's CPU time for each request with curl's. Both discard what they read.
func BenchmarkCPU(b *testing.B) {
	ca, curl := testbed.NewCA(b), testbed.Program(b, "curl")
	b.Setenv("X509_CERT_DIR", ca.CertFile)
	const keepAlive = "keepalive_requests 1000000;"
	for scheme, s := range map[string]testbed.Server{"http": testbed.Nginx(b, keepAlive), "https": testbed.NginxTLS(b, ca, keepAlive)} {
		for name, load := range map[string]struct{ size, requests int }{"1kB": {1e3, 10_000}, "100MB": {100e6, 10}} {
			s.Write(b, name, make([]byte, load.size))
			measure := func(tool string, run func(*testing.B) time.Duration) {
				b.Run(scheme+"/"+name+"/"+tool, func(b *testing.B) {
					var cpu time.Duration
					for b.Loop() {
						cpu += run(b)
					}
					b.ReportMetric(float64(cpu.Microseconds())/float64(b.N*load.requests), "cpu-µs/request")
				})
			}
			measure("sluice", func(b *testing.B) time.Duration {
				before := ownCPU(b)
				discard(b, s.URL+name, load.requests)
				return ownCPU(b) - before
			})
			measure("curl", func(b *testing.B) time.Duration {
				cmd := exec.Command(curl, "-fsS", "--cacert", ca.CertFile, fmt.Sprintf("%s%s?[1-%d]", s.URL, name, load.requests))
				must(b, cmd.Run())
				return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			})
		}
	}
}

func discard(b *testing.B, location string, times int) {
	u, buffer := parse(b, location), make([]byte, 256<<10)
	conn, err := New(remote.NewAccess(remote.Options{})).Dial(b.Context(), u)
	must(b, err)
	defer conn.Close()
	for range times {
		body, err := conn.Open(b.Context(), remote.Request{URL: u})
		must(b, err)
		_, err = io.CopyBuffer(struct{ io.Writer }{io.Discard}, body, buffer)
		must(b, errors.Join(err, body.Close()))
	}
}
