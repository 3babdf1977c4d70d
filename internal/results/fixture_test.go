package results_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice"
)

// A project is a working directory with some inputs, in which one request is run again and again.
type project struct {
	t       *testing.T
	dir     string
	request sluice.Request
	// stdout takes the next runs' output. If it is nil, each gets a buffer, which is to Sluice as a pipe is.
	stdout io.Writer
}

// newProject writes the inputs in/1, in/2 and so on, each with its number on a line.
// Every attempt of the job's script notes its input's name in the file "ran".
func newProject(t *testing.T, inputs int, job sluice.Job) *project {
	t.Parallel()
	p := &project{t: t, dir: t.TempDir()}
	for i := 1; i <= inputs; i++ {
		p.write(fmt.Sprint("in/", i), fmt.Sprintln(i))
	}
	job.WorkDir = p.dir
	job.Shell = "echo {/} >>ran; " + job.Shell
	p.request = sluice.Request{Dataset: sluice.Dataset{Sources: []string{"in"}}, Job: job}
	return p
}

func (p *project) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

func (p *project) write(name, text string) {
	p.t.Helper()
	p.must(os.MkdirAll(filepath.Dir(p.path(name)), 0o777))
	p.must(os.WriteFile(p.path(name), []byte(text), 0o755))
}

// read returns what a file holds, or nothing if it does not exist.
func (p *project) read(name string) string {
	text, _ := os.ReadFile(p.path(name))
	return string(text)
}

// An outcome is what one start of the request did.
type outcome struct {
	err     error
	ran     string // the names of the inputs that were attempted, sorted and joined by spaces
	printed string
	notices []string
}

func (p *project) try(changes ...func(*sluice.Request)) outcome {
	p.t.Helper()
	return p.tryUntil(p.t.Context(), changes...)
}

// tryUntil closes the site when ctx ends, as a signal does.
func (p *project) tryUntil(ctx context.Context, changes ...func(*sluice.Request)) (o outcome) {
	p.t.Helper()
	request := p.request
	for _, change := range changes {
		change(&request)
	}
	p.write("ran", "")
	var printed bytes.Buffer
	options := sluice.Options{Dir: p.path(".sluice"), Budget: 50_000_000, Slots: 4, Stdout: p.stdout}
	if p.stdout == nil {
		options.Stdout = &printed
	}
	site, err := sluice.Open(p.t.Context(), options)
	p.must(err)
	run, err := site.Start(ctx, request)
	if err == nil {
		o.notices = run.Notices()
		err = run.Wait(ctx)
	}
	p.must(site.Close())
	o.err = err
	o.ran = sorted(p.read("ran"))
	o.printed = printed.String()
	return o
}

// run checks that a start succeeds, and runs exactly the given inputs.
func (p *project) run(wantRan string, changes ...func(*sluice.Request)) outcome {
	p.t.Helper()
	o := p.try(changes...)
	if o.err != nil || o.ran != wantRan {
		p.t.Fatalf("it ran %q and ended with %v, want %q and success; its notices: %q", o.ran, o.err, wantRan, o.notices)
	}
	return o
}

func sorted(lines string) string {
	return strings.Join(slices.Sorted(strings.FieldsSeq(lines)), " ")
}

func first(n int64) func(*sluice.Request) { return func(r *sluice.Request) { r.Job.First = n } }
func keepDone(r *sluice.Request)          { r.Job.KeepDone = true }
func fresh(r *sluice.Request)             { r.Fresh = true }
