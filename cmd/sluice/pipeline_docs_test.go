package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	examples "github.com/sluice/sluice/configs/gates"
	"github.com/sluice/sluice/internal/testbed"
)

func TestTheExamplesOfPipelines(t *testing.T) {
	t.Parallel()
	testbed.Slow(t)
	const page = "docs/pipelines.md"
	// launchDescription runs the page's description on two lines, twice each, with the given program.
	launchDescription := func(t *testing.T, u *user, program []byte) *process {
		server := testbed.Nginx(t)
		server.Write(t, "stages/parse", program)
		u.write("logs/a", "weir\ngate\n")
		u.write("logs/b", "gate\nweir\n")
		description := examplesOf(t, page)["The description"][0].at(server.URL).
			with("9f86d0…", fmt.Sprintf("%x", sha256.Sum256(program))).
			with(`cpus="2" memory="4GB"`, `cpus="1" memory="4MB"`).
			with(`copies="8"`, `copies="2"`).
			with(` deadline="2h"`, "")
		u.write("errors.xml", description.text)
		return u.run(0, "launch", "errors.xml", "--set", "input=logs")
	}
	testExamples(t, page, exampleTests{
		"Pipelines": func(t *testing.T, u *user, ex []example) {
			testbed.Program(t, "python3")
			server := testbed.Nginx(t)
			if err := os.CopyFS(u.path("configs/gates"), examples.Files); err != nil {
				t.Fatal(err)
			}
			_, top := writeValues(func(name, text string) { server.Write(t, name, []byte(text)) }, 3, 300)
			_, topOfGzipped := writeValues(func(name, text string) {
				server.Write(t, "books/"+filepath.Base(name), []byte(text))
			}, 1, 300)
			commands := ex[0].at(server.URL)
			wantResult(u.follow(commands.line("count-samps")).wait(0), top)
			wantResult(u.follow(commands.line("top-words")).wait(0), topOfGzipped)
			steer := u.follow(commands.line("comp-steer").with("20s", "100ms")).wait(0)
			if !strings.HasPrefix(steer.stdout.String(), "readings ") ||
				!strings.Contains(u.read("steer.csv"), ",sample,sampling,0.13,") {
				t.Errorf("the result is %q, and the trace %q", &steer.stdout, u.read("steer.csv"))
			}
		},
		"The description": func(t *testing.T, u *user, _ []example) {
			testbed.Program(t, "python3")
			words, _ := examples.Files.ReadFile("words.py")
			wantResult(launchDescription(t, u, words), "gate\nweir\n")
		},
		"Writing a stage": func(t *testing.T, u *user, ex []example) {
			root, _ := filepath.Abs("../..")
			const module = "github.com/sluice/sluice"
			u.write("main.go", ex[0].text)
			u.write("go.mod", fmt.Sprintf("module stage\ngo 1.26.0\nrequire %s v0.0.0\nreplace %[1]s => %q\n", module,
				root))
			build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", "stage")
			build.Dir, build.Env = u.dir, append(os.Environ(), "CGO_ENABLED=0", "GOPROXY=off", "GOWORK=off")
			if said, err := build.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, said)
			}
			wantResult(launchDescription(t, u, []byte(u.read("stage"))), "gate\nweir\n")
		},
	})
}
