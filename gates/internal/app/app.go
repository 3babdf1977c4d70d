// Package app reads and checks the XML description of a GATES application.
package app

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/model"
)

// An App is a description with its settings filled in and its graph checked.
type App struct {
	Name string
	// Location is the path or URL of the description, without secrets.
	Location  string
	Algorithm Algorithm
	// Checkpoint is the least time between two checkpoints.
	Checkpoint time.Duration
	// Stages come after all the stages that they read.
	Stages []*Stage
	Nodes  map[string]Node
	// Input is the dataset's URL.
	Input string
	// InputSetting names the setting that gives Input, if one does.
	InputSetting string
}

// An Algorithm is a way to choose the values of adjustment parameters.
type Algorithm string

const (
	// ByModel computes values from measured rates.
	ByModel Algorithm = "model"
	// ByQueues is the paper's algorithm, which needs only the lengths of queues.
	ByQueues Algorithm = "queues"
)

// A Node says what the machines of some stages must have.
type Node struct {
	gates.Needs
	// Hosts, if there are any, holds the machine for each copy.
	Hosts []string
}

// A Stage is exactly one of a dataset, a built-in stage and a program.
type Stage struct {
	Name    string
	Line    int
	Dataset *Dataset
	Builtin string
	Program *Program

	Copies int
	Node   string // empty for the launcher's own process
	// Rate is what each copy of a live source produces, in bytes a second. It is
	// zero for a source that can wait, and infinite for one that sets its own pace.
	Rate float64
	// Timeout is how long the stage may go without answering. Zero leaves that to the run.
	Timeout    time.Duration
	Settings   map[string]string
	Parameters []Parameter
	Inputs     []Input
}

// A Dataset is a source that reads the files of a job.
type Dataset struct {
	// WholeFiles says that each record is the path of a staged file.
	WholeFiles bool
	RecordSize int           // zero for lines
	Deadline   time.Duration // zero for none
}

// A Program is an executable that does a stage's work.
type Program struct {
	Line int
	// Filter says that it reads and writes plain lines, and not the stage protocol.
	Filter bool
	// The command line is Command, Options, the path of Source on the node, and Args.
	// Command is installed on the node. Without it, Source itself is run.
	Command string
	Options []string
	Args    []string
	// Source is the path or URL of code that is shipped to the node.
	Source string
	Digest model.Digest
	// Folder is a local folder that holds Source. If it is set, all of it is shipped.
	Folder string
}

// An Input connects a stage to an output of another.
type Input struct {
	Line   int
	From   string
	Output string
	Link   float64 // the most that each connection carries, in bytes a second; zero for no limit
}

// A Parameter is the declaration of an adjustment parameter.
type Parameter struct {
	Name              string
	Min, Max, Initial float64
	// Faster says that a higher value means less work, and so less accuracy.
	Faster bool
	// Downstream says that it changes how much the stage sends, and not how long the stage takes.
	Downstream bool
	// Pinned says that the value stays at Initial.
	Pinned bool
}

// Best returns the most accurate value.
func (p Parameter) Best() float64 {
	if p.Faster {
		return p.Min
	}
	return p.Max
}

// Dataset returns the stage that reads files, or nil.
func (a *App) Dataset() *Stage {
	for _, s := range a.Stages {
		if s.Dataset != nil {
			return s
		}
	}
	return nil
}

// Errorf reports a mistake at a line of the description. The error matches [model.ErrInvalid].
func (a *App) Errorf(line int, format string, args ...any) error {
	return model.Invalidf("%s, line %d: %w", a.Location, line, fmt.Errorf(format, args...))
}

// Code says in a word what the stage runs.
func (s *Stage) Code() string {
	switch {
	case s.Dataset != nil:
		return "dataset"
	case s.Program == nil:
		return s.Builtin
	case s.Program.Source != "":
		return model.Redact(s.Program.Source)
	}
	return s.Program.Command
}
