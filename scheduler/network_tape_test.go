package scheduler_test

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"sync"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

// A tapeLibrary keeps a network's files offline, except while a request for them has been served and not released.
type tapeLibrary struct {
	recallTime time.Duration

	mu       sync.Mutex
	requests int
	onlineAt map[string]map[string]time.Time // by file, and then by request
}

func (l *tapeLibrary) locality(u *url.URL) (remote.Locality, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, at := range l.onlineAt[u.Path] {
		if !time.Now().Before(at) {
			return remote.Online, nil
		}
	}
	return remote.OnTape, nil
}

type tapeConn struct{ *conn }

func (tapeConn) Tape() remote.Tape { return remote.Tape{Presence: remote.TapeFound, Batch: 5} }

func (c tapeConn) Open(ctx context.Context, r remote.Request) (*remote.Body, error) {
	if locality, _ := c.tape.locality(r.URL); locality == remote.OnTape {
		return nil, cmp.Or(c.ask(ctx), remote.Errorf(remote.Offline, "the file is on tape"))
	}
	return c.conn.Open(ctx, r)
}

func (c tapeConn) Locate(ctx context.Context, files []*url.URL) ([]remote.FileState, error) {
	if err := c.ask(ctx); err != nil {
		return nil, err
	}
	return remote.EachState(files, c.tape.locality)
}

func (c tapeConn) Recall(ctx context.Context, files []*url.URL) (string, error) {
	if err := c.ask(ctx); err != nil {
		return "", err
	}
	l := c.tape
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests++
	request := fmt.Sprint(l.requests)
	for i, u := range files {
		if l.onlineAt[u.Path] == nil {
			l.onlineAt[u.Path] = map[string]time.Time{}
		}
		l.onlineAt[u.Path][request] = time.Now().Add(time.Duration(i+1) * l.recallTime)
	}
	return request, nil
}

func (c tapeConn) Poll(ctx context.Context, request string, files []*url.URL) ([]remote.FileState, error) {
	if err := c.ask(ctx); err != nil {
		return nil, err
	}
	c.tape.mu.Lock()
	defer c.tape.mu.Unlock()
	return remote.EachState(files, func(u *url.URL) (remote.Locality, error) {
		switch at, asked := c.tape.onlineAt[u.Path][request]; {
		case !asked:
			return remote.Forgotten, nil
		case time.Now().Before(at):
			return remote.OnTape, nil
		}
		return remote.Online, nil
	})
}

func (c tapeConn) Release(ctx context.Context, request string, files []*url.URL, _ bool) error {
	if err := c.ask(ctx); err != nil {
		return err
	}
	c.tape.mu.Lock()
	defer c.tape.mu.Unlock()
	for _, u := range files {
		delete(c.tape.onlineAt[u.Path], request)
		if len(c.tape.onlineAt[u.Path]) == 0 {
			delete(c.tape.onlineAt, u.Path)
		}
	}
	return nil
}
