package catalog

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// follow lists and plans until stop is called. The clock is synctest's, and the disk is real.
func (s *site) follow() (stop func()) {
	s.dataset.Sources, s.dataset.Follow = []string{s.dir + "/"}, true
	ctx, cancel := context.WithCancel(s.t.Context())
	ended := make(chan error)
	go func() { _, err := s.try(ctx, true, nil); ended <- err }()
	return func() {
		s.t.Helper()
		cancel()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			s.t.Errorf("following ended with %v", err)
		}
	}
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestAGrowingFileIsTakenOnceWhenItHasSettled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		stop := s.follow()
		pass(time.Minute)
		s.write("still", "x")
		s.write("copy.part", "x")
		for size := range 20 {
			s.write("night/growing", strings.Repeat("x", size))
			pass(9 * time.Second)
		}
		s.wantPending("still")
		s.must(os.Rename(filepath.Join(s.dir, "copy.part"), filepath.Join(s.dir, "z")))
		pass(7 * time.Second)
		s.wantPending("still", "night/growing")
		pass(10 * time.Minute)
		s.end("", s.wantPending("still", "night/growing", "z").pending()[:2]...)

		// The directory may be replaced, and a file may change after all.
		s.must(os.RemoveAll(s.dir))
		pass(time.Minute)
		s.write("still", "longer")
		pass(time.Minute)
		s.end("", s.wantPending("z", "still").pending()...)
		stop()

		s.restart(nil)
		s.write("later", "x")
		defer s.follow()()
		pass(time.Minute)
		s.wantPending("later")
	})
}

func TestASourceThatHasWorkedIsAwaitedForAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		s.dataset.Sources, s.dataset.Follow = []string{s.dir + "/"}, true
		ended := make(chan error)
		go func() { _, err := s.try(t.Context(), true, nil); ended <- err }()
		pass(time.Minute)
		s.must(os.RemoveAll(s.dir))
		gone := time.Now()
		err := <-ended
		if waited := time.Since(gone).Round(time.Minute); waited != time.Hour || !remote.Is(err, remote.Missing) {
			t.Errorf("it ended after %v, with %v", waited, err)
		}
	})
}

// indexPage lists as a web server's index does: with no sizes, and times to the minute.
type indexPage struct{ Remote }

func (p indexPage) List(ctx context.Context, dir model.URL, each func(remote.Entry) error) error {
	return p.Remote.List(ctx, dir, func(e remote.Entry) error {
		return each(remote.Entry{Name: e.Name, Size: model.UnknownSize, ModTime: e.ModTime.Truncate(time.Minute)})
	})
}

func TestGrowthThatAListingHidesIsSeen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		s.remote = indexPage{s.remote}
		defer s.follow()()
		for size := range 6 {
			s.write("growing", strings.Repeat("x", size))
			pass(9 * time.Second)
		}
		s.wantPending()
		pass(time.Minute)
		s.wantPending("growing")
	})
}
