package client

import (
	"os"
	"os/exec"
	"testing"
)

func TestTheClientBuildsWithoutCgo(t *testing.T) {
	t.Parallel()
	const ifCgo = "{{if and .CgoFiles (not .Standard)}}{{.ImportPath}}{{end}}"
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", ifCgo, ".")
	list.Env = append(os.Environ(), "CGO_ENABLED=1")
	if output, err := list.CombinedOutput(); err != nil || len(output) > 0 {
		t.Errorf("the client needs cgo through %s (%v)", output, err)
	}
}
