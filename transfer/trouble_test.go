package transfer_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/remote"
)

// faults are the ways in which a server fails a request.
var faults = map[string]func(context.Context) error{
	"503":    func(context.Context) error { return remote.Errorf(remote.Busy, "503") },
	"500":    func(context.Context) error { return remote.Errorf(remote.Faulty, "500") },
	"403":    func(context.Context) error { return remote.Errorf(remote.Forbidden, "403") },
	"resets": func(context.Context) error { return io.ErrUnexpectedEOF },
	"silence": func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	},
}

// withFaults runs a test for each fault, on a host that has worked and then fails the requests that fails picks.
func withFaults(t *testing.T, config transfer.Config, test func(t *testing.T, s *site, host *server, fails *atomic.Value)) {
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			testbed.Bubble(t, func(t *testing.T) {
				var fails atomic.Value // a path, or "all"
				host := &server{content: noise(1000, 1), serve: func(ctx context.Context, r remote.Request) error {
					if which := fails.Load(); which == "all" || which == r.URL.Path {
						return fault(ctx)
					}
					return nil
				}}
				config.Stall = 3 * time.Second
				s := newSite(t, network{"a": host}, config)
				s.mustGet(filesOn(1, 1000, "http://a/first"), host.content)
				test(t, s, host, &fails)
			})
		})
	}
}

func TestAHostInTroubleGivesBackItsFilesAndIsClearedWithNobodyAsking(t *testing.T) {
	withFaults(t, transfer.Config{}, func(t *testing.T, s *site, host *server, fails *atomic.Value) {
		fails.Store("all")
		began := time.Now()
		_, err := s.order(filesOn(1, 1000, "http://a")[0], &download{}).wait()
		if took := time.Since(began); !errors.Is(err, transfer.ErrHostDown) || took > 12*time.Second {
			t.Errorf("after %v, the fetch ended with %v", took, err)
		}
		s.client.Close()
		time.Sleep(10 * time.Minute)
		if requests := host.counts().requests; s.trouble() == "" || requests > 150 {
			t.Errorf("after %d requests, the trouble is %q", requests, s.trouble())
		}
		fails.Store("none")
		time.Sleep(20 * time.Second)
		if s.trouble() != "" {
			t.Errorf("the trouble is still %q", s.trouble())
		}
	})
}

func TestNoFileFailsForItsHostsTrouble(t *testing.T) {
	withFaults(t, transfer.Config{}, func(t *testing.T, s *site, host *server, fails *atomic.Value) {
		fails.Store("all")
		time.AfterFunc(10*time.Minute, func() { fails.Store("none") })
		if took := s.mustGet(filesOn(30, 1000, "http://a"), host.content); took > 11*time.Minute {
			t.Errorf("it took %v", took)
		}
	})
}

func TestGivingUpEndsAWait(t *testing.T) {
	withFaults(t, transfer.Config{GiveUp: time.Minute}, func(t *testing.T, s *site, host *server, fails *atomic.Value) {
		fails.Store("all")
		began := time.Now()
		errs := s.getAll(filesOn(30, 1000, "http://a"), nil)
		took := time.Since(began)
		if len(errs) != 30 || !errors.Is(errs[0], transfer.ErrUnreached) || took < time.Minute || took > 70*time.Second {
			t.Errorf("%d files failed after %v: %v", len(errs), took, errs)
		}
		fails.Store("none")
		time.Sleep(20 * time.Second)
		s.mustGet(filesOn(30, 1000, "http://a"), host.content)
	})
}

func TestAFileThatIsRefusedWhileOthersAreServedFailsAlone(t *testing.T) {
	withFaults(t, transfer.Config{}, func(t *testing.T, s *site, host *server, fails *atomic.Value) {
		fails.Store("/f7")
		began := time.Now()
		errs := s.getAll(filesOn(30, 1000, "http://a"), host.content)
		if took := time.Since(began); len(errs) != 1 || errors.Is(errs[0], transfer.ErrUnreached) || took > time.Minute {
			t.Errorf("after %v, the failures are %v", took, errs)
		}
	})
}

func TestAServerThatIsBusyAtRandomFailsNoFile(t *testing.T) {
	for seed := range uint64(10) {
		testbed.Bubble(t, func(t *testing.T) {
			var mu sync.Mutex
			random, share := rand.New(rand.NewPCG(seed, 0)), 0.1+0.08*float64(seed)
			host := &server{content: noise(1000, 1), serve: func(context.Context, remote.Request) error {
				mu.Lock()
				defer mu.Unlock()
				if random.Float64() < share {
					return remote.Errorf(remote.Busy, "503")
				}
				return nil
			}}
			newSite(t, network{"a": host}, transfer.Config{}).mustGet(filesOn(60, 1000, "http://a"), host.content)
		})
	}
}

func TestAnyRetryAfterMakesTheHostWait(t *testing.T) {
	for _, kind := range []remote.Kind{remote.Busy, remote.Faulty, remote.Forbidden, remote.Unusable} {
		testbed.Bubble(t, func(t *testing.T) {
			var refused atomic.Bool
			host := &server{content: noise(1000, 1), serve: func(context.Context, remote.Request) error {
				if refused.Swap(true) {
					return nil
				}
				return &remote.Error{Kind: kind, RetryAfter: time.Hour, Err: errors.New("later")}
			}}
			s := newSite(t, network{"a": host}, transfer.Config{MaxStreams: 1})
			time.AfterFunc(time.Hour-time.Second, func() {
				if requests := host.counts().requests; requests != 1 || s.trouble() == "" {
					t.Errorf("kind %d: %d requests in the wait, and the trouble is %q", kind, requests, s.trouble())
				}
			})
			if took := s.mustGet(filesOn(3, 1000, "http://a"), host.content); took > time.Hour+2*time.Second {
				t.Errorf("kind %d: it took %v", kind, took)
			}
		})
	}
}

