package catalog

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// follow lists and plans until stop is called. The clock is synctest's, and the disk is real.
func (s *site) follow() (stop func()) {
	s.dataset.Follow = true
	if s.dataset.Sources == nil {
		s.dataset.Sources = []string{s.dir + "/"}
	}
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
	t.Parallel()
	testbed.Bubble(t, func(t *testing.T) {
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
	t.Parallel()
	testbed.Bubble(t, func(t *testing.T) {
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
	t.Parallel()
	testbed.Bubble(t, func(t *testing.T) {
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

func TestAChangedFileIsRedoneUnderItsNumberOnceItsTaskHasEnded(t *testing.T) {
	t.Parallel()
	for _, batch := range []int{0, 2} {
		testbed.Bubble(t, func(t *testing.T) {
			s := newSite(t)
			s.job.Batch = batch
			s.write("a", "x")
			s.write("b", "x")
			defer s.follow()()
			pass(time.Minute)
			running := s.pending()
			s.write("b", "longer")
			pass(time.Minute)
			s.wantPending(each(running, paths)...)

			s.end("", running...)
			pass(time.Minute)
			again := s.pending()
			if len(again) != 1 || !strings.Contains(paths(again[0]), "b") || again[0].Number > int64(len(running)) {
				t.Fatalf("with a batch of %d, pending = %+v", batch, again)
			}
			job, err := s.store.Job(t.Context(), s.job.Name)
			if total := int64(len(running)); err != nil || job.Tasks != (model.TaskCounts{Total: total, Done: total - 1}) {
				t.Errorf("with a batch of %d, the counts are %+v, %v", batch, job.Tasks, err)
			}
		})
	}
}

func TestAFollowedFileWaitsForItsSidecar(t *testing.T) {
	t.Parallel()
	testbed.Bubble(t, func(t *testing.T) {
		s := newSite(t)
		s.dataset.Sidecar = []string{".bai"}
		defer s.follow()()
		s.write("a.bam", "x")
		pass(time.Minute)
		s.wantPending().wantFailed()
		s.write("a.bam.bai", "x")
		pass(time.Minute)
		s.wantPending("a.bam+~a.bam.bai")
	})
}

func TestAFollowedDirectoryIsTakenWhenAllOfItHasSettled(t *testing.T) {
	t.Parallel()
	testbed.Bubble(t, func(t *testing.T) {
		s := newSite(t)
		s.dataset.Dirs, s.dataset.Sources = true, []string{s.dir + "/*.zarr"}
		defer s.follow()()
		for _, name := range []string{".zgroup", "0", "1", "2"} {
			s.write("a.zarr/"+name, "x")
			pass(9 * time.Second)
		}
		s.wantPending()
		pass(time.Minute)
		s.wantPending("a.zarr/(4)")
	})
}

// Memory holds only the files that are settling, however many have passed through.
func TestAFollowerForgetsTheFilesThatItHasTaken(t *testing.T) {
	t.Parallel()
	testbed.Bubble(t, func(t *testing.T) {
		s := newSite(t)
		l, err := s.catalog.listing(t.Context(), s.dataset.ID)
		s.must(err)
		s.dataset.Follow = true
		taken := 0
		w := newFollower(t.Context(), &finder{Dataset: s.dataset, listing: l, remote: s.remote, summaries: make([]SourceSummary, 1),
			out: func(r row) error {
				taken++
				return l.record(t.Context(), []row{r})
			}})
		const waves, wave = 5, 60
		for n := range waves {
			for _, name := range numbered(fmt.Sprint(n, "/f%d"), wave) {
				s.write(name, "x")
			}
			for _, want := range []int{wave, 0} {
				s.must(w.round(t.Context(), []model.URL{model.URL("file://" + s.dir + "/")}))
				if held := len(w.unsettled) + len(w.unjudged) + len(w.needStat); held != want {
					t.Fatalf("in wave %d it holds %d rows, want %d", n, held, want)
				}
				pass(time.Minute)
			}
		}
		if taken != waves*wave {
			t.Errorf("it took %d files, want %d", taken, waves*wave)
		}
	})
}
