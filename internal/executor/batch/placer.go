package batch

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/internal/executor/local"
	"github.com/sluice/sluice/model"
)

// A Placer runs each node of a GATES application as a batch job.
type Placer struct {
	queue    *queue
	host     string
	workDir  string
	output   local.Output
	machines func() ([]machine, error)
}

// NewPlacer keeps its files in dir, which the nodes must see unless the cluster
// asks for file transfer. It first removes any nodes that a placer of the same dir has left.
func NewPlacer(cluster model.Cluster, dir string, options local.Options) (*Placer, error) {
	if cluster.Pilots > 0 {
		return nil, model.FieldErrorf("pilots", "a pipeline's nodes stay running by themselves: leave out `pilots`")
	}
	host, hostErr := os.Hostname()
	workDir, workErr := os.Getwd()
	dir, dirErr := filepath.Abs(dir)
	if err := errors.Join(hostErr, workErr, dirErr); err != nil {
		return nil, err
	}
	site := executor.Site{ID: host + ":" + dir, Dir: dir}
	if err := Withdraw(context.Background(), site, model.Cluster{}); err != nil {
		return nil, err
	}
	q, err := openValidated(cluster, site, Options{Options: options})
	if err != nil {
		return nil, err
	}
	return &Placer{
		queue: q, host: host, workDir: workDir, output: local.NewOutput(options.Stdout, options.Stderr),
		machines: sync.OnceValues(func() ([]machine, error) { return q.system.machines(context.Background()) }),
	}, nil
}

// Host is this machine's name.
func (p *Placer) Host() string { return p.host }

// Run refuses at once a node that no machine could hold, since a pipeline cannot start without it.
func (p *Placer) Run(ctx context.Context, n gates.Node) error {
	ticket := filepath.Join(p.queue.dir, n.Name+".ticket")
	if err := os.WriteFile(ticket, n.Ticket, 0o600); err != nil {
		return err
	}
	defer os.Remove(ticket)
	spec := jobSpec{
		Spec:   model.JobSpec{Command: []string{"sluice", "node", "{}"}, WorkDir: p.workDir, Cluster: p.queue.cluster},
		Self:   true,
		Once:   true,
		Task:   model.Task{Files: []model.File{{Path: filepath.Base(ticket)}}},
		Inputs: []string{ticket},
	}
	j := p.queue.newJob(n.Name+"-"+rand.Text()[:6], spec, func(reason string) { p.printReason(n.Name, reason) })
	j.CPUs = max(j.CPUs, n.CPUs)
	j.Memory = max(j.Memory, model.Bytes(n.Memory))

	machines, err := p.machines()
	if err != nil {
		return err
	}
	found, err := findMachine(machines, n.Host, j.CPUs, j.Memory)
	if err != nil {
		return model.Invalidf("%s cannot hold node %s: %w", p.queue.system, n.Name, err)
	}
	if n.Host != "" {
		j.host = found
	}

	// A node cannot rejoin a later launch, so it is withdrawn even if ctx asks to leave it running.
	attached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	outcome, err := p.queue.runTask(attached, j, "", p.output)
	if err == nil && outcome.Result != executor.Succeeded {
		err = errors.New(outcome.Cause)
	}
	if log := bytes.TrimSpace(outcome.Log); err != nil && len(log) > 0 {
		lastLine := log[bytes.LastIndexByte(log, '\n')+1:]
		return fmt.Errorf("%w: %s", err, lastLine)
	}
	return err
}

func (p *Placer) printReason(node, reason string) {
	// Only a reason with a colon gives a cause. The others are the usual steps of a submission.
	if strings.Contains(reason, ":") {
		_ = p.output.Copy(context.Background(), nil, strings.NewReader("node "+node+": "+reason+"\n"))
	}
}

// Close removes the placer's jobs and files.
func (p *Placer) Close() error { return p.queue.close(context.Background(), false) }
