package catalog

import (
	"context"
	"fmt"
	"testing"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// The tests of the command line try the other limits in docs/lists.md.

func TestBracesHaveALimitOfNames(t *testing.T) {
	t.Parallel()
	newSite(t).sources("http://h/{0..10000000}.nc").refuses("more than the limit of 10000000 names")
}

func TestAWorldHasALimitOfShares(t *testing.T) {
	t.Parallel()
	s := newSite(t).names("a.nc")
	s.job.World, s.job.Rank = maxWorld, maxWorld-1
	s.plan().wantPending("a.nc")
	s.job.World++
	s.refusesField("world")
}

// A crowdedServer lists more files in any directory than a test could create quickly.
type crowdedServer struct {
	Remote
	files int
}

func (c crowdedServer) List(_ context.Context, _ model.URL, each func(remote.Entry) error) error {
	for i := range c.files {
		if err := each(remote.Entry{Name: fmt.Sprint(i)}); err != nil {
			return err
		}
	}
	return nil
}

func TestATaskHasALimitOfFiles(t *testing.T) {
	t.Parallel()
	s := newSite(t).sources("ftp://h/store/")
	s.dataset.Dirs = true
	s.remote = crowdedServer{s.remote, maxTaskFiles + 1}
	s.plan().wantPending().wantFailed(`"store" has more than the limit of 100000 files`)
}
