package access

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/jobtemplate"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

func sharing(t *testing.T, patterns ...string) Allowance {
	t.Helper()
	allowance := Allowance{Datasets: make([]DatasetPattern, len(patterns))}
	for i, pattern := range patterns {
		if err := allowance.Datasets[i].UnmarshalText([]byte(pattern)); err != nil {
			t.Fatal(err)
		}
	}
	return allowance
}

// fieldOf returns the field that err blames, if it does.
func fieldOf(err error) string {
	if fieldErr, ok := errors.AsType[*model.FieldError](err); ok {
		return fieldErr.Field
	}
	return ""
}

func TestAnAuthorCannotShareADatasetByItsName(t *testing.T) {
	rules := Rules{Authors: sharing(t, "survey-*", "*/public", "imaging/raw-*")}
	for _, c := range []struct {
		owner, name string
		want        bool
	}{
		{"", "survey-dr3", true},
		{"ann", "survey-dr3", false},
		{"imaging", "raw-1", true},
		{"ann", "raw-1", false},
		{"", "raw-1", false},
		{"ann", "public", true},
		{"", "public", false},
	} {
		err := rules.CheckUse("bob", model.Dataset{Owner: c.owner, DatasetSpec: model.DatasetSpec{Name: c.name}})
		if c.want && err != nil || !c.want && !errors.Is(err, ErrDenied) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestFilesAreBoundToTheCredentialsThatFetchThem(t *testing.T) {
	rules := Rules{
		Authors:     sharing(t, "shared-*", "*/shared-*"),
		Credentials: []Credential{{Credential: remote.Credential{Origin: "https://private.test"}, Accounts: []Glob{"ann"}}},
	}
	for _, c := range []struct {
		account, owner, name, source, list string
		want                               bool
	}{
		{"bob", "", "shared-a", "https://open.test/", "", true},
		{"bob", "", "other", "https://open.test/", "", false},
		{"bob", "", "shared-a", "https://PRIVATE.test:443/x", "", false},
		{"bob", "ann", "shared-a", "https://open.test/", "https://open.test/list", false},
		{"bob", "eve", "shared-a", "https://private.test/", "", true},
		{"ann", "", "shared-a", "https://private.test/", "", true},
	} {
		spec := model.DatasetSpec{Name: c.name, Sources: []string{c.source}}
		spec.Lists = strings.Fields(c.list)
		if err := rules.CheckUse(c.account, model.Dataset{Owner: c.owner, DatasetSpec: spec}); (err == nil) != c.want {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAuthorsRunTemplatesUnchanged(t *testing.T) {
	count := jobtemplate.Template{
		Command:    []string{"grep", "-c", "{word}", "{}"},
		Stdout:     "{/}.txt",
		Timeout:    60e9,
		Parameters: map[string]jobtemplate.Parameter{"word": {}},
	}
	rules := Rules{Outputs: "/out", Templates: map[string]jobtemplate.Template{"count": count}}
	admit := func(change func(*model.JobSpec)) (model.JobSpec, error) {
		job := model.JobSpec{Name: "j", Timeout: 3600e9, Parameters: map[string]string{"word": "star"}}
		change(&job)
		return rules.AdmitJob("ann", job, "count")
	}
	got, err := admit(func(*model.JobSpec) {})
	want := model.JobSpec{
		Name: "j", Command: count.Command, Stdout: "{/}.txt", WorkDir: "/out/ann/j",
		Timeout: 60e9, Parameters: map[string]string{"word": "star"},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, c := range []struct {
		kind   error
		field  string
		change func(*model.JobSpec)
	}{
		{ErrDenied, "command", func(j *model.JobSpec) { j.Command = []string{"id"} }},
		{ErrDenied, "stdout", func(j *model.JobSpec) { j.Stdout = "x" }},
		{ErrDenied, "workdir", func(j *model.JobSpec) { j.WorkDir = "/" }},
		{ErrDenied, "submit_args", func(j *model.JobSpec) { j.SubmitArgs = []string{"x"} }},
		{ErrDenied, "with", func(j *model.JobSpec) { j.With = map[string]string{"x": "https://open.test/"} }},
		{ErrDenied, "weight", func(j *model.JobSpec) { j.Weight = 2 }},
		{model.ErrInvalid, "parameters.word", func(j *model.JobSpec) { j.Parameters["word"] = "-f" }},
		{model.ErrInvalid, "parameters.word", func(j *model.JobSpec) { j.Parameters["word"] = "a/b" }},
		{model.ErrInvalid, "parameters.word", func(j *model.JobSpec) { j.Parameters["word"] = "a\n" }},
		{model.ErrInvalid, "parameters.word", func(j *model.JobSpec) { j.Parameters = nil }},
		{model.ErrInvalid, "parameters", func(j *model.JobSpec) { j.Parameters["x"] = "y" }},
		{model.ErrInvalid, "name", func(j *model.JobSpec) { j.Name = "../bob" }},
	} {
		if _, err := admit(c.change); !errors.Is(err, c.kind) || fieldOf(err) != c.field {
			t.Errorf("got %v in field %q, want %v in %q", err, fieldOf(err), c.kind, c.field)
		}
	}
}

func TestMistypedAccounts(t *testing.T) {
	known := []string{"imaging", "ann", "lab-a", "group1", "cosmology-north", "groups"}
	for name, want := range map[string]string{
		"imagnig": "imaging", "Imaging": "imaging", "imging": "imaging",
		"cosmolgy-north": "cosmology-north", "lab_a": "lab-a",
		"imaging": "", "imaging2": "", "anna": "", "lab-b": "", "group2": "", "cosmology-south": "", "genomics": "",
	} {
		if got, isTypo := MistypedAccount(name, known); got != want || isTypo != (want != "") {
			t.Errorf("%s: got %q, %v; want %q", name, got, isTypo, want)
		}
	}
}
