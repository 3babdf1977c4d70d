package executor

import "github.com/sluice/sluice/model"

// A NodeReporter is an Executor whose attempts may run on nodes, which stage files on disks of their own.
type NodeReporter interface {
	// NodeReport must neither block nor call the scheduler.
	NodeReport() NodeReport
	// TakeFetched hands over the count of what they have fetched, which then starts again from zero.
	TakeFetched() model.Bytes
}

// A NodeReport is a snapshot of one job's nodes.
type NodeReport struct {
	Nodes []model.NodeStatus
	// Fetched is what they have fetched from the sources since TakeFetched was last called.
	Fetched model.Bytes
	// Waiting says why the job has no node, if it has none.
	Waiting string
}
