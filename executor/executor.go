// Package executor is the contract between the scheduler and whatever runs
// its tasks: local processes, leasing workers, pipelines or a batch system.
package executor

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/sluice/sluice/model"
)

// An Executor runs the attempts of one job.
type Executor interface {
	// Traits never change.
	Traits() Traits
	// Run sees one attempt through. The scheduler calls it on a goroutine of
	// its own and takes the outcome as an event. When ctx is done, Run ends
	// the attempt and everything that it started before it returns.
	Run(ctx context.Context, a Attempt) Outcome
	// Close is called once, after the last Run has returned. Complete says
	// that every task has succeeded; an error then fails the job.
	Close(ctx context.Context, complete bool) error
}

// Traits tell the scheduler how to treat an Executor.
type Traits struct {
	// OwnSlots is how many attempts may run at once somewhere other than in
	// the site's slots. It is zero for an executor that uses the site's.
	OwnSlots int
	// OnDemand says that no attempt can start until Site.Offer makes room for it.
	OnDemand bool
	// Durable attempts outlive Sluice. Each token is committed before Run is
	// called, and after a restart Run is called again with Resumed set.
	Durable bool
	// Lingers says that attempts go on after Attempt.Vacate, holding scratch.
	Lingers bool
	// InOrder says that tasks must start in the order of the plan, and not as their files arrive.
	InOrder bool
	// MaxSlots, unless it is zero, caps the site's slots that the job may use at once.
	MaxSlots int
	// OnNodes says that attempts run, and write their scratch, on other machines' disks.
	OnNodes bool
	// Unstaged says that they also fetch their own files, so that the site stages none and Attempt.Inputs is empty.
	Unstaged bool
	// FeedsPipes says that tasks are streamed, as if the job had asked for that.
	FeedsPipes bool
	// ReadsStreams says that a task which is too large for the budget can be run on Attempt.Streams.
	ReadsStreams bool
}

// ErrDetach is the cause of a durable attempt's context when Sluice is
// stopping and the attempt is to be left running.
var ErrDetach = errors.New("detached")

// ErrNoSpace is the cause of an attempt's context when the budget has no room for what it writes.
// It should be ended at once, with no time to tidy up, since it may go on writing until then.
var ErrNoSpace = errors.New("no room in the budget")

// A Site is what the scheduler gives to a new Executor.
type Site struct {
	// ID tells this site from all others, for marking processes and batch jobs.
	ID string
	// Dir is a folder for this job's bookkeeping. The executor creates it if
	// it needs it, and it is removed with the job.
	Dir string
	// Retried says that the job had ended, and is carrying on because someone has asked to retry it.
	Retried bool
	// Offer sets how many attempts, running ones included, an OnDemand
	// executor can take. It does not block.
	Offer func(slots int)
	// Hold starts no more of the job's tasks, and shows the reason, until it is called with "". It does not block.
	Hold func(reason string)
	// Fail stops the job for a reason that belongs to no task. It does not block.
	Fail func(error)
	// Rewind marks as pending every task for which keep returns false, and
	// as done every other. It may be called only while the executor is being made.
	Rewind func(keep func(number int64) bool) error
	// Tasks pages through the job's tasks by number, as far as they have been planned.
	Tasks func(ctx context.Context, afterNumber int64, limit int) ([]model.TaskRecord, error)
	// Read streams a remote file that is not to be staged, as the job's owner.
	Read func(context.Context, model.URL) (io.ReadCloser, error)
	// Resumed is how many attempts of an earlier process Run is about to be called for.
	Resumed int
	// Left counts the tasks that have been planned and have not ended. It does not block.
	Left func() int64
	// Shared returns the files of the job's With by placeholder, once they have been listed. It does not block.
	Shared func() (files map[string][]model.File, listed bool)
}

