package gates

import "context"

// A Placer finds machines for the nodes of an application. A node is one
// process, which runs some of the stages.
type Placer interface {
	// Host is the name or address by which nodes reach this machine. The
	// launcher listens there and nowhere else.
	Host() string
	// Run runs `sluice node FILE` on a machine that meets n's needs, where
	// FILE holds n.Ticket or is "-" for standard input. It returns when the
	// process has ended, with an error that says why unless it exited with 0.
	// When ctx is done, Run ends the process or withdraws the request for it.
	// It is called for all nodes at once.
	Run(ctx context.Context, n Node) error
}

// A Node is a request for one process.
type Node struct {
	Name string // made of letters, digits, dots, dashes and underscores
	Needs
	// Ticket lets the process join the launch, and is secret. The process
	// receives its stages and their code once it has joined.
	Ticket []byte
}

// Needs are what a node asks of its machine. Zero values ask nothing.
type Needs struct {
	CPUs   int
	Memory int64  // in bytes
	Host   string // the one machine that will do, such as an instrument's
}
