package main

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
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
