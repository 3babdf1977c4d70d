package transfer_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/url"
	"slices"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/remote"
)

// A script is a server, in memory, that gives answers which a real one seldom would.
type script func(remote.Request) (*remote.Body, error)

func (s script) Dial(context.Context, *url.URL) (remote.Conn, error) { return s, nil }
func (script) Stat(context.Context, *url.URL) (remote.Entry, error)  { return remote.Entry{}, nil }
func (script) Close() error                                          { return nil }

func (script) List(context.Context, *url.URL, func(remote.Entry) error) error {
	return errors.ErrUnsupported
}

func (s script) Open(_ context.Context, r remote.Request) (*remote.Body, error) { return s(r) }

// answer is what a sound server says.
func answer(content []byte, version string, r remote.Request) (*remote.Body, error) {
	size := model.Bytes(len(content))
	if r.Offset > 0 && r.Offset >= size {
		return nil, remote.Errorf(remote.OutOfRange, "416")
	}
	part := content[r.Offset:]
	if r.Length > 0 {
		part = part[:min(int(r.Length), len(part))]
	}
	return &remote.Body{ReadCloser: io.NopCloser(bytes.NewReader(part)), Offset: r.Offset, Size: size, Version: version, Ranges: true}, nil
}

// A sink is a copy in memory that refuses any write past its reservation.
type sink struct {
	t *testing.T

	mu      sync.Mutex
	data    []byte
	allowed model.Bytes
}

func (s *sink) WriteAt(data []byte, offset int64) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	end := int(offset) + len(data)
	if model.Bytes(end) > s.allowed {
		s.t.Errorf("wrote up to byte %d, with %d reserved", end, s.allowed)
	}
	s.data = append(s.data, make([]byte, max(0, end-len(s.data)))...)
	return copy(s.data[offset:], data), nil
}

func (s *sink) ReadAt(data []byte, offset int64) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return bytes.NewReader(s.data).ReadAt(data, offset)
}

func (s *sink) Reserve(_ context.Context, size model.Bytes, _ bool) (model.Bytes, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.allowed = size
	return size, nil
}

func (s *sink) Empty() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.data = nil
	return nil
}

const location = "http://server.test/file"

func poolOn(t *testing.T, server script) *transfer.Pool {
	t.Helper()
	pool := transfer.NewPool(transfer.Config{Dialer: func(string) remote.Dialer { return server }})
	t.Cleanup(pool.Close)
	return pool
}

// fetch gets a file that a slot is waiting for, so that it is split.
func fetch(t *testing.T, server script, listed model.Bytes, into *sink, resume transfer.Progress) ([]byte, error) {
	t.Helper()
	pool, done := poolOn(t, server), make(chan error, 1)
	client := pool.Client("")
	client.SetDemand(streams.Demand{Short: 1, Idle: 1})
	into.t, into.allowed = t, max(0, listed)
	var size model.Bytes
	pool.Start(transfer.Order{
		Client: client,
		File:   model.File{URLs: []model.URL{location}, Size: listed}, Sink: into, Allowed: into.allowed, Resume: resume,
		Done: func(n model.Bytes, err error) { size = n; done <- err },
	})
	select {
	case err := <-done:
		if err != nil {
			return nil, err
		}
	case <-time.After(time.Hour):
		t.Fatal("the fetch has not ended")
	}
	return into.data[:size], nil
}

func noise(size int, seed byte) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func TestAFetchGivesOneWholeVersionOrAnError(t *testing.T) {
	const size = 1 << 20
	old, contents := noise(size, 1), [][]byte{noise(size, 2), noise(size*3/4, 3), noise(size*5/4, 4), nil}
	rounds, succeeded := testbed.Rounds(200, 2000), 0
	for seed := range uint64(rounds) {
		testbed.Bubble(t, func(t *testing.T) {
			var mu sync.Mutex
			random := rand.New(rand.NewPCG(seed, 1))
			fresh, replaceAt := contents[random.IntN(len(contents))], random.IntN(3)*random.IntN(6)
			listed := []model.Bytes{size, size, model.UnknownSize}[random.IntN(3)]
			oddity, requests := 2+random.IntN(20), 0
			got, err := fetch(t, func(r remote.Request) (*remote.Body, error) {
				mu.Lock()
				content, version, fault, delay := old, "old", random.IntN(5*oddity), random.IntN(3)*random.IntN(300)
				if requests++; requests > replaceAt {
					content, version = fresh, "fresh"
				}
				mu.Unlock()
				time.Sleep(time.Duration(delay) * time.Millisecond)
				return misanswer(content, version, r, fault)
			}, listed, &sink{}, transfer.Progress{})
			if err != nil {
				return
			}
			if succeeded++; !bytes.Equal(got, old) && !bytes.Equal(got, fresh) {
				t.Errorf("seed %d: %d bytes that are neither version", seed, len(got))
			}
		})
	}
	if succeeded < rounds*9/10 {
		t.Errorf("only %d of %d fetches succeeded", succeeded, rounds)
	}
}

