package daemon_test

import (
	"fmt"
	"net"
	"os"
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

func serveConfined(t *testing.T, config string) *apitest.Site {
	t.Helper()
	if err := confine.Probe().Check(); err != nil {
		t.Skip(err)
	}
	return apitest.Serve(t, config)
}

// An author has a dataset "d", and numbers the jobs that it runs.
type author struct {
	*apitest.Caller
	t    *testing.T
	jobs int
}

func newAuthor(t *testing.T, s *apitest.Site, account string, files int) *author {
	t.Helper()
	a := &author{Caller: s.Grant(api.Author, account), t: t}
	a.NewDataset("d", apitest.Source(t, files, 4))
	return a
}

// run sees a job to its end, and returns the log of its first task. Work is the rest of the job's JSON.
func (a *author) run(want model.JobState, work string) string {
	a.t.Helper()
	a.jobs++
	name := fmt.Sprint("j", a.jobs)
	a.NewJob(name, "d", work)
	job := a.AwaitJob(name, "ends", func(j api.Job) bool { return j.State.Ended() })
	log := a.Send(200, "GET /jobs/"+name+"/tasks/1/log", "") + a.Send(200, "GET /jobs/"+name+"/tasks/1", "")
	if job.State != want {
		a.t.Errorf("%s is %s (%s), want %s: %s", work, job.State, job.Reason, want, log)
	}
	return log
}

// shell returns the JSON of a script, to which Sluice adds no argument.
func shell(script string) string { return fmt.Sprintf(`"shell": %q`, ": {}; "+script) }

func TestATaskReachesNothingOfTheSiteOrOfOthers(t *testing.T) {
	t.Parallel()
	// Even an admin who lists the whole folder gives away none of the site's own files.
	s := serveConfined(t, withCommands+`  readable: [$HERE]
templates:
  script: {command: [bash, "{}"]}
`)
	s.AwaitLog("authors' tasks are confined")
	s.Write("reference", "listed")
	bob := newAuthor(t, s, "bob", 1)
	bob.run(model.JobDone, `"command": ["cat"], "stdout": "result"`)
	bob.NewJob("held", "d", `"lease": true, "scratch": "1MB"`)
	held := bob.TakeLease("held", 0)

	ann := newAuthor(t, s, "ann", 1)
	server := testbed.Nginx(t)
	apitest.MustContain(t, ann.run(model.JobDone, shell("cat {} "+s.Path("reference")+" > $TMPDIR/both; cat {scratch}/both")), "0000listed")
	for i, script := range []string{
		"cat " + s.Path("site/sluice.token"),
		"head -c1 " + s.Path("site/sluice.db"),
		"chmod 644 " + s.Path("site/sluice.db"),
		"cat " + s.Path("site.yaml"),
		"cat ../../bob/j1/result",
		"ls ../..",
		"cat " + held.Paths[0],
		"touch " + held.Scratch + "/planted",
		fmt.Sprint("kill -0 ", os.Getpid()),
		fmt.Sprintf("head -c1 /proc/%d/environ", os.Getpid()),
	} {
		apitest.MustContain(t, ann.run(model.JobFailed, shell(script)), "the task is confined")

		name := fmt.Sprint("script", i)
		server.Write(t, name, []byte(script))
		ann.NewDataset(name, server.URL+name)
		ann.NewJob(name, name, `"template": "script"`)
		ann.AwaitEnd(name, model.JobFailed)
		ann.Send(200, "GET /jobs/"+name+"/tasks/1", "", "the task is confined")
	}
}

func TestTheDaemonFollowsNoLinkThatATaskLeaves(t *testing.T) {
	t.Parallel()
	s := serveConfined(t, withCommands)
	s.Write("victim/00", "intact")
	s.Write("victim/01", "intact")
	victim := s.Path("victim")
	ann := newAuthor(t, s, "ann", 2)
	for _, work := range []string{
		// The first task plants the link, and the daemon makes the second's output.
		shell("for name in 00 01; do [ -e $name ] || ln -s "+victim+" $name; done") + `, "stdout": "{path}/{path}", "slots": 1`,
		// The daemon reads the output for its record.
		shell("ln -s "+victim+"/00 {output}") + `, "output": ["{path}"]`,
	} {
		ann.run(model.JobFailed, work)
	}
	ann.run(model.JobFailed, shell("ln -sf "+victim+"/00 log; false")+`, "joblog": "log", "slots": 1`)
	if _, err := ann.Act(t.Context(), "j4", api.Retry); err == nil {
		ann.AwaitEnd("j4", model.JobFailed)
	}
	if got := s.Read("victim/00") + s.Read("victim/01"); got != "intactintact" {
		t.Errorf("the daemon has changed files for a task: %q", got)
	}
}

func TestATaskReadsAllThatIsItsOwn(t *testing.T) {
	t.Parallel()
	s := apitest.New(t, withCommands+"templates:\n  tool: {command: [sh, $HERE/tool.sh]}\n")
	if err := confine.Probe().Check(); err != nil {
		t.Skip(err)
	}
	s.Write("tool.sh", `echo "tool ran on $(cat "$1")"`)
	s.Start()
	ann := newAuthor(t, s, "ann", 2)
	apitest.MustContain(t, ann.run(model.JobDone, `"template": "tool"`), "tool ran on 0000")
	apitest.MustContain(t, ann.run(model.JobFailed, fmt.Sprintf(`"command": ["sh", %q]`, s.Path("tool.sh"))), "Permission denied")
	work := fmt.Sprintf(`"shell": "cat {} {ref}/02 > {output}; ls $(dirname {1})", "batch": 2, "with": {"ref": %q}, "output": ["all"]`,
		apitest.Source(t, 3, 2))
	apitest.MustContain(t, ann.run(model.JobDone, work), `00\n01`)
	ann.Send(200, "GET /jobs/j3/outputs/all", "", "0000010102")
}

func TestWhoMayRunWhat(t *testing.T) {
	t.Parallel()
	const rest = `
templates:
  open: {command: ["true"]}
  labs: {command: ["true"], accounts: ["lab-*"]}
accounts:
  guest: {commands: false}
`
	s := serveConfined(t, withCommands+rest)
	guest, lab := newAuthor(t, s, "guest", 1), newAuthor(t, s, "lab-a", 2)
	job := func(work string) string { return `{"name": "x", "datasets": ["d"], ` + work + `}` }
	guest.Refused(403, "shell", "POST /jobs", job(shell("true")))
	guest.Refused(422, "template", "POST /jobs", job(`"template": "labs"`))
	if me := guest.Send(200, "GET /me", "", "open"); strings.Contains(me, "labs") {
		t.Errorf("a guest is told of a template that is not theirs: %s", me)
	}
	lab.run(model.JobDone, `"template": "labs"`)

	for field, work := range map[string]string{
		"workdir":     `"command": ["true"], "workdir": "/"`,
		"on":          `"command": ["true"], "on": "slurm"`,
		"depends":     `"command": ["true"], "depends": ["/etc"]`,
		"own_command": `"template": "open", "own_command": true`,
		"with":        `"command": ["true"], "with": {"x": "/etc/passwd"}`,
		"pipeline":    `"pipeline": {"app": "count-samps"}`,
	} {
		lab.Refused(403, field, "POST /jobs", job(work))
	}
	lab.Refused(422, "stdout", "POST /jobs", job(`"command": ["true"], "stdout": "../../guest/{/}"`))
	lab.Refused(422, "joblog", "POST /jobs", job(`"command": ["true"], "joblog": "/log"`))

	// A permission that is withdrawn stops a job that has begun.
	lab.NewJob("long", "d", shell(apitest.UntilOpen)+`, "slots": 1`)
	testbed.Await(t, "a task has started", func() bool { return s.Read("outputs/lab-a/long/started") != "" })
	s.Reload("outputs: $HERE/outputs\n" + apitest.AllowLoopback)
	s.Write("outputs/lab-a/long/open", "")
	ended := lab.AwaitEnd("long", model.JobFailed)
	if ended.Tasks.Failed != 0 || !strings.Contains(ended.Reason, "`commands: true`") {
		t.Errorf("got %+v", ended)
	}
}

func TestOnlyTemplatesHaveTheNetworkByDefault(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	connect := fmt.Sprintf(`["bash", "-c", "echo > /dev/tcp/127.0.0.1/%d"]`, listener.Addr().(*net.TCPAddr).Port)
	s := serveConfined(t, withCommands+"accounts: {bob: {command_network: true}}\ntemplates: {call: {command: "+connect+"}}")
	ann, bob := newAuthor(t, s, "ann", 1), newAuthor(t, s, "bob", 1)
	apitest.MustContain(t, ann.run(model.JobFailed, `"command": `+connect), "Permission denied")
	ann.run(model.JobDone, `"template": "call"`)
	bob.run(model.JobDone, `"command": `+connect)
}

func TestAnAccountIsHeldToItsMemory(t *testing.T) {
	t.Parallel()
	s := serveConfined(t, withCommands+"accounts: {ann: {max_memory: 50MB}}\ncgroups: ["+testbed.Cgroup(t, "memory")+"]")
	s.AwaitLog("memory_limit=true")
	const hungry = `"command": ["perl", "-e", "$x = 'x' x 6e7"]`
	apitest.MustContain(t, newAuthor(t, s, "ann", 1).run(model.JobFailed, hungry), "max_memory")
	newAuthor(t, s, "bob", 1).run(model.JobDone, hungry)
}
