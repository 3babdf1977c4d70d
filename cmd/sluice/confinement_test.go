package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/confine"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// withCommands ends inside the keys of all authors.
const withCommands = "outputs: $HERE/outputs\n" + apitest.AllowLoopback + "  commands: true\n"

// author returns a user on another machine, who has only the daemon's address and a token.
func (s *servedSite) author(account string) *user {
	s.t.Helper()
	u := newUser(s.t)
	u.env = append(u.env, "SLUICE_SERVER="+s.url, "SLUICE_TOKEN="+s.grant(api.Author, account).Token)
	return u
}

// checkApart has two accounts run commands, and checks that the second cannot read the first's results, or the site's token.
func (s *servedSite) checkApart(first, second string) {
	s.t.Helper()
	source := apitest.Source(s.t, 2, 2)
	owner, other := s.author(first), s.author(second)
	owner.run(0, "submit", "--name", "j", source, "--wait", "--output", "copies/{path}",
		"--shell", "cat {} > {scratch}/copy; cp {scratch}/copy {output}; mkdir -p more; echo {/} >> more/log")
	owner.run(0, "get", "j")
	if got := owner.read("j/copies/01") + owner.read("j/more/log"); len(got) != len("01"+"00\n01\n") {
		s.t.Errorf("the results are %q", got)
	}
	for i, path := range []string{"outputs/" + first + "/j/copies/01", ".sluice/sluice.token"} {
		name := fmt.Sprint("spy", i)
		other.run(1, "submit", "--name", name, source, "--wait", "--shell", "cat {} "+s.path(path))
		other.run(0, "logs", name, "1").shows("00cat: " + s.path(path))
	}

	// The task ignores SIGTERM, so only a kill that reaches it lets the job end.
	owner.run(0, "submit", "--name", "stuck", source, "--first", "1", "--shell", "trap '' TERM; cat {} > started; sleep 600")
	testbed.Await(s.t, "the task has started", func() bool { return s.read("outputs/"+first+"/stuck/started") != "" })
	owner.run(0, "cancel", "stuck")
	owner.run(1, "wait", "stuck")
	owner.run(0, "outputs", "j", "--delete")
}

func TestAuthorsRunTheirOwnCommands(t *testing.T) {
	t.Parallel()
	if err := confine.Probe().Check(); err != nil {
		t.Skip(err)
	}
	s := serveSite(t, withCommands)
	s.checkApart("ann", "bob")
	s.author("ann").run(2, "submit", "--name", "x", "--dataset", "j", "--workdir", "/", "--", "true").says("only an admin")
}

func TestTheManualsBubblewrapWrapper(t *testing.T) {
	t.Parallel()
	if out, err := exec.Command(testbed.Program(t, "bwrap"), "--unshare-all", "--bind", "/", "/", "true").CombinedOutput(); err != nil {
		t.Skipf("this machine allows no namespaces: %s", out)
	}
	manual, err := os.ReadFile("../../docs/confinement.md")
	if err != nil {
		t.Fatal(err)
	}
	wrapper := regexp.MustCompile(`(?s)  wrapper: \[bwrap.*?\]\n`).Find(manual)
	s := serveSite(t, withCommands+string(wrapper))
	s.daemon.says("confined by the `wrapper`")
	s.checkApart("ann", "bob")
}

// serveAsUsers starts a daemon whose accounts are Unix users. Key is the one that names the wrapper.
func serveAsUsers(t *testing.T, key, more string, env ...string) *servedSite {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("only root may use sudo without a rule of its own")
	}
	testbed.Program(t, "sudo")
	testbed.Program(t, "setfacl")
	script, err := filepath.Abs("../../configs/as-user.sh")
	if err != nil {
		t.Fatal(err)
	}
	s := &servedSite{user: newUser(t)}
	s.env = append(s.env, env...)
	s.configure(withCommands + "  " + key + ": [" + script + `, "{account}", "-r {read}", "-w {write}", --]` + "\n" + more)
	s.startWith("/bin/sh", []string{"-c", `umask 077; exec "$@"`, "sh", s.sluice()}, nil)
	return s
}

