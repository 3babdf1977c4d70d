package transfer_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/remote"
)

// open begins to read a file through a buffer that refuses any write past the window.
func (s *site) open(o transfer.ReadOrder) *transfer.Reader {
	if o.Window > 0 {
		o.Buffer = &sink{t: s.t, allowed: o.Window}
	}
	r := s.client.Open(s.t.Context(), o)
	s.t.Cleanup(func() { _ = r.Close() })
	return r
}

func mustRead(t *testing.T, r io.Reader, want []byte) {
	t.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(r, got); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("read %d bytes that are not the %d expected (%v)", n, len(want), err)
	}
}

func mustFinish(t *testing.T, r io.Reader, want []byte) {
	t.Helper()
	if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("read %d bytes that are not the %d expected (%v)", len(got), len(want), err)
	}
}

// withoutRanges makes a server send the whole file, with no version, whatever is asked for.
func withoutRanges(s *server) *server {
	s.alter = func(_ remote.Request, b *remote.Body) {
		b.ReadCloser.(*pacedBody).ReadCloser = io.NopCloser(bytes.NewReader(s.content))
		*b = remote.Body{ReadCloser: b.ReadCloser, Size: b.Size}
	}
	return s
}

func TestAReaderGivesOneVersionOrAnError(t *testing.T) {
	const size = 1 << 20
	old := noise(size, 1)
	sameStart := append(bytes.Clone(old[:size/2]), noise(size/2, 5)...)
	contents := [][]byte{old, old, sameStart, noise(size, 2), noise(size*3/4, 3), noise(size*5/4, 4), nil}
	rounds, unchanged, succeeded := testbed.Rounds(150, 3000), 0, 0
	for seed := range uint64(rounds) {
		testbed.Bubble(t, func(t *testing.T) {
			var mu sync.Mutex
			random := rand.New(rand.NewPCG(seed, 2))
			fresh, replaceAt := contents[random.IntN(len(contents))], random.IntN(3)*random.IntN(12)
			order := transfer.ReadOrder{
				File:   model.File{URLs: []model.URL{location}, Size: []model.Bytes{size, model.UnknownSize}[random.IntN(2)]},
				Window: model.Bytes(1000 + random.IntN(64<<(10+random.IntN(6)))),
				Offset: model.Bytes(random.IntN(2) * random.IntN(size*9/8)),
				Length: model.Bytes(random.IntN(2) * random.IntN(size)),
			}
			order.Window = max(order.Window, 32<<10)
			part := func(content []byte) []byte {
				content = content[min(len(content), int(order.Offset)):]
				if order.Length > 0 {
					return content[:min(len(content), int(order.Length))]
				}
				return content
			}
			oddity, requests, sizeless := 20+random.IntN(40), 0, random.IntN(8) == 0 && order.Length == 0
			s := newSite(t, script(func(r remote.Request) (*remote.Body, error) {
				mu.Lock()
				content, version, fault, delay := old, "old", random.IntN(5*oddity), random.IntN(3)*random.IntN(300)
				if requests++; requests > replaceAt {
					content, version = fresh, "fresh"
				}
				mu.Unlock()
				time.Sleep(time.Duration(delay) * time.Millisecond)
				body, err := misanswer(content, version, r, fault)
				if err == nil && sizeless && fault != 5 {
					body.Size = model.UnknownSize
				}
				return body, err
			}), transfer.Config{})
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			order.Buffer = &sink{t: t, allowed: order.Window}
			r := s.client.Open(ctx, order)
			defer r.Close()
			got, err := io.ReadAll(r)
			if bytes.Equal(fresh, old) {
				unchanged++
				if err == nil {
					succeeded++
				}
			}
			switch {
			case errors.Is(err, context.DeadlineExceeded):
				t.Errorf("seed %d: it hangs after %d bytes", seed, len(got))
			case err == nil && !bytes.Equal(got, part(old)) && !bytes.Equal(got, part(fresh)):
				t.Errorf("seed %d: %d bytes that are of neither version", seed, len(got))
			case !bytes.HasPrefix(part(old), got) && !bytes.HasPrefix(part(fresh), got):
				t.Errorf("seed %d: two versions were mixed before the error %v", seed, err)
			}
		})
	}
	if succeeded < unchanged*9/10 {
		t.Errorf("only %d of %d files that kept their content were read", succeeded, unchanged)
	}
}

