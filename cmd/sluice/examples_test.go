package main

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

var (
	exampleHost = regexp.MustCompile(`[a-z]+://([a-z]+\.)?example\.org/`)
	urlHost     = regexp.MustCompile(`[a-z0-9]+://(?:[^/@\s]*@)?([^/:\s'"]+)`)
)

// An example is a fenced block of a page of the manual.
type example struct {
	t              testing.TB
	language, text string
}

// examplesOf returns a page's examples by the heading that they stand under, without its #s.
func examplesOf(t testing.TB, page string) map[string][]example {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../..", page))
	if err != nil {
		t.Fatal(err)
	}
	var (
		found           = map[string][]example{}
		heading, indent string
		open            *example
	)
	for line := range strings.Lines(string(text)) {
		before, language, fenced := strings.Cut(line, "```")
		fenced = fenced && strings.TrimSpace(before) == ""
		switch {
		case fenced && open == nil:
			open, indent = &example{t: t, language: strings.TrimSpace(language)}, before
		case fenced:
			found[heading], open = append(found[heading], *open), nil
		case open != nil:
			open.text += strings.TrimPrefix(line, indent)
		case strings.HasPrefix(line, "#"):
			heading = strings.TrimSpace(strings.TrimLeft(line, "#"))
		}
	}
	return found
}

// exampleTests has a test for each heading that has examples.
type exampleTests map[string]func(t *testing.T, u *user, examples []example)

// testExamples runs the tests in parallel, each as a new user. Every example must have one.
func testExamples(t *testing.T, page string, tests exampleTests) {
	t.Helper()
	found := examplesOf(t, page)
	headings := slices.Sorted(maps.Keys(found))
	if tested := slices.Sorted(maps.Keys(tests)); !slices.Equal(headings, tested) {
		t.Fatalf("%s has examples under %q, and there are tests for %q", page, headings, tested)
	}
	for _, heading := range headings {
		t.Run(heading, func(t *testing.T) {
			t.Parallel()
			for i := range found[heading] {
				found[heading][i].t = t
			}
			tests[heading](t, newUser(t), found[heading])
		})
	}
}

// at puts a server's URL, which ends in a slash, in place of each host under example.org.
func (e example) at(server string) example {
	e.text = exampleHost.ReplaceAllLiteralString(e.text, server)
	return e
}

// with replaces text that the example must hold.
func (e example) with(old, replacement string) example {
	e.t.Helper()
	if !strings.Contains(e.text, old) {
		e.t.Fatalf("the example no longer holds %q:\n%s", old, e.text)
	}
	e.text = strings.ReplaceAll(e.text, old, replacement)
	return e
}

// line keeps the one command that holds phrase, with its continuation lines.
func (e example) line(phrase string) example {
	e.t.Helper()
	commands := strings.Split(strings.ReplaceAll(e.text, "\\\n", ""), "\n")
	commands = slices.DeleteFunc(commands, func(command string) bool { return !strings.Contains(command, phrase) })
	if len(commands) != 1 {
		e.t.Fatalf("%d commands hold %q, want one:\n%s", len(commands), phrase, e.text)
	}
	e.text = commands[0]
	return e
}

// follow gives an example to bash, which stops at the first command that fails.
// A lone command takes the shell's place, and so receives its signals.
func (u *user) follow(e example) *process {
	u.t.Helper()
	for _, match := range urlHost.FindAllStringSubmatch(e.text, -1) {
		if strings.HasPrefix(match[0], "s3://") && slices.ContainsFunc(u.env, isLoopbackS3) {
			continue // a bucket is no host
		}
		if host := match[1]; host != "localhost" && !strings.HasPrefix(host, "127.") {
			u.t.Fatalf("the example would leave loopback, for %s:\n%s", host, e.text)
		}
	}
	tools := u.t.TempDir()
	if err := os.Symlink(plainSluice(u.t), filepath.Join(tools, "sluice")); err != nil {
		u.t.Fatal(err)
	}
	script := strings.TrimSpace(e.text)
	return u.startProgram("bash", []string{"-e", "-o", "pipefail", "-c", script}, func(cmd *exec.Cmd) {
		path := os.Getenv("PATH")
		for _, variable := range u.env {
			if own, ok := strings.CutPrefix(variable, "PATH="); ok {
				path = own
			}
		}
		cmd.Env = append(cmd.Env, "PATH="+tools+":"+u.path("bin")+":"+path)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	})
}

func isLoopbackS3(variable string) bool {
	return strings.HasPrefix(variable, "AWS_ENDPOINT_URL=http://127.")
}

// program puts a script on the PATH of examples, in place of the reader's own program.
func (u *user) program(name, script string) { u.write("bin/"+name, "#!/bin/sh\n"+script+"\n") }