// An Attempt is one try at a task whose files are staged.
type Attempt struct {
	Token   string // unique, and made of letters, digits and dashes
	Resumed bool   // an earlier process committed this token, and may have started it
	Task    model.Task
	Slot    int               // {%}, from 1
	Inputs  []string          // the absolute path of each of Task.Files
	With    map[string]string // the absolute path for each name in the job's With
	// ModTimes has the time that the server sent with each of Inputs, or zero where that is not known.
	ModTimes []time.Time
	// Feed is nil unless the job streams. Inputs are then pipes, which are there only during a call of it.
	Feed Feed
	// Streams is nil unless the executor ReadsStreams and the task is too large. Each entry that is not nil then
	// takes the place of one of Inputs. Its reader gives io.EOF only once the file has been checked, and must
	// be closed before the entry is called again and before Run returns.
	Streams []func() io.ReadCloser

	// Scratch returns the attempt's own directory, creating it on first use.
	// The scheduler removes it once Run has returned.
	Scratch func() (string, error)
	// Waiting says why the attempt is queued and not running; an empty reason
	// says that it runs. It does not block.
	Waiting func(reason string)
	// Vacate frees the attempt's slot while Run goes on, as for an upload.
	Vacate func()
	// Show, unless it is nil, lets people look at the attempt while it runs. It does not block.
	Show func(View)

	// Stdout and Stderr, unless they are nil, take the attempt's output in place of the executor's own writers.
	Stdout, Stderr LineWriter
	// Claim, unless it is nil, is asked about the paths of the attempt's outputs
	// before they appear. An error fails the attempt.
	Claim func(paths []string) error
	// Keep moves a file, named from the attempt's scratch, into a directory under the site's kept folder.
	Keep func(name, keptIn string) error

	// WorkDir, unless it is empty, takes the place of the job's as the directory that the command starts in.
	WorkDir string
	// PlaceOutput, unless it is nil, says where to write an output, given the path that its template makes.
	PlaceOutput func(path string) string
}

// A Feed calls run while it feeds an attempt's pipes, and returns the outcome with what it has to add.
// With hash, it records a digest for each input that has none.
type Feed func(ctx context.Context, hash bool, run func(context.Context) Outcome) Outcome

// A View is what can be seen of an attempt while it runs. Any field may be empty.
type View struct {
	// Host is the name of the machine that runs it.
	Host string
	// Command is as in Outcome.
	Command string
	// Log returns a copy of the end of its output so far. It may be called at any time, on any goroutine.
	Log func() []byte
}

// A LineWriter takes a task's output in whole lines, and gives up if it is blocked when
// ctx is done. It may then still be reading lines, so the caller reuses them only after success.
type LineWriter func(ctx context.Context, lines []byte) error

// A Result classes the end of an attempt.
type Result int

const (
	// Succeeded lets the task's inputs be deleted.
	Succeeded Result = iota + 1
	// Failed costs one of the task's retries.
	Failed
	// Returned puts the task back in the queue at no cost: it was stopped,
	// its lease ran out, or no worker took it.
	Returned
)

// MaxLog is the most of an attempt's output that is kept, in bytes.
const MaxLog = 16 << 10

// An Outcome is how an attempt ended.
type Outcome struct {
	Result Result
	Cause  string // one line, such as "exit status 3"; empty on success
	// Command is what ran, quoted for a person to read.
	Command string
	Log     []byte // the end of its output, at most MaxLog bytes
	// Execution is nil if no command was started. The scheduler commits it with the task's end.
	Execution *model.Execution
	// FullDisk is set if the attempt has failed for want of space for its outputs.
	// The scheduler then pauses the job, at no cost to the task's retries.
	FullDisk *FullDisk
}

// A FullDisk is a disk or quota that had no room for an attempt's outputs.
type FullDisk struct {
	// Dir is a folder on that disk.
	Dir string
	// Written is the size of the unfinished outputs. They have been removed, so
	// the disk may seem to have that much space, and the next attempt needs more.
	Written model.Bytes
}
