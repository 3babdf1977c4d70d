package access

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sluice/sluice/internal/confine"
	"github.com/sluice/sluice/model"
)

// A TaskAllowance is what the commands of an account's jobs may do.
type TaskAllowance struct {
	// Commands lets authors run their own commands, and CommandNetwork lets those use the network.
	// They are pointers, so that an account can be denied what the other authors have.
	Commands       *bool `yaml:"commands"`
	CommandNetwork *bool `yaml:"command_network"`

	Readable      []Path          `yaml:"readable"`
	Writable      []Path          `yaml:"writable"`
	Wrapper       confine.Wrapper `yaml:"wrapper"`
	SubmitWrapper confine.Wrapper `yaml:"submit_wrapper"`

	// These bound all of the account's tasks together. Zero stands for the default.
	MaxMemory    model.Bytes `yaml:"max_memory"`
	MaxProcesses int         `yaml:"max_processes"`
	MaxOutput    model.Bytes `yaml:"max_output"`
}

// Check returns a *model.FieldError for the first fault.
func (a TaskAllowance) Check(outputs Path) error {
	if err := a.Wrapper.Check(); err != nil {
		return &model.FieldError{Field: "wrapper", Err: err}
	}
	if err := a.SubmitWrapper.Check(); err != nil {
		return &model.FieldError{Field: "submit_wrapper", Err: err}
	}
	if isSet(a.Commands) && outputs == "" {
		return &model.FieldError{Field: "commands", Err: errors.New("commands need a folder for what they write: set `outputs`")}
	}
	if a.MaxMemory > 0 && a.MaxMemory < 10_000_000 {
		return model.FieldErrorf("max_memory", "no program runs in %v: add a unit, as in 16GB", a.MaxMemory)
	}
	return nil
}

func isSet(flag *bool) bool { return flag != nil && *flag }

// TasksFor returns what an account's tasks are allowed.
func (r *Rules) TasksFor(account string) TaskAllowance {
	all, own := r.Authors.TaskAllowance, r.Accounts[account].TaskAllowance
	// An empty list is not nil, and takes away the wrapper that other accounts have.
	if own.Wrapper == nil {
		own.Wrapper = all.Wrapper
	}
	if own.SubmitWrapper == nil {
		own.SubmitWrapper = all.SubmitWrapper
	}
	own.Commands = cmp.Or(own.Commands, all.Commands)
	own.CommandNetwork = cmp.Or(own.CommandNetwork, all.CommandNetwork)
	own.Readable = slices.Concat(all.Readable, own.Readable)
	own.Writable = slices.Concat(all.Writable, own.Writable)
	own.MaxMemory = cmp.Or(own.MaxMemory, all.MaxMemory)
	own.MaxProcesses = cmp.Or(own.MaxProcesses, all.MaxProcesses)
	own.MaxOutput = cmp.Or(own.MaxOutput, all.MaxOutput)
	return own
}

// AllowsNetwork says whether a job's tasks may use the network. A template's may, since an admin wrote it.
func (a TaskAllowance) AllowsNetwork(job model.JobSpec) bool {
	return !job.OwnCommand || isSet(a.CommandNetwork)
}

// CheckCommands refuses an account that may not run commands of its own.
func (r *Rules) CheckCommands(account string) error {
	if isSet(r.TasksFor(account).Commands) {
		return nil
	}
	return Denyf("this account may not run its own commands unless an admin sets `commands: true`: "+
		"ask for `lease`, or name a `template`; the site has %q", r.TemplateNamesFor(account))
}

// authorCommandKeys are those that an author may set, beyond authorJobKeys, in a job with a command of their own.
var authorCommandKeys = []string{"command", "shell", "with", "stdout", "stderr", "output", "joblog"}

// admitCommand is AdmitJob for an author's own command.
func (r *Rules) admitCommand(account string, job model.JobSpec) (model.JobSpec, error) {
	if err := r.CheckCommands(account); err != nil {
		field := "command"
		if job.Shell != "" {
			field = "shell"
		}
		return job, &model.FieldError{Field: field, Err: err}
	}
	if extra := keysBeyond(job, slices.Concat(authorJobKeys, authorCommandKeys)); len(extra) > 0 {
		return job, denyField(extra[0],
			"only an admin may set %s: an author's command runs on the daemon's machine, in a folder of its own", quoteKeys(extra))
	}
	if err := job.CheckOutputsAreLocal(); err != nil {
		return job, err
	}
	if err := checkSpecLocations(r, account, job); err != nil {
		return job, err
	}
	job.OwnCommand = true
	return r.placeInFolder(account, job)
}

// TemplateNamesFor returns the names of the templates that an account may run, in alphabetical order.
func (r *Rules) TemplateNamesFor(account string) []string {
	return slices.DeleteFunc(r.TemplateNames(), func(name string) bool { return !r.Templates[name].IsFor(account) })
}
