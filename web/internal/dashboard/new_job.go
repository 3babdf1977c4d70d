package dashboard

import (
	"encoding/json"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// The keys that the form shows at first, with their labels. Every other key that the
// API describes is offered under "More", so the form can do whatever a request can.
var (
	usualDatasetFields = []field{
		{Key: "sources", Label: "Sources", Example: "ftp://ftp.example.org/survey/*.fits"},
	}
	groupFields = []field{
		{Key: "group", Label: "Group by a part of the path", Example: `(.*)_R[12]\.fastq`},
		{Key: "group_by", Label: "Group by a list's column", Example: "sample"},
		{Key: "batch", Label: "Inputs for each task", Example: "1"},
		{Key: "first", Label: "Only the first tasks", Example: "all"},
	}
	outputFields = []field{
		{Key: "stdout", Label: "Save standard output as", Example: "counts/{/.}.txt"},
		{Key: "output", Label: "Declared outputs", Example: "out/{/.}.csv"},
		{Key: "workdir", Label: "Working directory", Example: "/data/project"},
	}
	usualJobFields = []field{
		{Key: "slots", Label: "Tasks at once", Example: "as the site allows"},
		{Key: "retries", Label: "Retries of a failed task", Example: "0"},
	}
	// ownControls are the keys that the template lays out by hand, or that only the daemon sets.
	ownControls = []string{"name", "datasets", "command", "shell", "lease", "pipeline", "template", "parameters", "paused", "own_command"}
)

type newJobPage struct {
	DatasetNames []string
	// Copy is the job that the form starts from. Its spec is never nil.
	Copy api.Job
	// Dataset is the one chosen at first, and Joined has any others.
	Dataset string
	Joined  []string
	// Work is the value of the radio button that is chosen at first.
	Work                 string
	Commands, Pipelines  bool
	Sources, MoreDataset []field
	Groups, Outputs      []field
	Usual, MoreJob       []field
}

func newJob(r *request) newJobPage {
	p := newJobPage{Dataset: r.Query.Get("dataset")}
	for _, d := range require[api.Site](r, "/site").Datasets {
		p.DatasetNames = append(p.DatasetNames, d.Name)
	}
	slices.Sort(p.DatasetNames)
	_, p.Commands = r.Me.Keys.Job[api.CommandWork]
	_, p.Pipelines = r.Me.Keys.Job[api.PipelineWork]
	copied := p.loadCopy(r)
	p.Work = p.firstWork(r.Me)

	schemas := r.schemas()
	datasetFields := describeFields(schemas["DatasetSpec"], nil)
	maps.DeleteFunc(datasetFields, func(key string, _ field) bool { return !allows(r.Me.Keys.Dataset, key) })
	p.Sources = datasetFields.take(usualDatasetFields)
	p.MoreDataset = datasetFields.rest(reflect.TypeFor[model.DatasetSpec]())

	jobFields := describeFields(schemas["JobRequest"], copied)
	jobFields.limitTo(r.Me.Keys.Job)
	p.Groups = jobFields.take(groupFields)
	p.Outputs = jobFields.take(outputFields)
	p.Usual = jobFields.take(usualJobFields)
	p.MoreJob = jobFields.rest(reflect.TypeFor[model.JobSpec]())
	return p
}

// loadCopy reads the job that the address asks to copy, and returns its values by key.
func (p *newJobPage) loadCopy(r *request) (values map[string]json.RawMessage) {
	name := r.Query.Get("copy")
	if name != "" {
		p.Copy = require[api.Job](r, "/jobs/"+url.PathEscape(name))
	}
	if p.Copy.Spec == nil {
		p.Copy.Spec = new(model.JobSpec)
		return nil
	}
	if len(p.Copy.Datasets) > 0 {
		p.Dataset, p.Joined = p.Copy.Datasets[0], p.Copy.Datasets[1:]
	}
	// A spec is plain data, so neither call can fail.
	text, _ := json.Marshal(p.Copy.Spec)
	_ = json.Unmarshal(text, &values)
	return values
}

func (p *newJobPage) firstWork(me api.Caller) string {
	spec := p.Copy.Spec
	switch {
	case p.Copy.Template != "":
		return "template " + p.Copy.Template
	case spec.Lease:
		return "lease"
	case spec.Pipeline != nil && p.Pipelines:
		return "pipeline"
	case len(spec.Command) > 0 && p.Commands:
		return "command"
	case p.Commands:
		return "shell"
	case len(me.Templates) > 0:
		return "template " + me.Templates[0].Name
	}
	return "lease"
}

// ParameterValue is what the form first shows for a template's parameter.
func (p newJobPage) ParameterValue(t api.Template, parameter api.Parameter) string {
	if value, isSet := p.Copy.Spec.Parameters[parameter.Name]; isSet && t.Name == p.Copy.Template {
		return value
	}
	if parameter.Default != nil {
		return *parameter.Default
	}
	return ""
}

// allows reads an empty list as any key, as api.AllowedKeys says.
func allows(keys []string, key string) bool { return len(keys) == 0 || slices.Contains(keys, key) }

// lines writes a list for a text area.
func lines(items []string) string { return strings.Join(items, "\n") }

// pairs writes a map for a text area.
func pairs(values map[string]string) string {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		all = append(all, name+"="+values[name])
	}
	return lines(all)
}
