package command_test

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/model"
)

var oddNames = []string{
	"a#1.cram", "two  spaces", "100%s", "a+b:c", "it's", `say "hi"`, "$(touch pwned)", "`touch pwned`", "'; touch pwned; '",
	`"; touch pwned; "`, "-n", "*", "a\nb", `back\slash\`, "{}", "{#}", "$HOME", "é\xff", "a[$(touch pwned)]", "&",
}

// execute runs the job on the attempt in an empty folder, which must stay empty.
func execute(t *testing.T, spec model.JobSpec, a executor.Attempt) (output string, code int) {
	t.Helper()
	run := expand(t, spec, a)
	cmd := exec.Command(run.Args[0], run.Args[1:]...)
	cmd.Dir = t.TempDir()
	printed, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(cmd.Dir); len(left) > 0 {
		t.Errorf("%q created %s", run.Args, left[0].Name())
	}
	return string(printed), cmd.ProcessState.ExitCode()
}

func TestOddNamesStayText(t *testing.T) {
	t.Parallel()
	// Each line prints one word, which is the name with the given text around it.
	lines := []struct{ script, want string }{
		{`printf '<%s>' {/}`, "<@>"},
		{`printf '<%s>' "a {/} b"`, "<a @ b>"},
		{`printf '<%s>' 'a {/} b'`, "<a @ b>"},
		{`x=1; printf '<%s>' $x{/}x"$x{/}"`, "<1@x1@>"},
		{`printf '<%s>' "$(printf %s {/})"`, "<@>"},
		{"printf '<%s>' \"`printf %s \"{/}\"`\"", "<@>"},
		{`printf '<%s>' "${unset:-{/}}" ${unset:-{/}}`, "<@><@>"},
		{`f() { printf '<%s>' {/}; }; set -- other; f other`, "<@>"},
		{`case {/} in {/}) printf '<%s>' {/};; esac # it's {/}`, "<@>"},
		{"cat <<END | cat\n<'{/}'>\nEND", "<'@'>\n"},
		{`printf '<%s>' $(({#} * 2)) {/} | cat`, "<14><@>"},
	}
	var script, want string
	for _, line := range lines {
		script, want = script+line.script+"\n", want+line.want
	}
	for _, spec := range []model.JobSpec{
		{Shell: script},
		{Command: []string{"sh", "-c", script}},
		{Command: []string{"env", "A=1", "/bin/bash", "--norc", "-o", "errexit", "-ec", "--", script, "name", "argument"}},
	} {
		for _, name := range oddNames {
			if got, code := execute(t, spec, attempt(name)); got != strings.ReplaceAll(want, "@", name) || code != 0 {
				t.Errorf("%q on %q: exit %d and\n%s\nwant\n%s", spec.Command, name, code, got, strings.ReplaceAll(want, "@", name))
			}
		}
	}
}

func TestShellScripts(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		script, want string
		code         int
	}{
		{`printf '<%s>' {/} "{/}" '{/}' $'\t{2/}\t'`, "<a b><c><a b><c><a b><c><\tc\t>", 0},
		{`printf '<%s>'`, "</stage/a b></stage/c>", 0},
		{`printf '<%s>' "$2"`, "</stage/c>", 0},
		{`echo $# {#}`, "0 7\n", 0},
		{`echo x | awk '{print $1}' - /dev/null; echo`, "x\n/stage/a b /stage/c\n", 0},
		{`for i in {1..2}; do echo ${i}{#}; done; exec {fd}>/dev/null`, "17\n27\n", 0},
		{`(exit 3) | cat; : {}`, "", 0},
		{`: {}; (exit 3) | cat | cat`, "", 3},
		{`yes {#} | head -1`, "7\n", 0},
		{`yes {#} | head -1 && echo next`, "7\nnext\n", 0},
		{`set -e; yes {#} | head -1; echo next; false | cat; echo too far`, "7\nnext\n", 1},
		{`(exit 3) | yes {#} | head -1`, "7\n", 3},
		{`x=$(false {} | cat) || echo failed`, "failed\n", 0},
		{`! false {} | cat`, "", 0},
		{`if false {} | cat; then echo yes; else echo no; fi`, "no\n", 0},
		{`echo {#} | cat & wait`, "7\n", 0},
		{`true {} | (exit 141)`, "", 141},
		{`set +o pipefail; false {} | cat`, "", 0},
		{`false {} | true; echo ${PIPESTATUS[0]}`, "1\n", 0},
	} {
		if got, code := execute(t, model.JobSpec{Shell: tc.script}, attempt("a b", "c")); got != tc.want || code != tc.code {
			t.Errorf("%s: exit %d and %q, want %d and %q", tc.script, code, got, tc.code, tc.want)
		}
	}
}

func TestAScriptTakesTheLargestGroup(t *testing.T) {
	t.Parallel()
	names := slices.Repeat([]string{"a.fits"}, 10_000)
	if got, _ := execute(t, model.JobSpec{Shell: `set -- {} {/}; echo $#`}, attempt(names...)); got != "20000\n" {
		t.Errorf("got %q", got)
	}
}

func TestNoFileOfAGroupBecomesACommand(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]string{
		`names={/}; echo "$names"`:                    "a true\n",
		`names="<{/}>" printenv names`:                "<a true>\n",
		`export names='{/}'; echo "$names"`:           "a true\n",
		`case {/} in "a true") echo matches;; esac`:   "matches\n",
		`(<{/}) 2>&1 | grep -c -e 'a true' -e ambigu`: "1\n",
		`names=$(printf '<%s>' {/}); echo "$names"`:   "<a><true>\n",
	} {
		for _, spec := range []model.JobSpec{{Shell: script}, {Command: []string{"sh", "-c", script}}} {
			if got, _ := execute(t, spec, attempt("a", "true")); got != want {
				t.Errorf("%s, as %q: got %q, want %q", script, spec.Command, got, want)
			}
		}
	}
}

func TestScriptKeepsItsOwnParameters(t *testing.T) {
	spec := model.JobSpec{Command: []string{"sh", "-c", `echo "$0" $# "$1" {/}`, "me", "{#}"}}
	if got, _ := execute(t, spec, attempt("f")); got != "me 1 7 f\n" {
		t.Errorf("got %q", got)
	}
}

func TestArithmeticTakesOnlyNumbers(t *testing.T) {
	for _, script := range []string{`echo $(({/}))`, `(({/} > 1))`, `[[ {/} -gt 1 ]]`, `echo ${x:{/}}`, `a[{/}]=1`, `echo "${a[{/}]}"`} {
		template, err := command.Parse(model.JobSpec{Shell: script})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := template.Expand(attempt("a[$(touch pwned)]")); err == nil || !strings.Contains(err.Error(), "not a whole number") {
			t.Errorf("%s: got %v", script, err)
		}
		if got, code := execute(t, model.JobSpec{Shell: script}, attempt("2")); code != 0 {
			t.Errorf("%s: exit %d: %s", script, code, got)
		}
	}
}