func TestAReaderIsFasterThanOneStreamAndOutlastsAnOutage(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		host := &server{content: noise(24<<20, 1), streamRate: 1e6}
		s := newSite(t, network{"a": host}, transfer.Config{})
		began := time.Now()
		r := s.open(transfer.ReadOrder{File: filesOn(1, len(host.content), "http://a")[0], Window: 8 << 20, FailIfDown: true})
		mustRead(t, r, host.content[:12<<20])
		if took := time.Since(began); took > 3*time.Second {
			t.Errorf("12 MiB took %v, over streams of 1 MB/s", took)
		}
		host.setCut(true)
		time.AfterFunc(time.Hour, func() { host.setCut(false) })
		mustFinish(t, r, host.content[12<<20:])
		if sent := host.counts().sent; sent > len(host.content)*11/10 {
			t.Errorf("the server sent %d bytes for a file of %d", sent, len(host.content))
		}
	})
}

func TestAReaderOfAWrongFileNeverGivesItsLastBytes(t *testing.T) {
	for _, size := range []int{1000, 3 << 20} {
		testbed.Bubble(t, func(t *testing.T) {
			s := newSite(t, network{"a": {content: noise(size, 1)}}, transfer.Config{})
			file := withDigest(filesOn(1, size, "http://a"), noise(size, 2))[0]
			got, err := io.ReadAll(s.open(transfer.ReadOrder{File: file, Window: 1 << 20}))
			if len(got) == size || err == nil || !strings.Contains(err.Error(), "digest") {
				t.Errorf("read %d of %d bytes, and then: %v", len(got), size, err)
			}
		})
	}
}

func TestAReaderThatStopsEarlyHasFetchedLittle(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		host := &server{content: make([]byte, 64<<20)}
		s := newSite(t, network{"a": host}, transfer.Config{})
		r := s.open(transfer.ReadOrder{File: filesOn(1, len(host.content), "http://a")[0], Window: 1 << 30, Cover: time.Minute})
		mustRead(t, r, host.content[:1000])
		time.Sleep(time.Minute)
		if sent := host.counts().sent; sent > 20<<20 {
			t.Errorf("the server sent %d bytes for a reader that took 1000", sent)
		}
	})
}

func TestAWindowGrowsToItsCover(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		host := &server{content: noise(48<<20, 1)}
		s := newSite(t, network{"a": host}, transfer.Config{})
		var r *transfer.Reader
		r = s.open(transfer.ReadOrder{
			File: filesOn(1, len(host.content), "http://a")[0], Cover: 30 * time.Second,
			Widen: func(size model.Bytes) { r.SetWindow(size) },
		})
		for second := range 36 {
			if second == 6 {
				host.setCut(true)
			}
			began := time.Now()
			mustRead(t, r, host.content[second<<20:(second+1)<<20])
			if second > 0 && time.Since(began) > 0 {
				t.Fatalf("the reader waited in second %d", second)
			}
			time.Sleep(time.Second)
		}
	})
}

func TestMatesAtDifferentPacesDoNotDeadlockOnOneConnection(t *testing.T) {
	content := noise(2<<20, 1)
	for name, host := range map[string]*server{"ranges": {content: content}, "no ranges": withoutRanges(&server{content: content})} {
		t.Run(name, func(t *testing.T) {
			testbed.Bubble(t, func(t *testing.T) {
				s := newSite(t, network{"a": host}, transfer.Config{MaxStreams: 1})
				files := filesOn(2, len(content), "http://a")
				first := s.open(transfer.ReadOrder{File: files[0], Window: 256 << 10})
				second := s.open(transfer.ReadOrder{File: files[1], Window: 256 << 10})
				mustRead(t, first, content[:1<<20])
				mustFinish(t, second, content)
				mustFinish(t, first, content[1<<20:])
			})
		})
	}
}

