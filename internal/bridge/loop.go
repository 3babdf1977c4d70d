package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// A loopRequest holds the arguments of Python's sluice.files, under the keys of the API.
type loopRequest struct {
	siteSettings
	Name    string   `json:"name"`
	Fresh   bool     `json:"fresh"`
	WorkDir string   `json:"workdir"`
	Sources []string `json:"sources"`
	model.Listing
	model.Limits
	Cover *model.Duration `json:"cover"`
	model.Grouping
	With      map[string]string `json:"with"`
	KeepGoing bool              `json:"keep_going"`
}

// siteSettings are shared by all the loops of a directory. A zero field asks for nothing.
type siteSettings struct {
	Budget     model.Bytes       `json:"budget"`
	MaxStreams int               `json:"max_streams"`
	MaxRate    model.WrittenRate `json:"max_rate"`
	Stall      model.Duration    `json:"stall"`
}

func (r loopRequest) forSite() sluice.Request {
	name := r.Name
	if name != "" && r.World > 1 {
		// Every rank runs the same script, and so gives the same name.
		name = fmt.Sprintf("%s.rank-%d-of-%d", name, r.Rank, r.World)
	}
	return sluice.Request{
		Dataset: sluice.Dataset{Sources: r.Sources, Listing: r.Listing, Limits: r.Limits, Cover: r.Cover},
		Job:     sluice.Job{Name: name, WorkDir: r.WorkDir, Grouping: r.Grouping, With: r.With, KeepGoing: r.KeepGoing},
		Fresh:   r.Fresh,
	}
}

// A loop lends the tasks of one request to Python, in order.
type loop struct {
	conn     *conn
	request  loopRequest
	warnings <-chan string

	run atomic.Pointer[sluice.Run] // nil until the job has started
	// waitingSince is when Python asked for the next task. It is nil while Python has one.
	waitingSince atomic.Pointer[time.Time]
}

// serve returns nil only if Python has been through every task.
func (l *loop) serve(ctx context.Context, site *sluice.Site) error {
	if len(l.request.Sources)+len(l.request.Lists) == 0 {
		return model.FieldErrorf("sources", "there is nothing to loop over: give a source, or `lists`")
	}
	ctx, cancel := context.WithCancel(ctx)
	var warning sync.WaitGroup
	defer warning.Wait()
	defer cancel()
	l.waitingSince.Store(new(time.Now()))
	warning.Go(func() { l.sendWarnings(ctx) })

	request := l.request.forSite()
	request.Started = l.run.Store
	var lastNumber int64
	for task, err := range site.Files(ctx, request) {
		if err != nil {
			return err
		}
		// A task that failed leaves a gap in the numbers, as does one that was done already.
		if task.Number != lastNumber+1 && !l.request.KeepGoing {
			if err := l.firstFailure(ctx); err != nil {
				return err
			}
		}
		lastNumber = task.Number
		l.waitingSince.Store(nil)
		report := l.conn.lend(ctx, api.Lease{Task: task.Task, Paths: task.Paths, With: task.With})
		if report.Result != api.Succeeded {
			return errors.New("the loop was stopped before its end")
		}
		l.waitingSince.Store(new(time.Now()))
	}
	return nil
}

// firstFailure returns the cause of a task's failure, if any task has failed. A loop stops
// there, because ranks that skip files get out of step, and checkpoints count files.
func (l *loop) firstFailure(ctx context.Context) error {
	// The run is stored a moment after it starts, and a failure is journalled a moment after it is counted.
	for {
		if run := l.run.Load(); run != nil {
			if run.Status().Tasks.Failed == 0 {
				return nil
			}
			for task, err := range run.Tasks(ctx, model.TaskFailed) {
				return cmp.Or(err, describeFailure(task))
			}
		}
		if !delay.For(ctx, time.Millisecond) {
			return ctx.Err()
		}
	}
}

func describeFailure(task model.TaskRecord) error {
	what := fmt.Sprint("task ", task.Number)
	if len(task.Files) > 0 {
		what = strconv.Quote(task.Files[0].Path)
	}
	return fmt.Errorf("%s failed: %s; to go past files that fail, add `keep_going`", what, task.Cause)
}

// A loop that has waited for firstWaitWarning is told why, and again each time that the wait has doubled.
const firstWaitWarning = 10 * time.Second

// sendWarnings passes on the site's warnings, and explains long waits, until ctx ends.
func (l *loop) sendWarnings(ctx context.Context) {
	seconds := time.Tick(time.Second)
	warnAfter := firstWaitWarning
	for {
		select {
		case <-ctx.Done():
			return
		case text := <-l.warnings:
			l.conn.send(message{Warning: text})
		case <-seconds:
			since, run := l.waitingSince.Load(), l.run.Load()
			switch {
			case since == nil || run == nil || time.Since(*since) < firstWaitWarning:
				warnAfter = firstWaitWarning
			case time.Since(*since) >= warnAfter:
				waited := time.Since(*since).Truncate(time.Second)
				reason := cmp.Or(run.Status().Reason, "it is being fetched")
				l.conn.send(message{Warning: fmt.Sprintf("the next file has taken %v so far: %s", waited, reason)})
				warnAfter *= 2
			}
		}
	}
}
