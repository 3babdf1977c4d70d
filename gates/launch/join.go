package launch

import (
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"

	"github.com/sluice/sluice/gates/internal/wire"
	"github.com/sluice/sluice/model"
)

var errLeave = errors.New("dismissed")

// Join makes this process the node that a ticket stands for. It returns nil when the launcher dismisses it.
func Join(ctx context.Context, ticketText []byte, library Library) error {
	var t ticket
	if err := json.Unmarshal(ticketText, &t); err != nil || t.Node < 1 {
		return model.Invalidf("this is not a node's ticket: nodes are started by `sluice launch`")
	}
	var following sync.WaitGroup
	defer following.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	commands := make(chan command)
	n := &node{
		index: t.Node, makers: library.makers(), programs: ProcessEnv{Stderr: os.Stderr},
		peers: newPeers(t.Credentials), commands: commands,
	}
	defer n.peers.close()
	joinEvent := event{Kind: joined}
	if t.Listens {
		host, err := wire.LocalHost(t.Launcher)
		if err != nil {
			return fmt.Errorf("find a route to the launcher: %w", err)
		}
		server, err := wire.Listen(host, t.Credentials, n.peers.accept)
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, server.Close)
		defer server.Close()
		joinEvent.Address = server.Address
	}
	// On a connection of their own, reports do not wait behind the records that they are about.
	launcher := newPeers(t.Credentials)
	defer launcher.close()
	control, err := launcher.open(ctx, t.Launcher, controlTopic+"/"+strconv.Itoa(t.Node))
	if err != nil {
		return fmt.Errorf("join the launch: %w", err)
	}
	var sending sync.Mutex
	events := gob.NewEncoder(control)
	n.notify = func(e event) {
		sending.Lock()
		defer sending.Unlock()
		_ = events.Encode(e) // Reading the next command meets the same error.
	}
	following.Go(func() { cancel(forwardCommands(ctx, gob.NewDecoder(control), commands, t.Launcher)) })
	n.notify(joinEvent)
	n.serve(ctx)
	if err := context.Cause(ctx); !errors.Is(err, errLeave) {
		return err
	}
	return nil
}

// forwardCommands passes on the launcher's commands, and returns the reason for leaving.
func forwardCommands(ctx context.Context, from *gob.Decoder, to chan<- command, launcher string) error {
	for {
		var c command
		if err := from.Decode(&c); err != nil {
			return fmt.Errorf("lost the launcher: %w", err)
		}
		if c.Kind == leave {
			return errLeave
		}
		if c.Kind == prepare {
			// This address of the launcher is known to work from here.
			c.Assignment.Addresses[0] = launcher
		}
		select {
		case to <- c:
		case <-ctx.Done():
		}
	}
}