func TestAReaderCarriesOnAfterResetsOnAServerWithNoRanges(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		host := withoutRanges(&server{content: noise(1<<20, 1)})
		whole := host.alter
		var requests atomic.Int64
		host.alter = func(r remote.Request, b *remote.Body) {
			whole(r, b)
			cutAt := requests.Add(1) * 100_000
			b.ReadCloser = io.NopCloser(io.MultiReader(io.LimitReader(b.ReadCloser, cutAt), iotest.ErrReader(io.ErrUnexpectedEOF)))
		}
		s := newSite(t, network{"a": host}, transfer.Config{})
		mustFinish(t, s.open(transfer.ReadOrder{File: filesOn(1, 1<<20, "http://a")[0], Window: 64 << 10}), host.content)
	})
}

func TestAReaderMovesToAMirror(t *testing.T) {
	content := noise(4<<20, 1)
	files := filesOn(1, len(content), "http://a", "http://b")
	for name, file := range map[string]model.File{"no digest": files[0], "digest": withDigest(filesOn(1, len(content), "http://a", "http://b"), content)[0]} {
		t.Run(name, func(t *testing.T) {
			testbed.Bubble(t, func(t *testing.T) {
				hosts := network{"a": {content: content}, "b": {content: content}}
				r := newSite(t, hosts, transfer.Config{}).open(transfer.ReadOrder{File: file, Window: 512 << 10})
				mustRead(t, r, content[:1<<20])
				version, err := r.Version()
				if err != nil {
					t.Fatal(err)
				}
				hosts[[]string{"a", "b"}[version.Mirror]].setCut(true)
				mustFinish(t, r, content[1<<20:])
			})
		})
	}
}

func TestAPartCostsOnlyItsBytesAndIsTiedToAVersion(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		host := &server{content: noise(4<<20, 1)}
		s := newSite(t, network{"a": host}, transfer.Config{})
		order := transfer.ReadOrder{File: unsized("http://a/f"), Offset: 1 << 20, Length: 1 << 20}
		r := s.open(order)
		mustFinish(t, r, host.content[1<<20:2<<20])
		version, err := r.Version()
		if sent := host.counts().sent; err != nil || version.Size != 4<<20 || sent != 1<<20 {
			t.Fatalf("the server sent %d bytes of %+v (%v)", sent, version, err)
		}

		order.Version = version
		mustFinish(t, s.open(order), host.content[1<<20:2<<20])
		host.alter = func(_ remote.Request, b *remote.Body) { b.Version = "2" }
		if err := s.open(order).Ready(); !errors.Is(err, transfer.ErrChanged) {
			t.Errorf("another version gave: %v", err)
		}

		host.alter = func(_ remote.Request, b *remote.Body) { b.Version = "" }
		before := host.counts().sent
		order.SelfChecked = true
		mustFinish(t, s.open(order), host.content[1<<20:2<<20])
		if sent := host.counts().sent - before; sent != 1<<20 {
			t.Errorf("a server with no versions sent %d bytes", sent)
		}
	})
}

func TestAReaderDoesNotStarveOtherWorkOnItsHost(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		host := &server{content: make([]byte, 128<<20), linkRate: 4e6}
		s := newSite(t, network{"a": host}, transfer.Config{})
		files := filesOn(2, len(host.content), "http://a")
		older := s.open(transfer.ReadOrder{File: files[0], Rank: 1})
		go func() { _, _ = io.Copy(io.Discard, older) }()
		time.Sleep(time.Second)
		began := time.Now()
		mustRead(t, s.open(transfer.ReadOrder{File: files[1], Rank: 2}), host.content[:2<<20])
		// The window that the first has asked for takes four seconds, and the rest of its file thirty.
		if took := time.Since(began); took > 12*time.Second {
			t.Errorf("a later reader took %v for 2 MiB, on a link of 4 MB/s", took)
		}
	})
}
