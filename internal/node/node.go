// Package node is a worker with a disk of its own. It leases a job's tasks ahead of its
// slots, and runs them on an engine of its own: the same one that a site runs.
//
// That engine keeps nothing worth recovering. The site's journal is the only record,
// so a node's folder is thrown away when it ends, however it ends.
package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/executor/local"
	"github.com/sluice/sluice/internal/node/protocol"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/web/client"
)

// Options describe a node. Client and Job are required.
type Options struct {
	Client *client.Client
	Job    string
	// Name is what the node is shown as. The default is the machine's name.
	Name string
	// Dir, Budget and Slots take the place of the job's NodeDir, NodeBudget and Slots.
	Dir    string
	Budget model.Bytes
	Slots  int
	// Work has the command and the outputs, for a job that leaves those to its workers.
	Work model.JobSpec
	// Isolated says that the node must not use the site's file system, though it may see it.
	Isolated bool

	// Idle is how long to go without a task before leaving. Zero means for ever.
	Idle time.Duration
	// Deadline, unless it is zero, is when the node will be stopped. It starts no task that is unlikely to end by then.
	Deadline time.Time

	// Output has the tasks' environment and, for a command of the node's own, the writers for what it prints.
	Output local.Options
	Log    *slog.Logger
}

// ErrIncomplete says that the job has ended, and that not all of its tasks have succeeded.
var ErrIncomplete = errors.New("the job has ended with tasks that are not done")

// engineJob is the name of the one job, and the one dataset, of a node's engine.
const engineJob = "leased"

// A node is the state of one call of Run.
type node struct {
	Options
	site   siteLink
	setup  protocol.Setup
	folder *folder
	engine *scheduler.Engine
	runner *runner
	logins *logins
	// wake has the main loop look for something to report.
	wake chan struct{}
	// supplied tells the engine that there is a supply for it.
	supplied chan struct{}

	mu    sync.Mutex
	tasks taskTable
	// supply is what the engine has yet to be given.
	supply scheduler.Supply
	// unreported is what the site has yet to be told on this connection.
	unreported  protocol.Report
	fetchErrors map[model.FileID]error
	// leaving says that the node takes no more tasks. Fault, if it is set, is why.
	leaving     bool
	fault       error
	longestTask time.Duration
}

// Run works on a job until it ends, or ctx does, or the node is of no more use to it.
// It returns nil unless the job has failed, or the node has met a fault of its own.
func Run(ctx context.Context, o Options) (err error) {
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	if o.Name == "" {
		o.Name, _ = os.Hostname() // The node's ID tells it apart in any case.
	}
	n := &node{
		Options:     o,
		site:        siteLink{client: o.Client, job: o.Job, id: rand.Text()[:12]},
		wake:        make(chan struct{}, 1),
		supplied:    make(chan struct{}, 1),
		tasks:       newTaskTable(),
		fetchErrors: map[model.FileID]error{},
	}
	if n.setup, err = n.site.setup(ctx); err != nil {
		return ignoreEnd(err)
	}
	if err := n.chooseWork(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.close()) }()
	if err := n.open(ctx); err != nil {
		// The site is told, since nobody may be reading what this machine prints.
		n.leave(err)
	}
	return n.work(ctx)
}

// chooseWork settles what the node runs, and with how much.
func (n *node) chooseWork() error {
	job := &n.setup.Job
	switch {
	case job.RunsCommand() && (n.Work.RunsCommand() || len(n.Work.OutputTemplates()) > 0):
		return model.Invalidf("job %s has a command and outputs of its own: give the worker none", n.Job)
	case !job.RunsCommand() && !n.Work.RunsCommand():
		return model.Invalidf("job %s leaves the command to its workers: put one after --", n.Job)
	}
	n.Dir = cmp.Or(n.Dir, job.NodeDir)
	if n.Dir == "" {
		return model.FieldErrorf("node_dir", "job %s has its workers fetch for themselves: say where with `node_dir`", n.Job)
	}
	n.Budget = cmp.Or(n.Budget, job.NodeBudget)
	if job.UsesNodes() {
		n.Slots = cmp.Or(n.Slots, job.Slots)
	}
	n.Slots = cmp.Or(n.Slots, job.CPUs, 1)
	return nil
}

// open makes the node's folder and starts its engine.
func (n *node) open(ctx context.Context) (err error) {
	if n.folder, err = makeFolder(n.Dir); err != nil {
		return err
	}
	n.logins = newLogins(n.site, n.setup)
	n.engine, err = scheduler.Open(ctx, scheduler.Config{
		Dir:        n.folder.path,
		Capacity:   n.capacity(),
		MaxStreams: n.setup.MaxStreams,
		Stall:      n.setup.Stall,
		GiveUp:     n.setup.GiveUp,
		Dialer:     n.logins.dialer,
		Executor:   n.newRunner,
		Log:        n.Log,
		// The site has answered already, so it is waited for even if it restarts before the first download.
		KnownHosts:      []model.HostMemory{{Origin: siteScheme + "://" + siteHost}},
		AwaitKnownHosts: true,
	})
	if err != nil {
		return blameFolder(err)
	}
	n.Budget = n.engine.Budget()
	if n.fetchesItself() {
		n.engine.Transfers().SetShare(model.Share{}, true)
	}

	job := n.setup.Job
	dataset := model.DatasetSpec{Name: engineJob, Cover: n.setup.Cover}
	dataset.Lower = min(n.setup.Limits.Lower, n.Budget)
	dataset.Upper = min(n.setup.Limits.Upper, n.Budget)
	// Retries and the halt after many failures are the site's business.
	spec := model.JobSpec{
		Name: engineJob, Datasets: []string{engineJob}, Lease: true, With: job.With, Scratch: job.Scratch, KeepGoing: true,
	}
	spec.Epochs = job.Epochs
	brought := scheduler.SubmitOptions{Datasets: []model.Dataset{{DatasetSpec: dataset}}}
	if _, err = n.engine.Jobs().Submit(ctx, model.Job{JobSpec: spec}, brought); err != nil {
		return blameFolder(err)
	}
	return nil
}

func (n *node) capacity() scheduler.Capacity {
	return scheduler.Capacity{Budget: n.Budget, Slots: n.Slots}
}

func (n *node) fetchesItself() bool { return n.setup.Job.FetchOn == model.FetchOnWorkers }

// blameFolder makes an error of the engine's name the node's settings, and not a site's.
func blameFolder(err error) error {
	if field, named := errors.AsType[*model.FieldError](err); named && (field.Field == "budget" || field.Field == "scratch") {
		return fmt.Errorf("%w with `node_budget`", err)
	}
	return err
}

func (n *node) newRunner(ctx context.Context, _ model.Job, at executor.Site) (executor.Executor, error) {
	var err error
	n.runner, err = newRunner(ctx, n, at)
	return n.runner, err
}

// stopEngine ends any tasks that are running. It may be called again.
func (n *node) stopEngine() error {
	if n.engine == nil {
		return nil
	}
	return n.engine.Close()
}

func (n *node) close() error {
	// An engine whose disk has failed says so again, and the node has reported that.
	_ = n.stopEngine()
	if n.logins != nil {
		n.logins.close()
	}
	if n.folder == nil {
		return nil
	}
	return n.folder.remove()
}

// leave has the node give back the tasks that have not started, and go once the rest have ended. The fault may be nil.
func (n *node) leave(fault error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if fault != nil && n.fault == nil {
		n.fault = fault
	}
	n.leaving = true
	for _, t := range n.tasks.inOrder() {
		n.giveBackLocked(t)
	}
	signal(n.wake)
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
