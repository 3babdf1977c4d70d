package transfer_test

import (
	"context"
	"errors"
	"net/url"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/remote"
)

// An account takes one password, and counts the times that it has refused another.
type account struct {
	password atomic.Value
	refusals atomic.Int32
}

func (a *account) login(ctx context.Context, u *url.URL) error {
	return remote.Login(ctx, u, func() error {
		time.Sleep(rtt)
		if password, _ := u.User.Password(); password == a.password.Load() {
			return nil
		}
		a.refusals.Add(1)
		return remote.Errorf(remote.Unauthorized, "the password is wrong")
	})
}

// withLogins runs a test on a server that takes the password as a connection is made, and on one that takes it with each request.
func withLogins(t *testing.T, test func(*testing.T, *site, *server, *account)) {
	for _, when := range []string{"on connecting", "with each request"} {
		t.Run(when, func(t *testing.T) {
			testbed.Bubble(t, func(t *testing.T) {
				a, host := &account{}, &server{content: noise(1000, 1)}
				a.password.Store("right")
				if when == "on connecting" {
					host.greet = a.login
				} else {
					host.serve = func(ctx context.Context, r remote.Request) error { return a.login(ctx, r.URL) }
				}
				test(t, newSite(t, network{"a": host}, transfer.Config{}), host, a)
			})
		})
	}
}

func TestAWrongPasswordIsTriedOnceAndFailsEveryFilePromptly(t *testing.T) {
	withLogins(t, func(t *testing.T, s *site, _ *server, a *account) {
		began := time.Now()
		errs := s.getAll(filesOn(100, 1000, "http://ann:wrong@a"), nil)
		for _, err := range errs {
			if !remote.Is(err, remote.Unauthorized) {
				t.Fatalf("a file ended with %v", err)
			}
		}
		if took := time.Since(began); len(errs) != 100 || a.refusals.Load() != 1 || took > time.Second {
			t.Errorf("%d files failed in %v, after %d refusals", len(errs), took, a.refusals.Load())
		}
	})
}

func TestAPasswordThatStopsWorkingIsSeldomTriedAndFailsNoFile(t *testing.T) {
	withLogins(t, func(t *testing.T, s *site, host *server, a *account) {
		files := filesOn(50, 1000, "http://ann:right@a")
		s.mustGet(files, host.content)
		time.Sleep(time.Minute) // The connections are closed.
		a.password.Store("changed")
		time.AfterFunc(time.Hour, func() {
			if refusals := a.refusals.Load(); refusals > 10 || s.trouble() == "" {
				t.Errorf("%d refusals in an hour, and the trouble is %q", refusals, s.trouble())
			}
			a.password.Store("right")
		})
		s.mustGet(files, host.content)
	})
}

func TestAFileThatAGoodPasswordMayNotReadFailsAlone(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		host := &server{content: noise(1000, 1), serve: func(ctx context.Context, r remote.Request) error {
			return remote.Login(ctx, r.URL, func() error {
				if r.URL.Path == "/private/f0" {
					return remote.Errorf(remote.Unauthorized, "401")
				}
				return nil
			})
		}}
		s := newSite(t, network{"a": host}, transfer.Config{})
		s.mustGet(filesOn(1, 1000, "http://a"), host.content)
		began := time.Now()
		errs := s.getAll(append(filesOn(1, 1000, "http://a/private"), filesOn(40, 1000, "http://a")...), host.content)
		if took := time.Since(began); len(errs) != 1 || !remote.Is(errs[0], remote.Unauthorized) || took > 2*time.Second {
			t.Errorf("after %v, the failures are %v", took, errs)
		}
	})
}

func TestAPasswordBelongsToItsClientAndGoesWithIt(t *testing.T) {
	withLogins(t, func(t *testing.T, s *site, host *server, _ *account) {
		const location = "http://ann@a/f0"
		s.client.KeepPassword("http://ann:right@A:80/elsewhere")
		mistaken, without := s.Client(""), s.Client("")
		mistaken.KeepPassword("http://ann:wrong@a/")
		for _, other := range []*transfer.Client{mistaken, without} {
			if _, err := other.Stat(t.Context(), location); !remote.Is(err, remote.Unauthorized) {
				t.Errorf("another client got %v", err)
			}
		}
		s.mustGet(filesOn(5, 1000, "http://ann@a"), host.content)
		if hosts := s.Hosts(); len(hosts) != 1 || hosts[0].Received != 5000 {
			t.Errorf("three logins to one server show as %+v", hosts)
		}

		s.client.Close()
		synctest.Wait()
		if hosts := s.Hosts(); hosts[0].Received != 0 {
			t.Errorf("the host with the password is still known: %+v", hosts)
		}
		if _, err := s.client.Stat(t.Context(), location); !remote.Is(err, remote.Unauthorized) {
			t.Errorf("once the client is closed, it gets %v", err)
		}
	})
}

