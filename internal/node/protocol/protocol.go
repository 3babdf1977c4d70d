// Package protocol is what a site and its nodes say to each other.
//
// A node asks for the job's Setup, and then keeps one connection open, on which it
// sends a Report whenever something has happened and the site sends Orders. A result
// with large files goes in a request of its own, so that it holds up nothing else.
//
// The site writes gob, which carries names that are not UTF-8 and URLs with their
// signatures. A node writes JSON, because the site must not trust it and gob is not made for that.
package protocol

import (
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// Version is the value of the Upgrade header. It changes whenever the two sides must.
const Version = "sluice-node/1"

// These are the calls, each of which is a POST to /jobs/NAME/nodes/CALL.
const (
	// CallSetup is answered with a Setup.
	CallSetup = "setup"
	// CallCode is answered with a tar archive of the job's code, by paths from its working directory.
	CallCode = "code"
	// CallConnect is upgraded to the connection. Its SetupHeader has the node's Setup.Version.
	CallConnect = "connect"
	// CallResult sends a Result on one line, and then its parcel.
	CallResult = "result"
	// CallClaim sends a ClaimRequest, and is answered with a ClaimReply.
	CallClaim = "claim"
)

// The headers of calls.
const (
	NodeHeader  = "Sluice-Node"
	SetupHeader = "Sluice-Setup"
)

const (
	// LostAfter is how long either side may be silent before the other gives it up.
	LostAfter = 30 * time.Second
	// BeatsBeforeLost is how many messages each side sends in that time, though it has nothing to say.
	BeatsBeforeLost = 6
	// MaxReport is the size of the longest Report.
	MaxReport = 8 << 20
	// maxResults is how much of a Report its results may take.
	maxResults = MaxReport / 2
	// MaxInline is the size of the largest parcel that travels inside its Result.
	MaxInline = 32 << 10
)

// A Setup is what a node must know before it can take a job's tasks.
type Setup struct {
	// Version changes with anything here that would change a result.
	Version string
	// Job holds no passwords, which come as Orders.Logins.
	Job model.Job
	// Shared has the files of each placeholder of the job's With.
	Shared map[string][]model.File
	// Limits and Cover are those of the job's first dataset.
	Limits model.Limits
	Cover  *model.Duration

	SiteID string
	// Landmark is a path that exists only on machines that share the site's file system.
	Landmark string
	// PassesOutput says that the site wants what tasks print, and not only the end of it.
	PassesOutput bool

	MaxStreams               int
	Stall, GiveUp, LostAfter time.Duration
}

// Orders are one message from the site. A node carries out their fields in order.
type Orders struct {
	// Share, unless it is nil, takes the place of the last one.
	Share *model.Share
	// Logins are for servers that are new to the node, or whose secrets have been renewed.
	Logins []remote.Delegation
	// Forget names tasks whose results have been taken, or that are no longer the node's. Any that runs is stopped.
	Forget []string
	Tasks  []Task
	// Recall names tasks to give back, unless they have started.
	Recall []string
	// Dismiss, unless it is empty, is the fault for which the node is to take no more work.
	Dismiss string
	// End says that the job has ended, and Complete that all its tasks have succeeded.
	End, Complete bool
}

// A Task is one that a node holds under a token.
type Task struct {
	Token string
	Task  model.Task
}

// A Report is one message from a node.
type Report struct {
	// Hello comes with the first report on each connection, and with no other.
	Hello *Hello `json:"hello,omitempty"`
	// Credit is how many tasks the site may have sent on this connection, in all.
	Credit   int64    `json:"credit"`
	Started  []string `json:"started,omitempty"`
	Results  []Result `json:"results,omitempty"`
	Returned []string `json:"returned,omitempty"`
	Use      *Use     `json:"use,omitempty"`
	Status   *Status  `json:"status,omitempty"`
	// Fetched is what it has fetched since its last report, to whichever process of the site that went.
	Fetched model.Bytes `json:"fetched,omitempty"`
	// Leaving ends the connection for good. Any trouble in the node's last Status is the fault that it leaves for.
	Leaving bool `json:"leaving,omitempty"`
}

// A Hello introduces a node.
type Hello struct {
	ID     string      `json:"id"`
	Name   string      `json:"name"`
	Slots  int         `json:"slots"`
	Budget model.Bytes `json:"budget"`
	// Holds has the tokens of the tasks that it has from earlier connections.
	Holds []string `json:"holds,omitempty"`
}

// A Use is what a node asks of servers, while it keeps to the share with the version Applied.
type Use struct {
	Applied int64           `json:"applied"`
	Hosts   []model.HostUse `json:"hosts"`
}

// A Status is the part of a model.NodeStatus that only the node knows.
type Status struct {
	Stock   model.Bytes `json:"stock"`
	Fetched model.Bytes `json:"fetched"`
	Rate    model.Rate  `json:"rate"`
	Streams int         `json:"streams"`
	Trouble string      `json:"trouble,omitempty"`
}

// A Verdict is how a task has ended on a node.
type Verdict string

const (
	// Succeeded and Failed are the task's own doing.
	Succeeded Verdict = "succeeded"
	Failed    Verdict = "failed"
	// Unfetched says that the node could not get at a file, which the site or another node might.
	Unfetched Verdict = "unfetched"
	// TooLarge says that the task cannot fit in the node's budget.
	TooLarge Verdict = "too large"
)

// A Result ends a task.
type Result struct {
	Token     string           `json:"token"`
	Verdict   Verdict          `json:"verdict"`
	Cause     string           `json:"cause,omitempty"`
	Command   string           `json:"command,omitempty"`
	Log       []byte           `json:"log,omitempty"`
	Execution *model.Execution `json:"execution,omitempty"`
	// File is the place among the task's files of the one that is Unfetched.
	File int `json:"file,omitempty"`
	// Parcel is a tar archive of what the task has left, unless that is nothing or follows the result.
	Parcel []byte `json:"parcel,omitempty"`
}

// Each name in a parcel is one of the first two of these, or lies below one of the others.
const (
	// PrintedOut and PrintedErr are what the task has printed.
	PrintedOut = "stdout"
	PrintedErr = "stderr"
	// OutputsFolder has the declared outputs, and what was written beside them, by their absolute paths at the site.
	OutputsFolder = "outputs"
	// WorkFolder has what the task wrote in a working directory of its own.
	WorkFolder = "work"
	// KeptFolder has what it left beside its inputs.
	KeptFolder = "kept"
	// UploadFolder has what it wrote under {out}, if it is the site that uploads.
	UploadFolder = "out"
)

// A ClaimRequest changes the claim on a name at the job's destination, if that is still the one that the node has seen.
type ClaimRequest struct {
	// Token is that of the task that uploads.
	Token string            `json:"token"`
	Name  []byte            `json:"name"`
	Seen  model.UploadClaim `json:"seen"`
	Next  model.UploadClaim `json:"next"`
}

// A ClaimReply has the claim that the site found. It has been changed if that is the one that was seen.
type ClaimReply struct {
	Found model.UploadClaim `json:"found"`
}
