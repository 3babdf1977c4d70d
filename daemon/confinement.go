package daemon

import (
	"cmp"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/configs"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/internal/confine"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/sensors"
	"github.com/sluice/sluice/web/api"
)

const (
	// defaultMemoryShare leaves the daemon and other accounts some memory, however much one account takes.
	defaultMemoryShare = 0.8
	// defaultMaxProcesses counts threads too.
	defaultMaxProcesses = 8192
)

// A confiner turns the site's rules into a policy for each author's job.
type confiner struct {
	rules   *access.RuleStore
	machine confine.Support
	cgroups confine.Cgroups
	memory  model.Bytes
	env     []string
	// private lists what no task may reach.
	private atomic.Pointer[[]string]
	// authors returns the accounts that have an author's token.
	authors func() []string

	mu sync.Mutex
	// firstAccount is the first that has been seen, and isShared says that there has been another.
	firstAccount string
	isShared     bool
}

func newConfiner(config configs.Site, rules *access.RuleStore, authors func() []string) (*confiner, error) {
	c := &confiner{rules: rules, machine: confine.Probe(), env: config.JobEnvironment(), authors: authors}
	var err error
	if c.cgroups, err = confine.PrepareCgroups(asStrings(config.Cgroups)); err != nil {
		return nil, &model.FieldError{Field: "cgroups", Err: model.Mark(model.ErrInvalid, err)}
	}
	c.memory, err = sensors.UsableMemory()
	return c, err
}

func asStrings(paths []access.Path) (texts []string) {
	for _, path := range paths {
		texts = append(texts, string(path))
	}
	return texts
}

// configure applies a configuration, and logs what is in force under it.
func (c *confiner) configure(config configs.Site, log *slog.Logger) {
	c.private.Store(new(config.PrivatePaths()))
	wrapped := wrappedAccounts(config.Rules)
	fields := []any{
		"landlock", c.machine.Landlock,
		"seccomp", c.machine.Seccomp,
		"memory_limit", c.cgroups.LimitMemory,
		"process_limit", c.cgroups.LimitProcesses,
		"wrapper_for", wrapped,
	}
	unsupported := c.machine.Check()
	switch {
	case len(config.Authors.Wrapper) > 0:
		log.Info("authors' tasks are confined by the `wrapper`", fields...)
	case unsupported == nil:
		log.Info("authors' tasks are confined", fields...)
	default:
		log.Warn(unsupported.Error()+"; without a `wrapper`, authors' own commands do not run, "+
			"and templates run only while the site has one account", fields...)
	}
	setsLimit := func(a access.Allowance) bool {
		return a.MaxMemory > 0 && !c.cgroups.LimitMemory || a.MaxProcesses > 0 && !c.cgroups.LimitProcesses
	}
	if slices.ContainsFunc(append(slices.Collect(maps.Values(config.Accounts)), config.Authors), setsLimit) {
		log.Warn("`max_memory` or `max_processes` has no effect, as the daemon has no cgroup for it: " +
			"give its unit Delegate=yes, or set `cgroups`")
	}
}

func wrappedAccounts(rules access.Rules) (accounts []string) {
	if len(rules.Authors.Wrapper) > 0 {
		return []string{"*"}
	}
	for _, account := range slices.Sorted(maps.Keys(rules.Accounts)) {
		if len(rules.Accounts[account].Wrapper) > 0 {
			accounts = append(accounts, account)
		}
	}
	return accounts
}

// forJob returns a function that gives the job's policy under the rules of the moment.
func (c *confiner) forJob(job model.Job) func() (confine.Policy, error) {
	programs := c.programsOf(job.JobSpec)
	return func() (confine.Policy, error) {
		rules := c.rules.Get()
		if job.OwnCommand {
			if err := rules.CheckCommands(job.Owner); err != nil {
				return confine.Policy{}, err
			}
		}
		allowed := rules.TasksFor(job.Owner)
		policy := confine.Policy{
			Account:    job.Owner,
			Readable:   asStrings(allowed.Readable),
			Writable:   asStrings(allowed.Writable),
			Private:    *c.private.Load(),
			Network:    allowed.AllowsNetwork(job.JobSpec),
			Wrapper:    allowed.Wrapper,
			BestEffort: c.isOnlyAccount(job.Owner) && !job.OwnCommand,
		}
		if len(policy.Wrapper) == 0 {
			policy.Readable = append(policy.Readable, programs...)
		}
		if job.Remote() {
			// The batch system sets the limits, and each node checks the policy against its own kernel.
			policy.SubmitWrapper = allowed.SubmitWrapper
			return policy, nil
		}
		policy.Limits = confine.Limits{
			Cgroups:   c.cgroups.Folders,
			Memory:    cmp.Or(allowed.MaxMemory, model.Bytes(defaultMemoryShare*float64(c.memory))),
			Processes: cmp.Or(allowed.MaxProcesses, defaultMaxProcesses),
		}
		return policy, model.Mark(access.ErrDenied, policy.Check(c.machine))
	}
}

// isOnlyAccount says whether no other account has had a token or run a command since the daemon started.
func (c *confiner) isOnlyAccount(account string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.firstAccount = cmp.Or(c.firstAccount, account)
	isOther := func(name string) bool { return name != c.firstAccount }
	c.isShared = c.isShared || isOther(account) || slices.ContainsFunc(c.authors(), isOther)
	return !c.isShared
}

// programsOf returns the folders on the jobs' PATH and, for a template, the files that its admin has named in it.
func (c *confiner) programsOf(job model.JobSpec) (paths []string) {
	for _, variable := range c.env {
		if folders, isPath := strings.CutPrefix(variable, "PATH="); isPath {
			paths = filepath.SplitList(folders)
		}
	}
	if !job.OwnCommand {
		paths = append(paths, job.Depends...)
		for _, words := range command.Calls(job, c.env) {
			if program, err := exec.LookPath(words[0]); err == nil {
				paths = append(paths, program)
			}
			// A word such as the "/" of tr must not open a whole folder.
			paths = append(paths, slices.DeleteFunc(words, isNotPlainFile)...)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}

func isNotPlainFile(path string) bool {
	info, err := os.Stat(path)
	return err != nil || !info.Mode().IsRegular()
}

// authorAccounts returns the account of each author's token.
func (d *daemon) authorAccounts() (accounts []string) {
	for _, key := range d.endpoint.keys.Keys() {
		if key.Role == api.Author {
			accounts = append(accounts, key.Account)
		}
	}
	return accounts
}
