package launch_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/sluice/sluice/gates/launch"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

func TestAGoProgramSavesAndRestores(t *testing.T) {
	a := load(t, `<dataset name="d"/>
		<stage name="total" node="a"><program command="${self}"><arg>stage</arg><arg>sum</arg></program>
		<input from="d"/></stage>`, nil)
	all, options := tasks(t, numbers(1, 50000), numbers(50001, 100000)), apart
	var last launch.Checkpoint
	options.Save = func(c launch.Checkpoint) error { last = c; return nil }
	mustRun(t, a, options, all[0])
	options.Resume = last
	if got := mustRun(t, a, options, all[1]); got != "5000050000\n" {
		t.Errorf("sum = %q, want 5000050000", got)
	}
}

func TestProgramsAsSources(t *testing.T) {
	for name, source := range map[string]string{
		"program": `<program command="${self}"><arg>stage</arg><arg>numbers</arg></program>`,
		"filter":  `<filter command="sh"><arg>-c</arg><arg>seq "$to"</arg></filter>`,
	} {
		t.Run(name, func(t *testing.T) {
			a := load(t, `<stage name="n">`+source+`<set name="to" value="300"/></stage>`, nil)
			if got := mustRun(t, a, launch.Options{}); got != numbers(1, 300) {
				t.Errorf("got %q, want the numbers 1 to 300", got)
			}
		})
	}
}

func TestStopEndsASourceThatIsWaiting(t *testing.T) {
	a := load(t, `<stage name="n" rate="live">
		<filter command="sh"><arg>-c</arg><arg>echo 4; echo 5; sleep 1000</arg></filter></stage>
		<stage name="total" builtin="sum"><input from="n"/></stage>`, nil)
	var result lockedBuffer
	r := a.Start(t.Context(), launch.Options{Result: &result})
	testbed.Await(t, "both records are handled", func() bool { return r.Status().Stages[1].In == 2 })
	r.Stop()
	if r.Wait() != nil || result.String() != "9\n" {
		t.Errorf("got %q, %v; want 9", &result, r.Wait())
	}
}

func TestFilters(t *testing.T) {
	const n = 100000 // far more than a pipe holds
	for _, tc := range []struct{ script, want string }{
		{"cat", numbers(1, n)},
		{"sort -n", numbers(1, n)},
		{"head -n 2", "1\n2\n"},
		{"cat >/dev/null; printf 'no newline'", "no newline\n"},
	} {
		a := load(t, `<dataset name="d"/><stage name="f">
			<filter command="sh"><arg>-c</arg><arg>`+tc.script+`</arg></filter><input from="d"/></stage>`, nil)
		if got := mustRun(t, a, launch.Options{}, tasks(t, numbers(1, n))...); got != tc.want {
			t.Errorf("%s gave %d bytes, starting %.20q; want %d", tc.script, len(got), got, len(tc.want))
		}
	}
}

func TestMistakenPrograms(t *testing.T) {
	for _, tc := range []struct{ code, want string }{
		{`<program command="cat"/>`, "<filter>"},
		{`<program command="echo"><arg>hello</arg></program>`, `"hello\n" is not a message`},
		{`<program command="echo"><arg>{"op":"show","lines":[3]}</arg></program>`,
			`"lines" has a number where a string belongs`},
		{`<program command="python3 words.py"/>`, "put each argument in an <arg>"},
		{`<program command="true"/>`, "exited before its work was done"},
		{`<program command="no-such-program"/>`, "not found"},
		{`<program src="` + write(t, "script", "echo\n") + `"/>`, "#! line"},
	} {
		_, _, err := run(t.Context(), load(t, "\n\n<stage name='s'>"+tc.code+"</stage>", nil), launch.Options{})
		wantError(t, err, "line 3: stage s cannot start", tc.want)
		if !errors.Is(err, model.ErrInvalid) {
			t.Errorf("%v is not ErrInvalid", err)
		}
	}
}