func TestAFileThatIsNotReadyWaitsAlone(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		readyAt := time.Now().Add(5 * time.Minute)
		host := &server{content: noise(1000, 1), serve: func(_ context.Context, r remote.Request) error {
			if r.URL.Path == "/tape/f0" && time.Now().Before(readyAt) {
				return &remote.Error{Kind: remote.NotReady, RetryAfter: time.Minute, Err: errors.New("202")}
			}
			return nil
		}}
		s := newSite(t, network{"a": host}, transfer.Config{})
		onTape := s.order(filesOn(1, 1000, "http://a/tape")[0], &download{})
		if took := s.mustGet(filesOn(30, 1000, "http://a"), host.content); took > time.Second {
			t.Errorf("the other files took %v", took)
		}
		if _, err := onTape.wait(); err != nil || host.counts().requests != 30+6 {
			t.Errorf("it ended with %v, after %d requests", err, host.counts().requests-30)
		}
	})
}

func TestAPublishedRateLimitIsKeptTo(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		const quota, files = 20, 70
		var mu sync.Mutex
		var resetAt time.Time
		var used, refused int
		host := &server{content: noise(1e5, 1), serve: func(ctx context.Context, _ remote.Request) error {
			mu.Lock()
			defer mu.Unlock()
			if !time.Now().Before(resetAt) {
				resetAt, used = time.Now().Add(time.Minute), 0
			}
			used++
			remote.ReportRateLimit(ctx, remote.RateLimit{Remaining: max(0, quota-used), Reset: time.Until(resetAt)})
			if used > quota {
				refused++
				return remote.Errorf(remote.Busy, "429")
			}
			return nil
		}}
		took := newSite(t, network{"a": host}, transfer.Config{}).mustGet(filesOn(files, 1e5, "http://a"), host.content)
		if refused > 0 || took > 3*time.Minute+5*time.Second {
			t.Errorf("it took %v, and was refused %d times", took, refused)
		}
	})
}

func TestALaterRunStartsFromWhatAHostAllowed(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		var refusals atomic.Int32
		host := &server{content: noise(1e5, 1), streamRate: 1e6}
		host.greet = func(context.Context, *url.URL) error {
			time.Sleep(time.Duration(host.counts().dials) * time.Microsecond) // They arrive in turn.
			if host.counts().open >= 3 {
				refusals.Add(1)
				return remote.Errorf(remote.Busy, "421")
			}
			return nil
		}
		var known []model.HostMemory
		for _, wantRefusals := range []bool{true, false} {
			refusals.Store(0)
			remember := func(news []model.HostMemory) { known = news }
			s := newSite(t, network{"a": host}, transfer.Config{Known: known, Remember: remember})
			s.mustGet(filesOn(60, 1e5, "ftp://a"), host.content)
			s.Close()
			if (refusals.Load() > 0) != wantRefusals {
				t.Errorf("%d refusals, with %+v", refusals.Load(), known)
			}
		}
	})
}

func TestOnlyADaemonWaitsForAHostThatWorkedBeforeARestart(t *testing.T) {
	for await, want := range map[bool]error{true: transfer.ErrHostDown, false: transfer.ErrUnreached} {
		testbed.Bubble(t, func(t *testing.T) {
			// An earlier release spelt the origin as the URL did.
			config := transfer.Config{Known: []model.HostMemory{{Origin: "http://A:80"}}, AwaitKnown: await}
			s := newSite(t, network{"a": {cut: true}}, config)
			if _, err := s.order(filesOn(1, 1000, "http://a")[0], &download{}).wait(); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		})
	}
}

func TestRunningOutOfDescriptorsIsOnlyAWait(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		freedAt := time.Now().Add(time.Minute)
		short := func(until time.Time) error {
			if time.Now().Before(until) {
				return fmt.Errorf("socket: %w", syscall.EMFILE)
			}
			return nil
		}
		host := &server{
			content: noise(1000, 1),
			greet:   func(context.Context, *url.URL) error { return short(freedAt) },
			serve:   func(context.Context, remote.Request) error { return short(freedAt.Add(time.Minute)) },
		}
		newSite(t, network{"a": host}, transfer.Config{}).mustGet(filesOn(3, 1000, "http://a"), host.content)
	})
}

func TestWhatIsKeptOfManyHostsIsBounded(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		host := &server{content: noise(100, 1)}
		s := newSite(t, network{"a": host}, transfer.Config{MaxStreams: streams.Initial})
		for batch := range 10 {
			var files []model.File
			for i := range 60 {
				files = append(files, filesOn(1, 100, fmt.Sprintf("http://a:%d", 1000+60*batch+i))...)
			}
			s.mustGet(files, host.content)
		}
		synctest.Wait()
		counts, hosts, origins := host.counts(), len(s.Hosts()), len(s.client.Flow().Origins)
		if counts.mostOpen > 200 || hosts > 256 || origins > 256 {
			t.Errorf("after 600 hosts it has %d, and %d origins: %+v", hosts, origins, counts)
		}
	})
}