// misanswer goes wrong in one of several ways, if fault is small.
func misanswer(content []byte, version string, r remote.Request, fault int) (*remote.Body, error) {
	switch fault {
	case 0, 1, 2:
		return nil, remote.Errorf(remote.Busy, "503")
	case 3:
		return nil, io.ErrUnexpectedEOF
	case 4: // it ignores the range
		r.Offset, r.Length = 0, 0
	case 5: // or cuts it short
		r.Length = 1000
	}
	body, err := answer(content, version, r)
	if err == nil && fault == 6 {
		body.ReadCloser = io.NopCloser(io.MultiReader(io.LimitReader(body.ReadCloser, 5000), iotest.ErrReader(io.ErrUnexpectedEOF)))
	}
	return body, err
}

func TestAFileThatHasGrownIsWholeWhenALaterRangeIsAnsweredFirst(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		content, began := noise(3<<20, 1), time.Now()
		var second sync.Once
		got, err := fetch(t, func(r remote.Request) (*remote.Body, error) {
			answered := time.Since(began) > time.Second
			if r.Offset > 0 {
				second.Do(func() { answered = true })
				if answered {
					time.Sleep(time.Second)
				}
			}
			if !answered {
				time.Sleep(100 * time.Millisecond)
				return nil, &remote.Error{Kind: remote.Busy, Err: errors.New("503"), RetryAfter: 3 * time.Second}
			}
			return answer(content, "1", r)
		}, 2<<20, &sink{}, transfer.Progress{})
		if err != nil || !bytes.Equal(got, content) {
			t.Errorf("got %d bytes, the first at %d (%v)", len(got), slices.IndexFunc(got, func(b byte) bool { return b != 0 }), err)
		}
	})
}

func TestACopyThatWasWrittenButNotVerifiedIsVerifiedOnResuming(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		content, damaged := noise(1000, 1), noise(1000, 2)
		sum := sha256.Sum256(content)
		written := transfer.Part{Span: model.Span{End: 1000}, Sum: crc32.Checksum(damaged, crc32.MakeTable(crc32.Castagnoli))}
		got, err := fetch(t, func(r remote.Request) (*remote.Body, error) {
			body, err := answer(content, "1", r)
			body.Digest = model.NewDigest(model.SHA256, sum[:])
			return body, err
		}, 1000, &sink{data: damaged}, transfer.Progress{Size: 1000, Version: "1", Parts: []transfer.Part{written}})
		if err != nil || !bytes.Equal(got, content) {
			t.Errorf("got other bytes than the server's digest names (%v)", err)
		}
	})
}

func TestAResumedFetchGoesBackToAnEarlierMirror(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		content, done := noise(1000, 1), make(chan error)
		into := &sink{t: t, allowed: 1000}
		pool := poolOn(t, func(r remote.Request) (*remote.Body, error) {
			if r.URL.Host == "gone.test" {
				return nil, remote.Errorf(remote.Missing, "404")
			}
			return answer(content, "1", r)
		})
		pool.Start(transfer.Order{
			Client: pool.Client(""),
			File:   model.File{URLs: []model.URL{location, "http://gone.test/file"}, Size: 1000}, Sink: into, Allowed: 1000,
			Resume: transfer.Progress{Size: 1000, Mirror: 1}, Done: func(_ model.Bytes, err error) { done <- err },
		})
		if err := <-done; err != nil || !bytes.Equal(into.data, content) {
			t.Errorf("got %d bytes (%v)", len(into.data), err)
		}
	})
}

func TestAHostThatIsNoLongerUsedIsForgotten(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		pool := poolOn(t, nil)
		for range 2 {
			if _, err := pool.Client("").Stat(t.Context(), location); err != nil {
				t.Fatal(err)
			}
			time.Sleep(23 * time.Hour)
			recent := pool.Hosts()
			time.Sleep(2 * time.Hour)
			if old := pool.Hosts(); len(recent) != 1 || len(old) != 0 {
				t.Errorf("it knew %v, and then %v", recent, old)
			}
		}
	})
}

func TestAListThatIsAnsweredFromTheMiddleIsAnError(t *testing.T) {
	pool := poolOn(t, func(r remote.Request) (*remote.Body, error) {
		r.Offset += 10
		return answer([]byte("a list of some length"), "1", r)
	})
	list, err := pool.Client("").Read(t.Context(), location)
	if err != nil {
		t.Fatal(err)
	}
	defer list.Close()
	if text, err := io.ReadAll(list); err == nil {
		t.Errorf("read %q", text)
	}
}
