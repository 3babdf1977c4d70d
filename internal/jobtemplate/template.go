// Package jobtemplate holds the commands that a site's admin lets authors run,
// and fills them in with an author's parameters.
package jobtemplate

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"

	"github.com/sluice/sluice/model"
)

// A Template is work that authors may run, unchanged, on files of their choice.
type Template struct {
	Description string               `yaml:"description"`
	Parameters  map[string]Parameter `yaml:"parameters"`
	// Accounts, unless it is nil, has the only accounts that may run it. A * stands for any text.
	Accounts []string `yaml:"accounts"`

	// These fields mean what they do in a job.
	Command       []string          `yaml:"command"`
	Shell         string            `yaml:"shell"`
	With          map[string]string `yaml:"with"`
	Stdout        string            `yaml:"stdout"`
	Stderr        string            `yaml:"stderr"`
	Output        []string          `yaml:"output"`
	JobLog        string            `yaml:"joblog"`
	Depends       []string          `yaml:"depends"`
	Scratch       model.Bytes       `yaml:"scratch"`
	Timeout       model.Duration    `yaml:"timeout"`
	model.Cluster `yaml:",inline"`
}

// A Parameter is a placeholder that an author fills in.
type Parameter struct {
	Pattern Pattern `yaml:"pattern"`
	// Default is nil if a value is required.
	Default *string `yaml:"default"`
}

// Check returns a *model.FieldError if the template could never run.
func (t Template) Check() error {
	if (len(t.Command) == 0) == (t.Shell == "") {
		return model.FieldErrorf("shell", "a template needs either `command` or `shell`")
	}
	if err := t.withWork(model.JobSpec{}).CheckOutputsAreLocal(); err != nil {
		return err
	}
	for _, pattern := range t.Accounts {
		if _, err := path.Match(pattern, ""); err != nil {
			return model.FieldErrorf("accounts", "%q is not an account's name, or a pattern such as lab-*", pattern)
		}
	}
	for _, name := range t.ParameterNames() {
		p := t.Parameters[name]
		if p.Default != nil && !p.Pattern.matches(*p.Default) {
			return model.FieldErrorf("parameters."+name+".default", "%q does not match the pattern %s", *p.Default, p.Pattern)
		}
	}
	return t.Cluster.Check()
}

// IsFor says whether an account may run the template. Admins, who have no account, always may.
func (t Template) IsFor(account string) bool {
	return account == "" || t.Accounts == nil || slices.ContainsFunc(t.Accounts, func(pattern string) bool {
		matches, _ := path.Match(pattern, account) // Check has checked the syntax
		return matches
	})
}

// ParameterNames returns the names of the parameters in alphabetical order.
func (t Template) ParameterNames() []string { return slices.Sorted(maps.Keys(t.Parameters)) }

// Apply returns job with the template's work in it, and a value for every parameter.
func (t Template) Apply(job model.JobSpec) (model.JobSpec, error) {
	values, err := t.resolveParameters(job.Parameters)
	if err != nil {
		return job, err
	}
	job.Parameters = values
	job.Scratch = max(job.Scratch, t.Scratch)
	if t.Timeout > 0 {
		job.Timeout = min(cmp.Or(job.Timeout, t.Timeout), t.Timeout)
	}
	return t.withWork(job), nil
}

// withWork returns job with the fields that only the template decides.
func (t Template) withWork(job model.JobSpec) model.JobSpec {
	job.Command = t.Command
	job.Shell = t.Shell
	job.With = t.With
	job.Stdout = t.Stdout
	job.Stderr = t.Stderr
	job.Output = t.Output
	job.JobLog = t.JobLog
	job.Depends = t.Depends
	job.Cluster = t.Cluster
	return job
}

// resolveParameters checks the values that an author has given, and adds the defaults.
func (t Template) resolveParameters(given map[string]string) (map[string]string, error) {
	for name := range given {
		if _, declared := t.Parameters[name]; !declared {
			return nil, model.FieldErrorf("parameters", "the template has no parameter %q; it has %q", name, t.ParameterNames())
		}
	}
	if len(t.Parameters) == 0 {
		return nil, nil
	}
	values := map[string]string{}
	for _, name := range t.ParameterNames() {
		p, field := t.Parameters[name], "parameters."+name
		value, isGiven := given[name]
		switch {
		case !isGiven && p.Default == nil:
			return nil, model.FieldErrorf(field, "the template needs a value for its parameter %q", name)
		case !isGiven:
			value = *p.Default
		case !p.Pattern.matches(value):
			return nil, model.FieldErrorf(field, "the parameter %s must match %s, and %q does not", name, p.Pattern, value)
		}
		values[name] = value
	}
	return values, nil
}

// A Pattern is a regular expression for a whole value. The zero Pattern
// matches one word, which no program can take for an option or another folder.
type Pattern string

func (p Pattern) String() string { return cmp.Or(string(p), `\w[\w.+-]*`) }

// UnmarshalText refuses an expression that does not compile.
func (p *Pattern) UnmarshalText(text []byte) error {
	*p = Pattern(text)
	_, err := regexp.Compile(p.String())
	return err
}

func (p Pattern) matches(value string) bool {
	matches, _ := regexp.MatchString(`^(?:`+p.String()+`)$`, value) // UnmarshalText has compiled it before
	return matches
}
