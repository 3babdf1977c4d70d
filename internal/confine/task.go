package confine

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
)

// gateScript is the first thing that a task's process runs. It joins the cgroups that are open as
// descriptors 4 and 5, if there are any, and becomes the command once a line arrives on descriptor 3.
const gateScript = `%sread -r go <&3 && exec "$@" 3<&- 4>&- 5>&-`

// lifelineScript runs inside a wrapper, where the daemon's signals may not reach. A watcher on standard input
// passes on a line as SIGTERM, and the end of the input as SIGKILL, to the task's group. The watcher ends
// with the command, because some wrappers wait for every process that is inside them.
const lifelineScript = `exec 3<&0 </dev/null
{ trap '' TERM; while read -r stop; do kill -s TERM 0; done; kill -s KILL 0; } <&3 >/dev/null 2>&1 &
trap : TERM
(exec "$@" 3<&-)
status=$?
kill -s KILL $! 2>/dev/null
exit $status`

// A Task is a process that a Sandbox has started. Its owner waits for the process, and then calls Close.
// The methods of a nil Task do nothing.
type Task struct {
	Pid int

	cgroups taskCgroups
	// refusedForksAtStart is what cgroups.refusedForks was before the task ran.
	refusedForksAtStart int
	// lifeline is nil unless the task has a wrapper.
	lifeline *os.File
	// supervisor is nil unless Sluice answers some of the task's system calls.
	supervisor io.Closer
}

// Start starts a command under the policy.
func (s *Sandbox) Start(c Command) (*Task, error) {
	t := &Task{}
	if err := s.start(t, c); err != nil {
		_ = t.Close() // The first error is the one to report.
		return nil, err
	}
	return t, nil
}

func (s *Sandbox) start(t *Task, c Command) error {
	gate, openGate, err := os.Pipe()
	if err != nil {
		return err
	}
	defer gate.Close()
	defer openGate.Close()
	attr := c.Attr
	attr.Sys = new(*attr.Sys)
	attr.Files = append(slices.Clone(attr.Files), gate.Fd())

	if t.cgroups, err = s.cgroups.newTask(); err != nil {
		return err
	}
	t.refusedForksAtStart = t.cgroups.refusedForks()
	joinScript, closeCgroupFiles, err := t.cgroups.prepareToJoin(&attr)
	defer closeCgroupFiles()
	if err != nil {
		return err
	}
	args := []string{"sh", "-c", fmt.Sprintf(gateScript, joinScript), "sluice"}

	if len(s.policy.Wrapper) > 0 {
		err = s.startWrapped(t, c, args, &attr)
	} else {
		args = slices.Concat(args, []string{c.Program}, c.Args[1:])
		err = s.startRestricted(t, c, func() (int, error) { return syscall.ForkExec("/bin/sh", args, &attr) })
	}
	if err == nil {
		// This process still has the pipe's other end, so the write cannot fail.
		_, _ = openGate.WriteString("\n")
	}
	return err
}

func (s *Sandbox) startWrapped(t *Task, c Command, gateArgs []string, attr *syscall.ProcAttr) error {
	stdin, lifeline, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdin.Close()
	t.lifeline = lifeline
	attr.Files[0] = stdin.Fd()
	wrapper := s.policy.Wrapper.Expand(WrapperValues{
		Account: s.policy.Account,
		WorkDir: attr.Dir,
		Read:    slices.Concat(s.readable, c.Inputs),
		Write:   slices.Concat(s.writable, c.Folders),
	})
	// The program keeps the name that it was given, since the wrapper may have a file system of its own.
	args := slices.Concat(gateArgs, wrapper, []string{"/bin/sh", "-c", lifelineScript, "sluice"}, c.Args)
	t.Pid, err = syscall.ForkExec("/bin/sh", args, attr)
	return err
}

// Terminate sends SIGTERM into the task's wrapper, if it has one.
func (t *Task) Terminate() {
	if t != nil && t.lifeline != nil {
		_, _ = t.lifeline.WriteString("\n") // It fails only if the task has ended.
	}
}

// Kill kills those of the task's processes that a signal from its owner may not reach.
func (t *Task) Kill() {
	if t == nil {
		return
	}
	if t.lifeline != nil {
		_ = t.lifeline.Close() // It may have been closed already.
	}
	t.cgroups.kill()
}

// ExplainFailure adds to a task's error the limit that it has run into, if any. It must come before Close.
func (t *Task) ExplainFailure(err error) error {
	if t == nil || err == nil {
		return err
	}
	if limit := t.limitReached(); limit != "" {
		return fmt.Errorf("%w: the account's tasks reached `%s`; run fewer at once with `slots`, or ask an admin for more",
			err, limit)
	}
	return err
}

// limitReached returns the key of the limit that has killed or refused a process while the task ran, or "".
func (t *Task) limitReached() string {
	switch {
	case t.cgroups.ranOutOfMemory():
		return "max_memory"
	case t.cgroups.refusedForks() > t.refusedForksAtStart:
		return "max_processes"
	}
	return ""
}

// Close ends what the task has left running in its cgroups.
func (t *Task) Close() (err error) {
	if t == nil {
		return nil
	}
	if t.lifeline != nil {
		_ = t.lifeline.Close() // Kill may have closed it already.
	}
	if t.supervisor != nil {
		err = t.supervisor.Close()
	}
	return errors.Join(err, t.cgroups.remove())
}
