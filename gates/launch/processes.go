package launch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"github.com/shirou/gopsutil/v3/mem"

	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/model"
)

// Processes is a [gates.Placer] that runs each node on this machine, as another
// process of this program. Given the arguments "node" and "-", the program must
// call [Join] with what it reads from standard input.
type Processes ProcessEnv

// Host keeps the launch off the network.
func (Processes) Host() string { return "127.0.0.1" }

// Run refuses a node that needs more than this machine has.
func (p Processes) Run(ctx context.Context, n gates.Node) error {
	if err := checkNeeds(ctx, n.Needs); err != nil {
		return fmt.Errorf("%w: lower its needs, or place it through a batch system with `on`", err)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, self, "node", "-")
	cmd.Dir = p.Dir
	cmd.Env = p.Env
	cmd.Stdin = bytes.NewReader(n.Ticket)
	cmd.Stderr = p.Stderr
	// In a group of its own, it does not get the Ctrl-C that asks the pipeline to drain.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = exitReasonWait / 2
	err = cmd.Run()
	if errors.Is(err, exec.ErrWaitDelay) { // The node has succeeded, and only its last words are lost.
		return nil
	}
	return err
}

func checkNeeds(ctx context.Context, needs gates.Needs) error {
	if needs.CPUs > runtime.NumCPU() {
		return fmt.Errorf("it needs %d CPUs and this machine has %d", needs.CPUs, runtime.NumCPU())
	}
	if needs.Memory > 0 {
		memory, err := mem.VirtualMemoryWithContext(ctx)
		if err != nil {
			return err
		}
		if uint64(needs.Memory) > memory.Total {
			return fmt.Errorf("it needs %v of memory and this machine has %v",
				model.Bytes(needs.Memory), model.Bytes(memory.Total))
		}
	}
	name, _ := os.Hostname()
	if needs.Host != "" && needs.Host != "localhost" && !strings.EqualFold(needs.Host, name) {
		return fmt.Errorf("it needs the host %s and this is %s", needs.Host, name)
	}
	return nil
}
