package transfer_test

import (
	"context"
	"errors"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/remote"
)

func TestTransfersAreBackAtSpeedJustAfterAnOutage(t *testing.T) {
	for _, outage := range []time.Duration{2 * time.Second, 10 * time.Second, 45 * time.Second, 10 * time.Minute} {
		testbed.Bubble(t, func(t *testing.T) {
			host := &server{content: noise(1e6, 1), streamRate: 500e3, linkRate: 4e6}
			s := newSite(t, network{"a": host}, transfer.Config{})
			var dials int
			time.AfterFunc(time.Second, func() {
				host.setCut(true)
				before := host.counts().dials
				time.Sleep(outage)
				dials = host.counts().dials - before
				host.setCut(false)
			})
			took := s.mustGet(filesOn(12, 1e6, "http://a"), host.content)
			// Test dials come further apart as an outage goes on.
			late := min(5*time.Second, outage/32) + time.Second
			if needed := 3*time.Second + outage; took > needed+late {
				t.Errorf("with an outage of %v it took %v, and the link needs %v", outage, took, needed)
			}
			if most := int(min(4*outage.Seconds(), 100+outage.Seconds()/3)); dials > most {
				t.Errorf("%d dials in an outage of %v", dials, outage)
			}
			if sent := host.counts().sent; sent > 12.6e6 {
				t.Errorf("with an outage of %v, %d bytes were sent for 12 MB", outage, sent)
			}
		})
	}
}

func TestASlowButLiveServerIsLeftAlone(t *testing.T) {
	for name, host := range map[string]*server{
		"between its bytes": {streamRate: 100e3, alter: func(_ remote.Request, b *remote.Body) {
			b.ReadCloser.(*pacedBody).lull = 3 * time.Second
		}},
		"to answer": {serve: func(ctx context.Context, _ remote.Request) error {
			delay.For(ctx, 20*time.Second)
			return ctx.Err()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			testbed.Bubble(t, func(t *testing.T) {
				host.content = noise(20e3, 1)
				s := newSite(t, network{"a": host}, transfer.Config{})
				for _, file := range filesOn(3, 20e3, "http://a") {
					s.mustGet([]model.File{file}, host.content)
					synctest.Wait() // A file may be done a moment before its connection is free for the next.
				}
				if counts := host.counts(); counts.requests != 3 || counts.dials > 3 {
					t.Errorf("three files took %d requests and %d dials", counts.requests, counts.dials)
				}
			})
		})
	}
}

func TestARangeThatLagsFarBehindIsAskedForAgain(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		var slowed atomic.Bool
		host := &server{content: noise(12e6, 1), streamRate: 1e6, alter: func(r remote.Request, b *remote.Body) {
			if r.Offset > 0 && r.Length > 300e3 && !slowed.Swap(true) {
				b.ReadCloser.(*pacedBody).rate = 2000
			}
		}}
		took := newSite(t, network{"a": host}, transfer.Config{}).mustGet(filesOn(1, 12e6, "http://a"), host.content)
		if !slowed.Load() || took > 3*time.Second {
			t.Errorf("it took %v", took)
		}
	})
}

func TestAHostThatHasNeverAnsweredFailsInSeconds(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		s, began := newSite(t, network{"a": {cut: true}}, transfer.Config{}), time.Now()
		errs := s.getAll(filesOn(20, 1000, "http://a"), nil)
		if took := time.Since(began); len(errs) != 20 || !errors.Is(errs[0], transfer.ErrUnreached) || took > 10*time.Second {
			t.Errorf("after %v, the failures are %v", took, errs)
		}
	})
}

func TestAServerThatIsSlowToGreetIsWaitedFor(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		host := &server{content: noise(1000, 1), greet: func(ctx context.Context, _ *url.URL) error {
			delay.For(ctx, 20*time.Second)
			return ctx.Err()
		}}
		newSite(t, network{"a": host}, transfer.Config{}).mustGet(filesOn(1, 1000, "ftp://a"), host.content)
	})
}

func TestARequestThatIsMadeDuringAnOutageIsMadeAgainAfterIt(t *testing.T) {
	const outage = 10 * time.Second
	for late := time.Duration(0); late < 2*time.Second; late += 100 * time.Millisecond {
		testbed.Bubble(t, func(t *testing.T) {
			host := &server{content: noise(100_000, 1)}
			s := newSite(t, network{"a": host}, transfer.Config{})
			files := filesOn(4, len(host.content), "http://a")
			s.mustGet(files, host.content) // This leaves idle connections for the requests below.

			host.setCut(true)
			time.AfterFunc(outage, func() { host.setCut(false) })
			began := time.Now()
			var both sync.WaitGroup
			both.Go(func() { s.mustGet(files[:1], host.content) })
			time.Sleep(late)
			both.Go(func() { s.mustGet(files[1:2], host.content) })
			both.Wait()
			if after := time.Since(began) - outage; after > time.Second {
				t.Errorf("with a request made %v into the outage, the files came %v after its end", late, after)
			}
		})
	}
}
