// Package confine starts the tasks of accounts that must not reach the daemon or each other.
//
// It needs no root. Landlock limits a task's files and signals. A seccomp filter covers what Landlock
// leaves open to a process of the daemon's own user, such as chmod and sockets. Cgroups, where the
// daemon has been given any, limit memory and processes. An admin's [Wrapper] replaces the first two.
package confine

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
)

// A Policy is what the tasks of one job may do, besides reading their
// inputs and writing their own folders. Batch jobs store it with gob.
type Policy struct {
	Account string
	// Readable and Writable add files and folders to the system's programs and libraries.
	Readable, Writable []string
	// Private paths stay out of reach, even inside those.
	Private []string
	// Network allows connections to any address.
	Network bool
	// Wrapper, unless it is empty, confines the tasks in place of all the above.
	Wrapper Wrapper
	// SubmitWrapper, unless it is empty, goes before the commands of a batch system.
	SubmitWrapper Wrapper
	// BestEffort lets tasks run on a machine that can confine them only in part, or not at all.
	BestEffort bool
	Limits     Limits
}

// ErrUnsupported says that this machine cannot confine a task, and that no wrapper has been given.
var ErrUnsupported = errors.New("this machine cannot confine tasks")

// Support is what this machine's kernel offers.
type Support struct {
	// Landlock is the version of its interface, or zero if there is none.
	Landlock int
	Seccomp  bool
}

// The versions of Landlock that have added what Sluice uses.
const (
	landlockRefer       = 2
	landlockTruncate    = 3
	landlockScopes      = 6
	landlockUnixSockets = 9
)

// Check returns an error that matches ErrUnsupported unless the kernel can confine a task fully.
func (s Support) Check() error {
	switch {
	case s.Landlock == 0:
		return fmt.Errorf("%w, as it has no Landlock (Linux 6.12 or later)", ErrUnsupported)
	case s.Landlock < landlockScopes:
		return fmt.Errorf("%w, as its Landlock is version %d, and only version %d (Linux 6.12) stops signals",
			ErrUnsupported, s.Landlock, landlockScopes)
	case !s.Seccomp:
		return fmt.Errorf("%w, as it does not allow seccomp filters", ErrUnsupported)
	}
	return nil
}

// Check says whether tasks may run under p on a machine.
func (p Policy) Check(machine Support) error {
	if len(p.Wrapper) > 0 || p.BestEffort {
		return nil
	}
	if err := machine.Check(); err != nil {
		return fmt.Errorf("%w: an admin must give the account %s a `wrapper`", err, p.Account)
	}
	return nil
}

// A Sandbox starts tasks under one Policy. It is safe for concurrent use.
type Sandbox struct {
	policy  Policy
	machine Support
	// readable and writable have no links in them, and nothing private below them.
	readable, writable []string
	cgroups            accountCgroups
}

// New checks the policy against this machine, and applies its limits to the account's cgroups.
func New(policy Policy) (*Sandbox, error) { return newSandbox(policy, Probe()) }

func newSandbox(policy Policy, machine Support) (*Sandbox, error) {
	if err := policy.Check(machine); err != nil {
		return nil, err
	}
	cgroups, err := openAccountCgroups(policy.Account, policy.Limits)
	if err != nil {
		return nil, fmt.Errorf("limit the memory and processes of %s: %w", policy.Account, err)
	}
	s := &Sandbox{policy: policy, machine: machine, cgroups: cgroups}
	readable, writable := policy.Readable, policy.Writable
	if len(policy.Wrapper) == 0 {
		readable = slices.Concat(systemPaths(), readable)
	}
	s.readable = without(policy.Private, readable)
	s.writable = without(policy.Private, writable)
	return s, nil
}

// A Command is one task's process.
type Command struct {
	// Program is the absolute path of Args[0].
	Program string
	Args    []string
	// Attr has the three standard files. A wrapped task's input is empty, whatever the first is.
	Attr syscall.ProcAttr
	// Inputs are what it may read, and Folders are where it may write.
	Inputs, Folders []string
}
