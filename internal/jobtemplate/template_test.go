package jobtemplate

import (
	"errors"
	"maps"
	"testing"

	"github.com/sluice/sluice/model"
)

// fieldOf returns the field that an error names, or "" for no error.
func fieldOf(t *testing.T, err error) string {
	t.Helper()
	if refusal, ok := errors.AsType[*model.FieldError](err); ok {
		return refusal.Field
	}
	if err != nil {
		t.Errorf("%v names no field", err)
	}
	return ""
}

func TestAParameterMustMatchItsPatternAsAWhole(t *testing.T) {
	for _, tc := range []struct {
		pattern           Pattern
		accepted, refused []string
	}{
		{"", []string{"a", "v1.2+b-c"}, []string{"", "-rf", "..", "a/b", "a b", "a\n", "$(id)"}},
		{"fast|slow", []string{"fast", "slow"}, []string{"faster", "too slow", "fast\nslow"}},
	} {
		template := Template{Parameters: map[string]Parameter{"p": {Pattern: tc.pattern}}}
		for wantField, values := range map[string][]string{"": tc.accepted, "parameters.p": tc.refused} {
			for _, value := range values {
				_, err := template.Apply(model.JobSpec{Parameters: map[string]string{"p": value}})
				if fieldOf(t, err) != wantField {
					t.Errorf("%q under %s: got %v", value, tc.pattern, err)
				}
			}
		}
	}
}

func TestEveryParameterGetsAValueAndNoOtherDoes(t *testing.T) {
	template := Template{Parameters: map[string]Parameter{"needed": {}, "optional": {Default: new("10")}}}
	job, err := template.Apply(model.JobSpec{Parameters: map[string]string{"needed": "a"}})
	if want := map[string]string{"needed": "a", "optional": "10"}; err != nil || !maps.Equal(job.Parameters, want) {
		t.Errorf("got %v, %v; want %v", job.Parameters, err, want)
	}
	for field, given := range map[string]map[string]string{"parameters.needed": nil, "parameters": {"needed": "a", "other": "b"}} {
		if _, err := template.Apply(model.JobSpec{Parameters: given}); fieldOf(t, err) != field {
			t.Errorf("%v: got %v, want an error about %s", given, err, field)
		}
	}
}

func TestAJobMayAskForMoreScratchAndLessTimeThanItsTemplate(t *testing.T) {
	template := Template{Scratch: 100, Timeout: 100}
	for _, tc := range []struct {
		asked       int64
		wantScratch model.Bytes
		wantTimeout model.Duration
	}{{0, 100, 100}, {99, 100, 99}, {101, 101, 100}} {
		job, err := template.Apply(model.JobSpec{Scratch: model.Bytes(tc.asked), Timeout: model.Duration(tc.asked)})
		if err != nil || job.Scratch != tc.wantScratch || job.Timeout != tc.wantTimeout {
			t.Errorf("%+v: got %v, %v, %v", tc, job.Scratch, job.Timeout, err)
		}
	}
}

func TestATemplateThatCouldNeverRunIsRefused(t *testing.T) {
	for field, template := range map[string]Template{
		"":                     {Shell: "cat", Stdout: "{path}", Accounts: []string{"lab-*"}},
		"shell":                {Shell: "cat", Command: []string{"cat"}},
		"stdout":               {Shell: "cat", Stdout: "../{path}"},
		"accounts":             {Shell: "cat", Accounts: []string{"lab-["}},
		"parameters.p.default": {Shell: "cat", Parameters: map[string]Parameter{"p": {Pattern: "[0-9]+", Default: new("ten")}}},
		"on":                   {Shell: "cat", Cluster: model.Cluster{Queue: "long"}},
	} {
		if err := template.Check(); fieldOf(t, err) != field {
			t.Errorf("got %v, want an error about %q", err, field)
		}
	}
}

func TestAnEmptyListOfAccountsLeavesATemplateToAdmins(t *testing.T) {
	open, closed, labs := Template{}, Template{Accounts: []string{}}, Template{Accounts: []string{"lab-*"}}
	if !open.IsFor("ann") || closed.IsFor("ann") || !closed.IsFor("") || !labs.IsFor("lab-a") || labs.IsFor("my-lab-a") {
		t.Error("a template is offered to the wrong accounts")
	}
}
