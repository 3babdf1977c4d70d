package scheduler_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"math/rand/v2"
	"net/url"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// This file has what surrounds the engine in the chaos test: its servers and its executors.

const (
	chaosFiles  = 16
	chaosBudget = 400e3
)

// contentOf is the same for a file on every server, and differs from file to file.
func contentOf(name string, size model.Bytes) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(name))).Read(content) // It never fails.
	return content
}

// A source is a way to offer chaosFiles files.
type source struct {
	host, path string
	unpack     bool
}

var (
	plainFiles = source{host: "server.test"}
	largeFiles = source{host: "large.test"} // Some of these do not fit in the budget, so they are streamed.
	tapeFiles  = source{host: "tape.test"}
	zipMembers = source{host: "zip.test", path: fileName(0) + ".zip", unpack: true}
	tarMembers = source{host: "tar.test", path: fileName(0) + ".tar.gz", unpack: true}

	sources = []source{plainFiles, largeFiles, tapeFiles, zipMembers, tarMembers}
)

func (s source) url() string { return "ftp://" + s.host + "/" + s.path }

// An internet has a network for each source, by host.
type internet map[string]*network

func (all internet) Dial(ctx context.Context, u *url.URL) (remote.Conn, error) {
	return all[u.Hostname()].Dial(ctx, u)
}

func newInternet(t *testing.T, seed uint64) internet {
	all := internet{}
	for _, s := range sources {
		n := wideArea(lognormal(chaosFiles, 30e3, 0.5, seed))
		if s == largeFiles {
			n.sizes[3] += chaosBudget
			n.sizes[9] += chaosBudget
		}
		var members []testbed.Member
		for i, size := range n.sizes {
			n.contents = append(n.contents, contentOf(fileName(i), size))
			members = append(members, testbed.Member{Name: fileName(i), Content: n.contents[i]})
		}
		if s.unpack {
			archive := testbed.Pack(t, s.path, members...)
			n.sizes = []model.Bytes{model.Bytes(len(archive))}
			n.contents = [][]byte{archive}
		}
		all[s.host] = n
	}
	all[tapeFiles.host].tape = &tapeLibrary{recallTime: 300 * time.Millisecond, onlineAt: map[string]map[string]time.Time{}}
	return all
}

// A scorecard decides which attempts fail, and counts those that succeed.
type scorecard struct {
	mu        sync.Mutex
	random    *rand.Rand // nil once nothing is to fail
	successes map[reading]int
}

// A reading is one job's use of one file. Task numbers would not do, since a job may be retried on a new dataset of the old name.
type reading struct {
	job     model.JobID
	dataset model.DatasetID
	path    string
}

func (s *scorecard) judge(task model.Task) executor.Outcome {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.random != nil && s.random.IntN(6) == 0 {
		return executor.Outcome{Result: executor.Failed, Cause: "told to fail"}
	}
	s.successes[reading{task.Job, task.Files[0].Dataset, task.Files[0].Path}]++
	return executor.Outcome{Result: executor.Succeeded}
}

// successesOf says how often a job has succeeded on each file of a dataset, by path.
func (s *scorecard) successesOf(job model.JobID, dataset model.DatasetID) map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	byPath := map[string]int{}
	for r, count := range s.successes {
		if r.job == job && r.dataset == dataset {
			byPath[r.path] = count
		}
	}
	return byPath
}

// An inspector is an executor that checks every byte of its inputs, before and after each task.
type inspector struct {
	t      *testing.T
	traits executor.Traits
	scores *scorecard
}

func (x inspector) Traits() executor.Traits         { return x.traits }
func (inspector) Close(context.Context, bool) error { return nil }

func (x inspector) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	if (len(a.Inputs) == 0) != x.traits.Unstaged {
		x.t.Errorf("task %+v has the inputs %q, and its executor is %+v", a.Task.TaskID, a.Inputs, x.traits)
	}
	x.inspectCopies(a)
	defer x.inspectCopies(a)
	if x.inspectStreams(ctx, a) != nil || pause(ctx, time.Duration(a.Task.Number%5)*200*time.Millisecond) != nil {
		return executor.Outcome{Result: executor.Returned}
	}
	return x.scores.judge(a.Task)
}

func (x inspector) inspectCopies(a executor.Attempt) {
	for i, input := range a.Inputs {
		if a.Streams == nil || a.Streams[i] == nil {
			content, err := os.ReadFile(input)
			x.compare(a, i, content, err)
		}
	}
}

// inspectStreams returns the error of a stream that the engine has cut short.
func (x inspector) inspectStreams(ctx context.Context, a executor.Attempt) error {
	for i, open := range a.Streams {
		if open == nil {
			continue
		}
		stream := open()
		stop := context.AfterFunc(ctx, func() { _ = stream.Close() })
		content, err := io.ReadAll(stream)
		stop()
		if err := errors.Join(err, stream.Close()); err != nil {
			return err
		}
		x.compare(a, i, content, nil)
	}
	return nil
}

func (x inspector) compare(a executor.Attempt, i int, content []byte, err error) {
	if file := a.Task.Files[i]; err != nil || !bytes.Equal(content, contentOf(file.Name(), file.Size)) {
		x.t.Errorf("task %+v (resumed: %v) was given %d bytes that are not %s: %v", a.Task.TaskID, a.Resumed, len(content), file.Path, err)
	}
}