func TestARecordWithANewlineIsNotSplit(t *testing.T) {
	a := load(t, `<dataset name="d" records="4"/><stage name="f"><filter command="cat"/><input from="d"/></stage>`, nil)
	_, _, err := run(t.Context(), a, launch.Options{}, tasks(t, "ab\ncdefg")...)
	wantError(t, err, "holds a newline")
}

func TestThePythonExample(t *testing.T) {
	testbed.Program(t, "python3")
	a := example(t, "top-words.xml", map[string]string{"top": "3", "shortest": "3"}, nil)
	all := tasks(t, strings.Repeat("The cat, the Café.\nA cat\n", 3000), "the end\r\n")
	var last launch.Checkpoint
	mustRun(t, a, launch.Options{Save: func(c launch.Checkpoint) error { last = c; return nil }}, all[0])
	got, r, err := run(t.Context(), a, launch.Options{Resume: last}, all[1])
	if want := "the 6001\ncat 6000\ncafé 3000\n"; got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	states := string(last.States["words.1"]) + string(last.States["words.2"])
	if !strings.Contains(states, `"words": 15000`) {
		t.Errorf("saved states = %s, want 15000 words", states)
	}
	if notes := r.Status().Notes; len(notes) > 0 {
		t.Errorf("an exact result has the notes %q", notes)
	}
}

func TestAPythonProgramThatForgetsToFlush(t *testing.T) {
	t.Setenv("PYTHONUNBUFFERED", "")
	const script = `import sys
for line in sys.stdin: print('{"op":"done","end":true}')`
	python := testbed.Program(t, "python3")
	a := load(t, `<stage name="s"><program command="`+python+`" src="`+write(t, "s.py", script)+`"/></stage>`, nil)
	if got := mustRun(t, a, launch.Options{}); got != "" {
		t.Errorf("got %q, want no records", got)
	}
}

func TestRequestsHaveTheirZeroFields(t *testing.T) {
	const script = `read start; echo '{"op":"done"}'; read process
printf '%s\n' "$start" "$process" >&2
echo '{"op":"done","end":true}'; read finish; echo '{"op":"done"}'`
	var requests lockedBuffer
	a := load(t, `<stage name="s"><program command="sh" src="`+write(t, "s.sh", script)+`"/></stage>`, nil)
	mustRun(t, a, launch.Options{Programs: launch.ProcessEnv{Stderr: &requests}})
	const want = `{"op":"start","copy":1,"settings":{},"outputs":[""],"adaptive":[],"parameters":{},"from":"","size":0}
{"op":"process","parameters":{},"from":"","size":0}
`
	if requests.String() != want {
		t.Errorf("the requests were\n%swant\n%s", &requests, want)
	}
}

func TestCodeIsCheckedAndShipped(t *testing.T) {
	const script = "#!/bin/sh\necho shipped\n"
	repository := map[string]string{
		"https://ann:secret@repo.invalid/apps/app.xml": `<application><setting name="sum"/><node name="a"/>
			<stage name="s" node="a">
			<filter src="../code/hello.sh" sha256="${sum}"/></stage></application>`,
		"https://ann:secret@repo.invalid/code/hello.sh": script,
	}
	repositories := launch.Library{Open: func(_ context.Context, location string) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(repository[location])), nil
	}}
	loadCode := func(code string) (*launch.Application, error) {
		settings := map[string]string{"sum": fmt.Sprintf("%x", sha256.Sum256([]byte(code)))}
		return launch.Load(t.Context(), "https://ann:secret@repo.invalid/apps/app.xml", settings, repositories)
	}
	a, err := loadCode(script)
	if err != nil {
		t.Fatal(err)
	}
	if got := mustRun(t, a, apart); got != "shipped\n" {
		t.Errorf("the node printed %q", got)
	}
	_, err = loadCode("other code")
	wantError(t, err, "line 3", "hello.sh has the digest", "update sha256")
	if strings.Contains(err.Error(), "secret") {
		t.Errorf("%v shows the password", err)
	}
}
