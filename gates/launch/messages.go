package launch

import (
	"errors"

	"github.com/sluice/sluice/gates/internal/app"
	"github.com/sluice/sluice/gates/internal/flow"
	"github.com/sluice/sluice/gates/internal/wire"
)

// A ticket is all that a node needs to join a launch.
type ticket struct {
	Launcher    string           `json:"launcher"`
	Node        int              `json:"node"`
	Listens     bool             `json:"listens"` // other nodes will connect to it
	Credentials wire.Credentials `json:"credentials"`
}

// Each stream between two nodes is named by a topic, a slash and an argument.
const (
	// controlTopic carries the commands and events of the node with the given index.
	controlTopic = "control"
	// recordsTopic carries the graph's stream with the given index.
	recordsTopic = "records"
	// fileTopic carries the staged file at the given path, to a node that cannot see it.
	fileTopic = "file"
)

// A command goes from the launcher to a node. Its kind says which fields are set.
type command struct {
	Kind       commandKind
	Assignment *assignment
	Values     map[int][]float64 // by instance
	Instance   int
	Task       *flow.Task
}

type commandKind int

const (
	prepare     commandKind = iota + 1 // Make the stages of Assignment.
	begin                              // Start the stages, since every node is ready.
	suggest                            // Set the parameters to Values.
	readTask                           // Give Task to Instance, or end Instance if Task is nil.
	save                               // Save the stages' states.
	stopSources                        // End the sources where they stand.
	leave                              // Exit.
)

// An assignment is a node's part in an application.
type assignment struct {
	Graph     *app.Graph
	Addresses []string             // by node
	Code      map[string]stageCode // by stage
	States    map[string][]byte    // by instance, from a checkpoint
}

// An event goes from a node to the launcher. Its kind says which fields are set.
type event struct {
	Kind     eventKind
	Node     int
	Address  string
	Saves    bool
	Instance int
	Task     int64
	Report   flow.Report
	States   map[string][]byte
	Error    string
}

type eventKind int

const (
	joined      eventKind = iota + 1 // The node has connected, and listens at Address.
	ready                            // Its stages are made. Saves says that they can be checkpointed.
	idle                             // Instance wants a task to read.
	handled                          // Every stage has handled Task.
	progress                         // Report has its latest totals.
	saved                            // States and Report are its part of a checkpoint.
	ended                            // Its stages have ended, and Report has their last totals.
	stageFailed                      // Instance has failed with Error.
	nodeLost                         // Node has failed or cannot be reached, as Error says.
	nodeExited                       // Node's process has ended, and Error is the placer's.
)

// failureEvent describes an error on the node at index.
func failureEvent(index int, err error) event {
	if stage, ok := errors.AsType[*flow.StageError](err); ok {
		return event{Kind: stageFailed, Node: index, Instance: stage.Instance, Error: err.Error()}
	}
	if link, ok := errors.AsType[*flow.LinkError](err); ok {
		index = link.Peer
	}
	return event{Kind: nodeLost, Node: index, Error: err.Error()}
}
