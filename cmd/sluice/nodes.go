package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/internal/executor/batch"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/client"
)

func addNodeFlags(flags *pflag.FlagSet, dir *string, budget *model.Bytes) {
	flags.StringVar(dir, "node-dir", "", "stage files in `DIR` on each worker's own disk; variables in it are expanded there")
	flags.Var(sizeFlag{budget}, "node-budget", "the most of that disk that each worker may use (default half the free space)")
}

// runNodePilot is a batch.NodeRunner.
func runNodePilot(ctx context.Context, p batch.NodePilot) error {
	c, err := client.New(p.Access)
	if err != nil {
		return err
	}
	defer c.Close()
	err = node.Run(ctx, node.Options{Client: c, Job: p.Job, Name: p.Name, Isolated: p.Isolated, Idle: p.Idle, Deadline: p.Deadline})
	if errors.Is(err, node.ErrIncomplete) {
		return nil // That is no fault of this pilot.
	}
	return err
}

// inviteWorkers says how to start the nodes of a run that has no pilots.
func (r *runner) inviteWorkers(ctx context.Context) error {
	if !r.job.UsesNodes() || r.job.Remote() {
		return nil
	}
	args, err := r.endpoint.InviteWorkers(ctx, r.started.Name)
	if err == nil {
		r.screen.warn("on each node, start: sluice worker %s", strings.Join(args, " "))
	}
	return err
}

// maxNodesShown keeps the table of a large cluster to a screen or two.
const maxNodesShown = 50

// printNodes puts those in trouble first.
func printNodes(w io.Writer, nodes []model.NodeStatus) {
	nodes = slices.SortedFunc(slices.Values(nodes), func(a, b model.NodeStatus) int {
		return cmp.Or(cmp.Compare(min(1, len(b.Trouble)), min(1, len(a.Trouble))), cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	shown := nodes[:min(len(nodes), maxNodesShown)]
	printTable(w, "NODE,JOB,SLOTS,WAITING,DONE,STOCK,RATE,TROUBLE", shown, func(n model.NodeStatus) []string {
		if n.Left {
			return []string{n.Name, n.Job, "left", "-", decimal(n.Done), "-", "-", keysAsFlags(n.Trouble)}
		}
		return []string{
			n.Name, n.Job, fmt.Sprintf("%d of %d", n.Running, n.Slots), decimal(n.Waiting), decimal(n.Done),
			fmt.Sprintf("%v of %v", n.Stock, n.Budget), n.Rate.String(), keysAsFlags(n.Trouble),
		}
	})
	if more := len(nodes) - len(shown); more > 0 {
		fmt.Fprintf(w, "There are %d more, which --json lists.\n", more)
	}
}
