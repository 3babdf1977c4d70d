package transfer_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/remote"
)

func withDigest(files []model.File, content []byte) []model.File {
	sum := sha256.Sum256(content)
	for i := range files {
		files[i].Digest = model.NewDigest(model.SHA256, sum[:])
	}
	return files
}

func TestMirrorsShareTheWorkByTheirSpeed(t *testing.T) {
	small, large := noise(100e3, 1), noise(16e6, 1)
	for name, c := range map[string]struct {
		files   []model.File
		content []byte
	}{
		"many files":             {filesOn(160, len(small), "http://a", "http://b"), small},
		"one file with a digest": {withDigest(filesOn(1, len(large), "http://a", "http://b"), large), large},
	} {
		// A slow mirror is the later to finish its last files.
		for second, share := range map[float64]float64{1e6: 0.9, 300e3: 0.85} {
			testbed.Bubble(t, func(t *testing.T) {
				a := &server{content: c.content, streamRate: 500e3, linkRate: 1e6}
				b := &server{content: c.content, streamRate: 500e3, linkRate: second}
				took := newSite(t, network{"a": a, "b": b}, transfer.Config{}).mustGet(c.files, c.content)
				if needed := timeFor(16e6, 1e6+second); share*took.Seconds() > needed.Seconds() {
					t.Errorf("%s: it took %v, and both links together need %v", name, took, needed)
				}
			})
		}
	}
}

func TestAFileWithNoDigestComesFromOneMirror(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		a, b := &server{content: noise(4e6, 1), streamRate: 1e6}, &server{content: noise(4e6, 2), streamRate: 1e6}
		_, err := newSite(t, network{"a": a, "b": b}, transfer.Config{}).get(filesOn(1, 4e6, "http://a", "http://b")[0])
		if fromA, fromB := a.counts().sent, b.counts().sent; err != nil || fromA > 0 && fromB > 0 {
			t.Errorf("%d bytes came from one mirror and %d from the other (%v)", fromA, fromB, err)
		}
	})
}

func TestABadMirrorIsPassedOverInSeconds(t *testing.T) {
	content := noise(200e3, 1)
	bad := map[string]func() *server{
		"unreachable": func() *server { return &server{cut: true} },
		"crawling":    func() *server { return &server{content: content, streamRate: 1000} },
	}
	for name, fault := range faults {
		bad[name] = func() *server {
			return &server{serve: func(ctx context.Context, _ remote.Request) error { return fault(ctx) }}
		}
	}
	for name, first := range bad {
		t.Run(name, func(t *testing.T) {
			testbed.Bubble(t, func(t *testing.T) {
				s := newSite(t, network{"a": first(), "b": {content: content, streamRate: 1e6}}, transfer.Config{})
				files := filesOn(40, len(content), "http://a", "http://b")
				if took := s.mustGet(files, content); took > 3*time.Second {
					t.Errorf("the first files took %v", took)
				}
				if took := s.mustGet(files, content); took > time.Second {
					t.Errorf("later ones took %v", took)
				}
			})
		})
	}
}

func TestAFileWithADigestArrivesIfAnyMirrorIsSound(t *testing.T) {
	content, corrupt := noise(1e6, 1), noise(1e6, 2)
	for seed := range uint64(60) {
		testbed.Bubble(t, func(t *testing.T) {
			var mu sync.Mutex
			random := rand.New(rand.NewPCG(seed, 0))
			chance := func(oneIn int) bool {
				mu.Lock()
				defer mu.Unlock()
				return random.IntN(oneIn) == 0
			}
			hosts := network{}
			for _, name := range []string{"a", "b", "c"} {
				hosts[name] = []*server{
					{content: corrupt},
					{content: content[:len(content)/2]},
					{cut: true},
					{serve: func(context.Context, remote.Request) error { return remote.Errorf(remote.Missing, "404") }},
					{content: content, alter: func(_ remote.Request, b *remote.Body) {
						if chance(3) {
							b.ReadCloser = io.NopCloser(io.MultiReader(io.LimitReader(b.ReadCloser, 5000), iotest.ErrReader(io.ErrUnexpectedEOF)))
						}
					}},
				}[random.IntN(5)]
			}
			hosts[[]string{"a", "b", "c"}[seed%3]] = &server{content: content, streamRate: 1e6}
			files := withDigest(filesOn(2, len(content), "http://a", "http://b", "http://c"), content)
			files[0].Declared = true
			if errs := newSite(t, hosts, transfer.Config{}).getAll(files, content); len(errs) > 0 {
				t.Errorf("seed %d: %v", seed, errors.Join(errs...))
			}
		})
	}
}

func TestServersBehindOneNameMayEachHaveTheirOwnTag(t *testing.T) {
	content := noise(4e6, 1)
	for _, files := range [][]model.File{filesOn(1, 4e6, "http://a"), withDigest(filesOn(1, 4e6, "http://a"), content)} {
		testbed.Bubble(t, func(t *testing.T) {
			host := &server{content: content, streamRate: 1e6}
			host.alter = func(r remote.Request, b *remote.Body) { b.Version = (r.Offset % 7).String() }
			newSite(t, network{"a": host}, transfer.Config{}).mustGet(files, content)
			if sent := host.counts().sent; files[0].Digest != "" && sent != len(content) {
				t.Errorf("with a digest, %d bytes were sent for %d", sent, len(content))
			}
		})
	}
}
