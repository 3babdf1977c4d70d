package main

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
)

// serveTutorialData starts the tutorial's server, and sets DATA as the reader is told to.
func (u *user) serveTutorialData() {
	u.t.Helper()
	server := u.follow(examplesOf(u.t, "docs/tutorial.md")["Start the archive"][0])
	export := regexp.MustCompile(`export (DATA=\S+)\n`)
	testbed.Await(u.t, "the server prints its URL", func() bool { return export.MatchString(server.stdout.String()) })
	u.env = append(u.env, export.FindStringSubmatch(server.stdout.String())[1])
}

func TestTheTutorial(t *testing.T) {
	t.Parallel()
	steps := examplesOf(t, "docs/tutorial.md")
	u := newUser(t)
	wantResults := func(want int) {
		t.Helper()
		if results, _ := os.ReadDir(u.path("means")); len(results) != want {
			t.Fatalf("there are %d results, want %d", len(results), want)
		}
	}
	u.serveTutorialData()
	u.follow(steps["Start the archive"][1]).wait(0).shows("day-60.csv")

	// In place of the reader's timing, later tasks wait until the run has been interrupted.
	const waitForInterrupt = `case $1 in *day-0[1-3].csv) ;; *) touch started; until [ -e interrupted ]; do sleep 0.02; done; esac`
	u.follow(steps["Write a script"][0].with("sleep 1", waitForInterrupt)).wait(0)

	u.follow(steps["Make a dry run"][0]).wait(0).shows("60 to run", "sh mean.sh day-01.csv")
	wantResults(0)
	u.follow(steps["Try three tasks"][0]).wait(0).printsLines("0.2")
	wantResults(3)
	u.wantNothingStaged()

	whole := steps["Run it all, and interrupt it"][0]
	interrupted := u.follow(whole)
	u.awaitFile("started")
	interrupted.signal(syscall.SIGINT)
	interrupted.awaitSaying("letting the running tasks finish")
	u.write("interrupted", "")
	interrupted.wait(exitInterrupted).says("3 tasks done already")
	u.follow(whole).wait(exitFailed).says("1 failed")
	wantResults(59)

	u.follow(steps["Look into a failure"][0]).wait(0).shows("day-42.csv", "line 1 has no temperature")

	mend := steps["Mend it, and run again"]
	u.follow(mend[0]).wait(0)
	u.follow(mend[1]).wait(exitWrong).says("mean.sh", "--fresh", "--keep-done")
	u.follow(mend[2]).wait(0).says("59 tasks done already")
	wantResults(60)
	if mean := strings.TrimSpace(u.read("means/day-42.txt")); mean != "8.4" {
		t.Errorf("the mean of day 42 is %q", mean)
	}
}

func TestTheParallelPage(t *testing.T) {
	t.Parallel()
	web := testbed.Nginx(t)
	web.Write(t, "a.fits", []byte("a"))
	for _, command := range examplesOf(t, "docs/parallel.md")["Coming from GNU parallel"] {
		u := newUser(t)
		testbed.Program(t, "parallel")
		u.copyingReduce()
		u.write("urls.txt", web.URL+"a.fits\n")
		u.follow(command).wait(0)
		u.wantFiles("out/*", map[string]string{"out/a.csv": "a"})
	}
}

func TestTheAdminsTutorial(t *testing.T) {
	t.Parallel()
	steps := examplesOf(t, "docs/tutorial-admin.md")
	u := newUser(t)
	u.env = append(u.env, noDaemonNamed...)
	u.serveTutorialData()
	u.follow(steps["Describe the site"][0]).wait(0)

	daemon := u.follow(steps["Start the daemon"][0].with("site.yaml", "site.yaml --listen 127.0.0.1:0"))
	daemon.awaitSaying("serving")
	url := strings.TrimSpace(u.read(".sluice/sluice.url"))
	u.follow(steps["Give a group an account"][0]).wait(0).shows(url)
	u.follow(steps["Work as that group"][0].with(usualServer, url)).wait(0).shows(",4.2\n")
	if results, _ := os.ReadDir(u.path("highs")); len(results) != 60 {
		t.Errorf("there are %d results, want 60", len(results))
	}
	u.follow(steps["See what was used"][0]).wait(0).shows("highs", "climate")

	daemon.signal(syscall.SIGINT)
	daemon.wait(0)
}
