package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

var shellHazards = []string{"a#1.cram", "two  words", "100%+:", `it's "so"`, "$(touch pwned)", "`touch pwned`", "';touch pwned;'", "-rf", "*", "{#}", "new\nline"}

func TestNamesReachCommandsAsText(t *testing.T) {
	t.Parallel()
	for name, command := range map[string][]string{
		"no shell":      {"--", "cat"},
		"--shell":       {"--shell", `cat {} "{}" '{}' | head -c $(wc -c <{})`},
		"a named shell": {"--", "sh", "-c", `test -f "{//}"/'{/}' && cat {}`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			for _, file := range shellHazards {
				u.write("data/"+file, file)
			}
			u.run(0, append([]string{"run", "data", "--stdout", "out/{/}.txt"}, command...)...)
			for _, file := range shellHazards {
				if got := u.read("out/" + file + ".txt"); got != file {
					t.Errorf("the output for %q is %q", file, got)
				}
			}
			if _, err := os.Stat(u.path("pwned")); err == nil {
				t.Error("a name was run")
			}
		})
	}
}

func TestMistakesInCommandsAreRefused(t *testing.T) {
	t.Parallel()
	for want, command := range map[string][]string{
		"no-such-tool was not found": {"--", "no-such-tool"},
		"did you mean {/.}?":         {"--", "touch", "ran", "{./}"},
		"did you mean {path}?":       {"--", "touch", "ran", "{pth}"},
		"not valid shell":            {"--shell", "touch ran; cat {} |"},
		"--on htcondor":              {"--pilots", "2", "--", "touch", "ran"},
	} {
		u := newUser(t)
		u.write("data/a", "a")
		u.run(exitWrong, append([]string{"run", "data"}, command...)...).says(want)
		if _, err := os.Stat(u.path("ran")); err == nil {
			t.Errorf("%q ran", command)
		}
	}
}

func TestAFailureInsideAPipeFailsTheTask(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("data/a.gz", "not gzip")
	u.run(exitFailed, "run", "data", "--shell", "gzip -dc {} | wc -l", "--stdout", "out/{/.}").says("exit status 1", "not in gzip format")
	if left, _ := os.ReadDir(u.path("out")); len(left) > 0 {
		t.Errorf("the failed task left %v", left)
	}
}

func TestTasksDoNotOutliveAKill(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("data/a", "a")
	p := u.start("run", "data", "--shell", `: {}; sleep 600 & echo $$ $! >pids; wait`)
	testbed.Await(t, "the task has a child", func() bool { return strings.HasSuffix(u.read("pids"), "\n") })
	p.signal(syscall.SIGKILL)
	p.wait(-1)
	testbed.Await(t, "the task and its child have ended", func() bool {
		states, _ := exec.Command("ps", "-o", "stat=", "-p", strings.Join(strings.Fields(u.read("pids")), ",")).Output()
		return !strings.ContainsAny(string(states), "RSD")
	})
}

func TestTasksAreOutOfTheTerminalsReach(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("data/a", "a")
	// Ctrl-C goes to a process group, which Sluice shares with this test.
	groups := strings.Fields(u.run(0, "run", "data", "--shell", `: {}; ps -o pgid= -p $$; ps -o pgid= -p $PPID`).stdout.String())
	if len(groups) != 2 || groups[0] == groups[1] {
		t.Errorf("the process groups of the task and of Sluice are %q", groups)
	}
}

func TestTheCommandsPage(t *testing.T) {
	t.Parallel()
	testExamples(t, "docs/commands.md", exampleTests{
		"Commands": func(t *testing.T, u *user, examples []example) {
			web := testbed.Nginx(t)
			content := packed("one\ntwo\n")
			web.Write(t, "survey/a.gz", content)
			u.write("reduce", reduceScript)
			u.follow(examples[0].at(web.URL)).wait(0)
			u.wantFiles("*/a.*", map[string]string{"out/a.csv": string(content), "counts/a.txt": "2\n"})
		},
		"Shells": func(t *testing.T, u *user, examples []example) {
			testbed.Program(t, "python3")
			u.follow(examples[0].at(newArchive(t, `notes/it's "so"`).URL)).wait(0).printsLines("16")
		},
		"How many run at once": func(t *testing.T, u *user, examples []example) {
			u.write("reduce", "#!/bin/sh\nmkdir alone && echo >\"$2\" && sleep 0.05 && rmdir alone\n")
			archive := newArchive(t, "survey/a", "survey/b", "survey/c")
			u.follow(examples[0].at(archive.URL).with("--cpus 4", "--jobs 3 --cpus 4096")).wait(0).says("3 done")
		},
	})
}

// reduceScript stands for the reader's own program. It makes no folders.
const reduceScript = "#!/bin/sh\necho working >&2\ncat \"$1\" >\"$2\"\n"

