package policy

import "github.com/sluice/sluice/model"

// An Action is one kind of thing that the policy asks for.
type Action int

const (
	// Fetch File, writing no more than Bytes without asking through Grow.
	Fetch Action = iota + 1
	// Grant raises what a fetch of File may write to Bytes, or widens a window to that.
	Grant
	// Discard stops any fetch of File and deletes the copy.
	Discard
	// Start an attempt at Task.
	Start
	// Commit the end of Task to the journal: done if Cause is empty, else failed.
	Commit
	// Halt says that the job of Task has stopped itself after too many failures.
	Halt
	// Preempt ends the attempt at Task at once, and deletes what it has written.
	// Returned answers it, unless it has ended anyway.
	Preempt
	// Reload asks for the pending tasks of Job again, from the first.
	Reload
	// Locate asks whether File is on its server's disk or only on tape.
	Locate
	// Recall has File brought from tape to its server's disk, and held there.
	Recall
	// Release ends the Recall of File, whether or not that has come online.
	Release
)

func (a Action) String() string {
	return [...]string{
		"none", "fetch", "grant", "discard", "start", "commit", "halt", "preempt", "reload", "locate", "recall", "release",
	}[a]
}

// A Decision is an Action, the fields that it names, and why.
type Decision struct {
	Action Action
	File   *model.File
	Task   *model.Task
	Job    model.JobID // set only for Reload
	Bytes  model.Bytes
	// Windows is set for the Start of a streamed Task. It has the task's files, each under the ID that it was fetched by.
	Windows []model.File
	// Rank orders fetches: the lowest goes first.
	Rank uint64
	// Tries is how many attempts at Task have ended in success or failure.
	Tries int
	Cause string
	// TooLarge says that the Cause of a Commit is that the task can never fit.
	TooLarge bool
	Why      Reason
}

// A Reason explains a decision, or a job's wait, to people.
type Reason string

// Reasons for decisions.
const (
	IdleSlot    Reason = "a slot is idle"
	Refilling   Reason = "stock is being refilled"
	Passing     Reason = "a pass over its archive has reached it"
	Covering    Reason = "its task reads faster than its window can cover"
	Processed   Reason = "no task needs it any more"
	Evicted     Reason = "an earlier task needs the space"
	Broken      Reason = "the copy cannot be used"
	SlotFree    Reason = "its files are staged and a slot is free"
	Ended       Reason = "the task has ended"
	Outgrown    Reason = "the running tasks have written more than there is room for"
	Reclaimed   Reason = "another account has no slot, and none has come free"
	HostIsBack  Reason = "tasks that were passed over can be fetched now"
	MayBeOnTape Reason = "its server has tape"
	WindowOpen  Reason = "the recall window has room"
	Arrived     Reason = "it has been fetched"
	Lapsed      Reason = "it has gone back to tape"
	FirstFailed Reason = "the first five tasks all failed"
	ManyFailed  Reason = "twenty tasks in a row failed"
)

// Reasons why a job runs fewer tasks than it might.
const (
	NoSlot      Reason = "waiting for a free slot"
	NoOwnSlot   Reason = "waiting for a slot within its owner's cap"
	NoWorker    Reason = "waiting for a worker to ask for a task"
	NoData      Reason = "waiting for files to arrive"
	NoSpace     Reason = "waiting for space in the budget"
	NoQuota     Reason = "waiting for space within its owner's cap"
	NoDisk      Reason = "waiting for free space: the disk or its quota is full"
	NoScratch   Reason = "running fewer tasks, so that what they write fits in the budget"
	NoHost      Reason = "waiting for a server to come back"
	NoRecall    Reason = "waiting for files to come from tape"
	NoTasks     Reason = "waiting for files to be listed"
	RetryLater  Reason = "waiting to try a task again"
	LastRunning Reason = "its last tasks are running"
)

func (s *Site) decide(d Decision) { s.plan = append(s.plan, d) }
