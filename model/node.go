package model

// NodeStatus is a snapshot of one node: a worker that stages its tasks' files on a disk of its own.
type NodeStatus struct {
	// ID tells apart the nodes of one machine.
	ID string `json:"id"`
	// Name is that of its machine.
	Name  string `json:"name"`
	Job   string `json:"job"`
	Owner string `json:"owner,omitempty"`

	Slots   int   `json:"slots"`
	Running int   `json:"running"`
	Waiting int   `json:"waiting"` // leased, and not started
	Done    int64 `json:"done"`    // so far

	Budget  Bytes `json:"budget"`
	Stock   Bytes `json:"stock"` // reserved against its budget
	Streams int   `json:"streams"`
	Rate    Rate  `json:"rate"`    // over the last second
	Fetched Bytes `json:"fetched"` // so far

	// Trouble says what holds the node up, or why it has left.
	Trouble string `json:"trouble,omitempty"`
	// Left says that the node takes no more work. It is shown for a while only because of its trouble.
	Left bool `json:"left,omitempty"`
}