func TestTheOutputsPage(t *testing.T) {
	t.Parallel()
	const content = "survey/a.fits\n"
	testExamples(t, "docs/outputs.md", exampleTests{
		"Outputs and records": func(t *testing.T, u *user, examples []example) {
			u.write("reduce", reduceScript)
			u.follow(examples[0].at(newArchive(t, "survey/a.fits").URL)).wait(0)
			u.wantFiles("*/a.*", map[string]string{"out/a.csv": content, "logs/a.txt": "working\n"})

			// GNU parallel skips the jobs that it finds in a log.
			parallel := exec.Command(testbed.Program(t, "parallel"), "--resume", "--joblog", u.path("survey.log"), "echo", ":::", "1", "2")
			parallel.Env = append(os.Environ(), u.env...)
			if printed, err := parallel.Output(); string(printed) != "2\n" {
				t.Errorf("given the job log, GNU parallel ran %q: %v", printed, err)
			}
		},
		"Files": func(t *testing.T, u *user, examples []example) {
			u.write("reduce", reduceScript)
			u.follow(examples[0].at(newArchive(t, "survey/a.fits").URL)).wait(0)
			u.wantFiles("out/*", map[string]string{"out/a.csv": content})
			u.wantFiles("plots/*/*", map[string]string{"plots/a/a.csv": content})
		},
		"Records": func(t *testing.T, u *user, examples []example) {
			url := newArchive(t, "survey/a.fits").URL + "survey/a.fits"
			u.run(0, "run", url+"?X-Amz-Signature=secret", "--stdout", "out/{/.}", "--hash-inputs", "--", "cat")
			digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content)))
			text := u.follow(examples[0]).wait(0).shows(url, "14 bytes  "+digest, "out/a", `"exit_code":0`, `"peak_memory":`)

			var report struct{ Tasks []sluice.ReportedTask }
			asJSON := u.run(0, "report", "--json").stdout.String()
			if err := json.Unmarshal([]byte(asJSON), &report); err != nil || report.Tasks[0].Inputs[0].Digest != model.Digest(digest) {
				t.Errorf("the report is %s: %v", asJSON, err)
			}
			if all := text.stdout.String() + asJSON; strings.Contains(all, "secret") {
				t.Errorf("a signature shows:\n%s", all)
			}
		},
	})
}

// inShell runs a script in which "$0" is sluice.
func (u *user) inShell(script string) *process {
	return u.startProgram("bash", []string{"-c", script, u.sluice()}, nil)
}

func TestAClosedStandardOutputIsAFailure(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("data/a", "a\n")
	u.inShell(`"$0" run data -- cat >&-`).wait(exitFailed)
	u.inShell(`"$0" run data -- cat >/dev/null`).wait(0).says("1 done")
	u.inShell(`"$0" run data -- cat >&-`).wait(exitFailed)
	u.inShell(`"$0" run data -- cat 2>&1`).wait(0).shows("nothing to run")
	u.inShell(`"$0" run data -- cat >all && "$0" run data -- cat >>all && cat all`).wait(0).printsLines("a")
}

func TestChangedCodeIsNamedWithBothWaysOn(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("data/a", "a")
	u.write("tool", "#!/bin/sh\n")
	u.run(0, "run", "data", "--", "./tool")
	u.write("tool", "#!/bin/sh\ntrue\n")
	u.run(exitWrong, "run", "data", "--", "./tool").says(`"./tool"`, "--fresh", "--keep-done")
	u.run(0, "run", "data", "--keep-done", "--", "./tool")
}

func TestTasksWaitForDescriptors(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.numbered(60, 1)
	u.inShell(`ulimit -n 100 && exec "$0" run src --jobs 60 -- sh -c 'sleep 0.1' {}`).wait(0).says("60 done, 0 failed")
}

// keepResults checks declared outputs, order and records on a batch system, in a first run and a repeated one.
func (u clusterUser) keepResults(flags ...string) {
	args := u.on(append([]string{
		"run", "data", "--first", "3", "-k", "--output", "out/{/}", "--stderr", "logs/{/}", "--joblog", "joblog",
		"--shell", "tee {output} {output}.idx <{}; echo log >&2",
	}, flags...)...)
	outputs := map[string]string{}
	for _, name := range []string{"f0", "f1", "f2"} {
		outputs["out/"+name] = name + "\n"
		outputs["out/"+name+".idx"] = name + "\n"
	}
	for _, doneAlready := range []string{"0 tasks done already", "2 tasks done already"} {
		if printed := u.run(0, args...).says(doneAlready).stdout.String(); printed != "f0\nf1\nf2\n" {
			u.t.Errorf("with %s it printed %q", doneAlready, printed)
		}
		u.wantFiles("out/*", outputs)
		u.wantFiles("logs/f1", map[string]string{"logs/f1": "log\n"})
		if err := os.Truncate(u.path("out/f1.idx"), 0); err != nil {
			u.t.Fatal(err)
		}
	}
	if lines := strings.Count(u.read("joblog"), "\n"); lines != 5 {
		u.t.Errorf("the job log has %d lines", lines)
	}
	host, _ := os.Hostname()
	u.run(0, "tasks", "--json").shows(fmt.Sprintf(`"host":%q`, host), `"path":"out/f2.idx"`)
}