func TestReconnectingClosesConnectionsAndForgetsRefusals(t *testing.T) {
	withLogins(t, func(t *testing.T, s *site, host *server, a *account) {
		files := filesOn(1, 1000, "http://ann:new@a")
		if _, err := s.get(files[0]); err == nil {
			t.Fatal("a wrong password worked")
		}
		a.password.Store("new")
		s.Reconnect()
		s.mustGet(files, host.content)
		synctest.Wait()
		s.Reconnect()
		synctest.Wait()
		if open := host.counts().open; open != 0 {
			t.Errorf("%d connections are still open", open)
		}
	})
}

func TestALoginFromBeforeReconnectingDoesNotVouchForTheNextPassword(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		a, host := &account{}, &server{content: noise(1000, 1)}
		a.password.Store("right")
		var withdrawnAt atomic.Int64
		host.greet = func(ctx context.Context, u *url.URL) error {
			// Each dial has taken the password that was in force when it began.
			if began := time.Now().Add(-rtt).UnixNano(); began >= withdrawnAt.Load() {
				u = &url.URL{Scheme: u.Scheme, Host: u.Host}
			}
			return a.login(ctx, u)
		}
		s := newSite(t, network{"a": host}, transfer.Config{GiveUp: time.Hour})
		withdrawnAt.Store(time.Now().Add(rtt / 2).UnixNano())
		time.AfterFunc(rtt/2, s.Reconnect)
		began := time.Now()
		_, err := s.get(filesOn(1, 1000, "http://ann:right@a")[0])
		if took := time.Since(began); !remote.Is(err, remote.Unauthorized) || took > time.Minute {
			t.Errorf("without the password, the file ended with %v after %v", err, took)
		}
	})
}

func TestAHostThatWaitsForAPasswordTriesEachNewOneAtOnce(t *testing.T) {
	withLogins(t, func(t *testing.T, s *site, host *server, a *account) {
		files := filesOn(5, 1000, "http://ann:right@a")
		s.mustGet(files, host.content)
		time.Sleep(time.Minute) // The connections are closed.
		a.password.Store("changed")
		time.AfterFunc(time.Hour, s.Reconnect) // The password is still wrong.
		time.AfterFunc(2*time.Hour, func() {
			a.password.Store("right")
			s.Reconnect()
		})
		if took := s.mustGet(files, host.content); took > 2*time.Hour+10*time.Second {
			t.Errorf("the files came after %v", took)
		}
	})
}

func TestFirstDialsGoTogetherAndFailAsOne(t *testing.T) {
	refused, silent := remote.Errorf(remote.Unauthorized, "530 login incorrect"), errors.New("the name server does not answer")
	for name, c := range map[string]struct {
		failure error
		// favoured is the one dial that succeeds, if any does.
		favoured, mostDials int32
	}{
		"all are refused":                      {refused, 0, streams.Modest},
		"one login allowed, and answered last": {refused, streams.Modest, streams.Modest},
		"a hiccup":                             {silent, streams.Modest + 1, 2 * streams.Modest},
	} {
		t.Run(name, func(t *testing.T) {
			testbed.Bubble(t, func(t *testing.T) {
				var dials atomic.Int32
				host := &server{greet: func(context.Context, *url.URL) error {
					time.Sleep(2 * time.Second)
					if dials.Add(1) != c.favoured {
						return c.failure
					}
					return nil
				}}
				err := newSite(t, network{"a": host}, transfer.Config{}).client.List(t.Context(), model.URL("ftp://a/"), nil)
				time.Sleep(time.Minute)
				if n := dials.Load(); n < streams.Initial || n > c.mostDials || (err == nil) != (c.favoured > 0) {
					t.Errorf("%d dials ended in %v", n, err)
				}
			})
		})
	}
}
