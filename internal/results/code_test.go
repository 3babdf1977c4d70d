package results

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/model"
)

func TestWhatCountsAsCode(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"tool": "#!/bin/sh\n", "plain": "print(1)\n", "lib.py": "", "pkg/main.py": "", "log": "", "results.db": "SQLite",
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	// The programs that are on PATH vary between machines, so only these are looked for among the findings.
	counted := []string{"./tool", "plain", "lib.py", "pkg/main.py", "log", "results.db", "sort", dir + "/tool"}
	command := func(words ...string) model.JobSpec { return model.JobSpec{Command: words} }
	script := func(text string) model.JobSpec { return model.JobSpec{Shell: text} }
	for _, tc := range []struct {
		job  model.JobSpec
		want string
	}{
		{command("./tool", "{}", "log", "results.db"), "./tool"},
		{command("python3", "-u", "plain", "log"), "plain"},
		{command("python3", "-m", "pkg.main", "log"), "pkg/main.py"},
		{command("python3", "-c", "print(1)", "log"), ""},
		{command("awk", "-f", "plain", "log"), "plain"},
		{command("tail", "-f", "log"), ""},
		{command("nice", "-n", "5", "timeout", "60", "sort", "-o", "log"), "sort"},
		{command("apptainer", "exec", "image", "./tool", "lib.py"), "./tool lib.py"},
		{command("sh", "-c", "./tool {} >>log", "results.db"), "./tool"},
		{script(`echo {#} | "./tool" | tee -a log; x=$(python3 <plain)`), "./tool plain"},
		{script(`. plain; "$TOOLS/tool" {}; $unset/tool; $(touch ran)`), "plain " + dir + "/tool"},
		{script(`f() { sort {}; }; f >lib.py`), "sort"},
	} {
		tc.job.WorkDir = dir
		found, err := FindCode(tc.job, []string{"TOOLS=" + dir})
		var names []string
		for _, code := range found {
			if slices.Contains(counted, code.Name) {
				names = append(names, code.Name)
			}
		}
		if got := strings.Join(names, " "); got != tc.want || err != nil {
			t.Errorf("%q %s: got %q, %v; want %q", tc.job.Command, tc.job.Shell, got, err, tc.want)
		}
	}
}
