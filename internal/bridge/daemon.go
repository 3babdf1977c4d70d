package bridge

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

// A daemonRequest is one call of a method of Python's Client.
type daemonRequest struct {
	Op daemonOp `json:"op"`

	Method string          `json:"method"`
	Path   string          `json:"path"`
	Body   json.RawMessage `json:"body"`

	// File is the absolute path of a list to send.
	File string `json:"file"`

	Job   string           `json:"job"`
	Lease api.LeaseRequest `json:"lease"`

	Dest   string `json:"dest"`
	Delete bool   `json:"delete"`
}

type daemonOp string

const (
	opCall   daemonOp = "call"   // Send Method, Path and Body to the API.
	opList   daemonOp = "list"   // Send File as a list, and return its name.
	opWait   daemonOp = "wait"   // Return Job once it has ended.
	opWork   daemonOp = "work"   // Lend Job's tasks until it has ended, and then return it.
	opEvents daemonOp = "events" // Send the events of Job, or of all jobs.
	opGet    daemonOp = "get"    // Download the outputs of Job to Dest.
)

// ServeDaemon answers one request with the Go client, which finds the daemon, renews
// leases and waits out restarts. Errors go to Python. It closes the socket.
func ServeDaemon(ctx context.Context, socket io.ReadWriteCloser, connect func() (*client.Client, error)) {
	defer socket.Close()
	c := newConn(socket)
	request, err := readRequest[daemonRequest](c)
	if err != nil {
		c.finish(nil, err)
		return
	}
	var result json.RawMessage
	err = c.serve(ctx, func(ctx context.Context) error {
		daemon, err := connect()
		if err != nil {
			return err
		}
		defer daemon.Close()
		result, err = request.do(ctx, daemon, c)
		return err
	})
	c.finish(result, err)
}

func (r daemonRequest) do(ctx context.Context, daemon *client.Client, c *conn) (json.RawMessage, error) {
	switch r.Op {
	case opCall:
		return daemon.Call(ctx, r.Method, r.Path, r.Body)
	case opList:
		return sendList(ctx, daemon, r.File)
	case opEvents:
		return nil, sendEvents(ctx, daemon, r.Job, c)
	case opGet:
		totals, err := daemon.Download(ctx, r.Job, r.Dest, client.DownloadOptions{Delete: r.Delete})
		if err != nil {
			return nil, err
		}
		return json.Marshal(totals)
	case opWait, opWork:
		job, err := r.follow(ctx, daemon, c)
		if err != nil {
			return nil, err
		}
		return json.Marshal(job)
	default:
		return nil, fmt.Errorf("this sluice does not know %q: the Python package is of another version", r.Op)
	}
}

// follow returns the job once it has ended.
func (r daemonRequest) follow(ctx context.Context, daemon *client.Client, c *conn) (api.Job, error) {
	// The calls below wait for a daemon that is away, so a wrong address must be found first.
	if _, err := daemon.Job(ctx, r.Job); err != nil {
		return api.Job{}, err
	}
	if r.Op == opWait {
		return daemon.Wait(ctx, r.Job)
	}
	_, err := daemon.Work(ctx, r.Job, r.Lease, func(held context.Context, lease api.Lease) api.Report {
		// Python cannot be interrupted, so its report is awaited even if the lease is lost.
		report := c.lend(ctx, lease)
		if held.Err() != nil && ctx.Err() == nil {
			c.send(message{Warning: fmt.Sprintf("task %d was not recorded: %v", lease.Task.Number, context.Cause(held))})
		}
		return report
	})
	if err != nil {
		return api.Job{}, err
	}
	return daemon.Job(ctx, r.Job)
}

func sendList(ctx context.Context, daemon *client.Client, path string) (json.RawMessage, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, model.Mark(model.ErrInvalid, err)
	}
	defer file.Close()
	name, err := daemon.SendList(ctx, path, file)
	if err != nil {
		return nil, err
	}
	return json.Marshal(name)
}

func sendEvents(ctx context.Context, daemon *client.Client, job string, c *conn) error {
	for event, err := range daemon.Events(ctx, client.EventFilter{Job: job}) {
		if err != nil {
			return err
		}
		c.send(message{Event: &event})
	}
	return nil
}
