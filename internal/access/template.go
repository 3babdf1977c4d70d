package access

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// A Template is work that authors may run, whole, on files of their choice.
type Template struct {
	Description string               `yaml:"description"`
	Parameters  map[string]Parameter `yaml:"parameters"`

	// These are as in a job.
	Command       []string          `yaml:"command"`
	Shell         string            `yaml:"shell"`
	With          map[string]string `yaml:"with"`
	Stdout        string            `yaml:"stdout"`
	Scratch       model.Bytes       `yaml:"scratch"`
	Timeout       model.Duration    `yaml:"timeout"`
	model.Cluster `yaml:",inline"`
}

// Check names the key that is wrong, if one is.
func (t *Template) Check() (key string, err error) {
	switch {
	case (len(t.Command) == 0) == (t.Shell == ""):
		return "shell", errors.New("a template needs either `command` or `shell`")
	case t.Stdout != "" && !filepath.IsLocal(t.Stdout):
		return "stdout", errors.New("it must be a relative path that stays inside the job's folder under `outputs`")
	}
	return "", nil
}

// A Parameter is a placeholder that an author fills in.
type Parameter struct {
	Pattern Pattern `yaml:"pattern"`
	Default *string `yaml:"default"`
}

// Check names the key that is wrong, if one is.
func (p *Parameter) Check() (key string, err error) {
	if p.Default != nil && !p.Pattern.matches(*p.Default) {
		return "default", fmt.Errorf("%q does not match the pattern %s", *p.Default, p.Pattern)
	}
	return "", nil
}

// A Pattern is a regular expression for a whole value. The zero Pattern
// matches one word, which no program can take for an option or another folder.
type Pattern string

func (p Pattern) String() string { return cmp.Or(string(p), `\w[\w.+-]*`) }

// UnmarshalText refuses what does not compile.
func (p *Pattern) UnmarshalText(text []byte) error {
	*p = Pattern(text)
	_, err := regexp.Compile(p.String())
	return err
}

func (p Pattern) matches(value string) bool {
	matches, _ := regexp.MatchString(`^(?:`+p.String()+`)$`, value)
	return matches
}

// Offered describes the templates, by name.
func (r *Rules) Offered() []api.Template {
	offered := []api.Template{}
	for _, name := range slices.Sorted(maps.Keys(r.Templates)) {
		t := r.Templates[name]
		parameters := []api.Parameter{}
		for _, name := range slices.Sorted(maps.Keys(t.Parameters)) {
			p := t.Parameters[name]
			parameters = append(parameters, api.Parameter{Name: name, Pattern: p.Pattern.String(), Default: p.Default})
		}
		offered = append(offered, api.Template{Name: name, Description: t.Description, Parameters: parameters})
	}
	return offered
}

// apply gives a job the template's work.
func (t Template) apply(job model.JobSpec) (model.JobSpec, error) {
	for name := range job.Parameters {
		if _, declared := t.Parameters[name]; !declared {
			return job, model.Invalidf("the template has no parameter %q; it has %q", name, slices.Sorted(maps.Keys(t.Parameters)))
		}
	}
	var values map[string]string
	for name, p := range t.Parameters {
		value, given := job.Parameters[name]
		switch {
		case !given && p.Default == nil:
			return job, model.Invalidf("the template needs a value for its parameter %q", name)
		case !given:
			value = *p.Default
		case !p.Pattern.matches(value):
			return job, model.Invalidf("the parameter %s must match %s, and %q does not", name, p.Pattern, value)
		}
		if values == nil {
			values = map[string]string{}
		}
		values[name] = value
	}
	job.Parameters, job.Command, job.Shell, job.With, job.Stdout, job.Cluster = values, t.Command, t.Shell, t.With, t.Stdout, t.Cluster
	job.Scratch = max(job.Scratch, t.Scratch)
	if t.Timeout > 0 {
		job.Timeout = min(cmp.Or(job.Timeout, t.Timeout), t.Timeout)
	}
	return job, nil
}
