package web_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed/apitest"
)

type described struct {
	Name        string
	Description string
	Enum        []string
}

type document struct {
	Paths      map[string]map[string]struct{ Parameters []described }
	Components struct {
		Schemas map[string]struct{ Properties map[string]described }
	}
}

func readDocument(t *testing.T) document {
	t.Helper()
	text := apitest.Serve(t, "").Admin.Send(200, "GET /openapi.json", "", `"/jobs/{name}/leases"`)
	return apitest.Decode[document](t, text)
}

func TestEveryOperationIsInTheManual(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../docs/api.md")
	if err != nil {
		t.Fatal(err)
	}
	for path, methods := range readDocument(t).Paths {
		for method := range methods {
			if route := "`" + strings.ToUpper(method) + " " + path + "`"; !strings.Contains(string(manual), route) {
				t.Errorf("docs/api.md lacks %s", route)
			}
		}
	}
}

func TestTheDocumentDescribesEveryFieldAndParameter(t *testing.T) {
	t.Parallel()
	d := readDocument(t)
	for name, schema := range d.Components.Schemas {
		for key, property := range schema.Properties {
			if property.Description == "" {
				t.Errorf("%s.%s has no description: add it to web/fields.yaml, under the Go type that declares it", name, key)
			}
		}
	}
	for path, methods := range d.Paths {
		for method, operation := range methods {
			for _, parameter := range operation.Parameters {
				if parameter.Description == "" {
					t.Errorf("%s of %s %s has no doc tag", parameter.Name, method, path)
				}
			}
		}
	}
	for _, name := range []string{"Job", "JobStatus", "TaskRecord", "LeaseReply"} {
		if states := d.Components.Schemas[name].Properties["state"].Enum; !slices.Contains(states, "failed") {
			t.Errorf("the states of %s are %q", name, states)
		}
	}
}