// startWith starts the daemon with a program and its first arguments, and waits until it serves.
func (s *servedSite) startWith(program string, args []string, adjust func(*exec.Cmd)) {
	s.t.Helper()
	s.env = append(s.env, noDaemonNamed...)
	s.daemon = s.startProgram(program, append(args, "serve", "--config", "site.yaml", "--listen", "127.0.0.1:0"), adjust)
	s.daemon.awaitSaying("serving")
	s.url = strings.TrimSpace(s.read(".sluice/sluice.url"))
}

func TestEachAccountAsItsOwnUser(t *testing.T) {
	t.Parallel()
	s := serveAsUsers(t, "wrapper", "")
	s.checkApart("nobody", "daemon")
	u := s.author("nobody")
	u.run(0, "submit", "--name", "who", "--dataset", "j", "--wait", "--shell", ": {}; id -un")
	u.run(0, "logs", "who", "1").shows("\nnobody\n")
}

func TestTemplatesAreConfinedOnBatchSystems(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	if err := confine.Probe().Check(); err != nil {
		t.Skip(err)
	}
	ways := map[string][]string{"slurm": {"", "pilots: 1"}, "htcondor": {"", "transfer: true"}}
	for system, start := range testbed.Clusters {
		t.Run(system, func(t *testing.T) {
			t.Parallel()
			cluster := start(t, testbed.ClusterOptions{})
			config := withCommands + "templates:\n"
			for i, way := range ways[system] {
				config += fmt.Sprintf("  t%d: {command: [sh, \"{}\"], stdout: result, on: %s, %s}\n", i, system, way)
			}
			s := serveSite(t, config, cluster.Env...)
			server := testbed.Nginx(t)
			script := "echo own > $TMPDIR/x; cat $TMPDIR/x TOKEN; ln -s TOKEN link"
			server.Write(t, "script", []byte(strings.ReplaceAll(script, "TOKEN", s.path(".sluice/sluice.token"))))
			ann := s.grant(api.Author, "ann")
			ann.NewDataset("d", server.URL+"script")
			for i := range ways[system] {
				ann.NewJob(fmt.Sprint("j", i), "d", fmt.Sprintf(`"template": "t%d"`, i))
			}
			for i, way := range ways[system] {
				job := fmt.Sprint("j", i)
				ann.AwaitEnd(job, model.JobDone)
				if got := ann.Send(200, "GET /jobs/"+job+"/outputs/result", ""); got != "own\n" {
					t.Errorf("with %q, the task printed %q", way, got)
				}
				ann.Send(404, "GET /jobs/"+job+"/outputs/link", "")
			}
		})
	}
}

func TestEachAccountSubmitsAsItsOwnUser(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	cluster := testbed.Slurm(t, testbed.ClusterOptions{})
	s := serveAsUsers(t, "submit_wrapper", `templates:
  who: {shell: "id -un; cat {}", stdout: "{path}", on: slurm}
  stuck: {shell: "cat {} > started; sleep 600", on: slurm}
  pilots: {command: [cat], on: slurm, pilots: 1}
`, cluster.Env...)
	u := s.author("daemon")
	u.run(0, "submit", "--name", "j", apitest.Source(t, 1, 2), "--template", "who", "--wait")
	u.run(0, "get", "j")
	if got := u.read("j/00"); got != "daemon\n00" {
		t.Errorf("the task printed %q", got)
	}
	u.run(2, "submit", "--name", "p", "--dataset", "j", "--template", "pilots").says("submit_wrapper")

	u.run(0, "submit", "--name", "stuck", "--dataset", "j", "--template", "stuck")
	testbed.Await(t, "the task has started", func() bool { return s.read("outputs/daemon/stuck/started") != "" })
	if owner := cluster.Run(t, "squeue", "--noheader", "--states=running", "--format=%u"); owner != "daemon\n" {
		t.Errorf("the batch job belongs to %q", owner)
	}
	u.run(0, "cancel", "stuck")
	testbed.Await(t, "the batch job has gone", func() bool { return len(cluster.Jobs(t, s.dir)) == 0 })
}
