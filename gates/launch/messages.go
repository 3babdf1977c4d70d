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

// A topic, a slash and an argument name each stream between two nodes.
const (
	controlTopic = "control" // and a node: orders and notices
	recordsTopic = "records" // and a stream of the graph
	fileTopic    = "file"    // and the path of a staged file, for a node that cannot see it
)

// An command goes from the launcher to a node.
type command struct {
	Kind       commandKind
	Assignment *assignment
	Values     map[int][]float64 // by instance
	Instance   int
	Task       *flow.Task
}

type commandKind int

const (
	prepare  commandKind = iota + 1 // make the stages of Assignment
	begin                           // every node is ready
	suggest                         // Values
	readTask                        // Instance is to read Task, or to end if there is none
	save
	stopSources
	leave
)

// An assignment is a node's part in an application.
type assignment struct {
	Graph     *app.Graph
	Addresses []string          // by node
	Code      map[string][]byte // by stage
	States    map[string][]byte // by instance, from a checkpoint
}

// A event goes from a node to the launcher.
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
	joined      eventKind = iota + 1 // and listens at Address
	ready                            // and Saves if its stages can be part of a checkpoint
	idle                             // Instance has read its task
	handled                          // Task, by every stage
	progress                         // Report
	saved                            // States, with a Report
	ended                            // with its last Report
	stageFailed                      // Instance, with Error
	nodeLost                         // Node, with Error
	nodeExited                       // Node, with the placer's Error
)

// failureEvent describes a fault on the node at index.
func failureEvent(index int, err error) event {
	if stage, ok := errors.AsType[*flow.StageError](err); ok {
		return event{Kind: stageFailed, Node: index, Instance: stage.Instance, Error: err.Error()}
	}
	if link, ok := errors.AsType[*flow.LinkError](err); ok {
		index = link.Peer
	}
	return event{Kind: nodeLost, Node: index, Error: err.Error()}
}
