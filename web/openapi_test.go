package web_test

import (
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed/apitest"
)

func TestEveryOperationIsDocumented(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../docs/api.md")
	if err != nil {
		t.Fatal(err)
	}
	document := apitest.Decode[struct {
		Paths map[string]map[string]struct{}
	}](t, apitest.Serve(t, "").Admin.Send(200, "GET /openapi.json", "", `"/jobs/{name}/leases"`))
	for path, methods := range document.Paths {
		for method := range methods {
			if route := "`" + strings.ToUpper(method) + " " + path + "`"; !strings.Contains(string(manual), route) {
				t.Errorf("docs/api.md lacks %s", route)
			}
		}
	}
}
