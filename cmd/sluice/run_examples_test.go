package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// copyingReduce is ./reduce for examples that call it with an input and an output.
func (u *user) copyingReduce() { u.write("reduce", "#!/bin/sh\nmkdir -p out; cp \"$1\" \"$2\"\n") }

// The README's other commands build and test Sluice, and Python's tests run its loop.
func TestTheREADME(t *testing.T) {
	t.Parallel()
	examples := examplesOf(t, "README.md")
	for heading, test := range map[string]func(t *testing.T, u *user, examples []example){
		"Sluice": func(t *testing.T, u *user, examples []example) {
			ftp := testbed.Vsftpd(t, testbed.VsftpdOptions{})
			for _, name := range []string{"a.fits", "b c.fits", "log.txt"} {
				ftp.Write(t, "survey/"+name, []byte(name))
			}
			u.write("reduce", "#!/bin/sh\ncp \"$1\" \"$2\"\n")
			u.follow(examples[0].at(ftp.URL)).wait(0)
			u.wantFiles("out/*", map[string]string{"out/a.csv": "a.fits", "out/b c.csv": "b c.fits"})
		},
		"Install": func(t *testing.T, u *user, examples []example) {
			temporary := t.TempDir()
			u.env = append(u.env, "TMPDIR="+temporary)
			u.follow(examples[0].line("sluice demo").with("sluice demo", "sluice demo --files 8")).wait(0).
				says("sluice run ftp://127.0.0.1:", "8 done, 0 failed", "http://127.0.0.1:")
			if left, _ := os.ReadDir(temporary); len(left) > 0 {
				t.Errorf("the demo left %v", left)
			}
		},
		"In the shell": func(t *testing.T, u *user, examples []example) {
			web := testbed.Nginx(t)
			web.Write(t, "a.gz", packed("one\ntwo\n"))
			u.write("urls.txt", web.URL+"a.gz\n")
			u.follow(examples[0]).wait(0)
			u.wantFiles("counts/*", map[string]string{"counts/a.txt": "2\n"})
		},
		"On a cluster": func(t *testing.T, u *user, examples []example) {
			testbed.Slow(t)
			u.env = append(u.env, testbed.Slurm(t, testbed.ClusterOptions{}).Env...)
			u.env = append(u.env, "TMPDIR="+t.TempDir())
			u.copyingReduce()
			// The test's cluster is small.
			small := examples[0].with("--pilots 40", "--pilots 1").with("500GB", "50MB")
			u.follow(small.at(newArchive(t, "survey/a.fits").URL)).wait(0)
			u.wantFiles("out/*", map[string]string{"out/a.csv": "survey/a.fits\n"})
		},
		"As a daemon": func(t *testing.T, u *user, examples []example) {
			u.env = append(u.env, noDaemonNamed...)
			u.follow(examples[0].with("2TB", "20MB --listen 127.0.0.1:0")).awaitSaying("serving")
			u.follow(examples[1].at(newArchive(t, "survey/a").URL)).wait(0)
			if sum := u.read("sums/a.txt"); !strings.Contains(sum, " 9 ") {
				t.Errorf("the checksum of a file of 9 bytes is %q", sum)
			}
		},
	} {
		t.Run(heading, func(t *testing.T) {
			t.Parallel()
			test(t, newUser(t), examples[heading])
		})
	}
}

func TestTheCommandLinePage(t *testing.T) {
	t.Parallel()
	testExamples(t, "docs/command-line.md", exampleTests{"Running a job": func(t *testing.T, u *user, synopsis []example) {
		u.run(0, "run", "--help").shows(synopsis[0].text)
		flags := newRunCommand().Flags()
		page, _ := os.ReadFile("../../docs/command-line.md")
		for _, named := range regexp.MustCompile("`--([a-z-]+)").FindAllSubmatch(page, -1) {
			if flags.Lookup(string(named[1])) == nil {
				t.Errorf("the page has --%s, and run does not", named[1])
			}
		}
	}})
}

func TestTheListsPage(t *testing.T) {
	t.Parallel()
	testExamples(t, "docs/lists.md", exampleTests{"Before and after a run": func(t *testing.T, u *user, examples []example) {
		web := testbed.Nginx(t)
		web.Write(t, "a.fits", make([]byte, 1e6))
		web.Write(t, "b.fits", make([]byte, 2e6))
		u.write("runs.csv", examples[0].at(web.URL).text)
		u.program("reduce", "")
		u.follow(examples[1].with("--dry-run", "--first 1")).wait(0)
		here, _ := filepath.EvalSymlinks(u.dir)
		if got, want := u.follow(examples[1]).wait(exitFailed).stdout.String(), examples[2].with("/data", here).text; got != want {
			t.Errorf("it prints\n%swant\n%s", got, want)
		}
	}})
}

func TestTheClustersPage(t *testing.T) {
	t.Parallel()
	testExamples(t, "docs/clusters.md", exampleTests{
		"HTCondor and Slurm": func(t *testing.T, u *user, examples []example) {
			testbed.Slow(t)
			u.env = append(u.env, testbed.Slurm(t, testbed.ClusterOptions{}).Env...)
			u.copyingReduce()
			// The test's one node is small.
			u.follow(examples[0].at(newArchive(t, "data/a.fits").URL).with("/scratch/me", u.dir).with("8GB", "100MB")).wait(0)
			u.wantFiles("out/*", map[string]string{"out/a.csv": "data/a.fits\n"})
		},
		"Pilots": func(t *testing.T, u *user, examples []example) {
			s := serveSite(t, "")
			s.admin.NewDataset("d", newArchive(t, "a", "b").URL)
			s.admin.NewJob("scan", "d", `"lease": true`)
			u.write("scan.token", s.grant(api.Worker, "scan").Token)
			u.write("scan", "#!/bin/sh\ncat \"$1\"\n")
			u.follow(examples[0].with("https://login1:7450", s.url)).wait(0).printsLines("a", "b")
			s.admin.AwaitEnd("scan", model.JobDone)
		},
	})
}

func TestTheCopyingPage(t *testing.T) {
	t.Parallel()
	testExamples(t, "docs/copying.md", exampleTests{
		"See what a server has": func(t *testing.T, u *user, examples []example) {
			web := testbed.Nginx(t)
			web.Write(t, "survey/2024/a.fits", nil)
			u.follow(examples[0].at(web.URL)).wait(0).shows(" 2024/\n")
			u.wantFiles("urls.txt", map[string]string{"urls.txt": web.URL + "survey/2024/a.fits\n"})
		},
		"Mirror a dataset": func(t *testing.T, u *user, examples []example) {
			web := testbed.Nginx(t)
			web.Write(t, "survey/2024/a.fits", []byte("a"))
			u.follow(examples[0].at(web.URL)).wait(0)
			u.wantFiles("mirror/*/*", map[string]string{"mirror/2024/a.fits": "a"})
		},
	})
}

func TestTheLibraryPage(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	testExamples(t, "docs/library.md", exampleTests{"Using Sluice from Go": func(t *testing.T, u *user, examples []example) {
		web := testbed.Nginx(t)
		web.Write(t, "survey/a.fits", nil)
		u.write("main.go", examples[0].at(web.URL).text)
		// It is built from this directory, so that it finds this module.
		build := exec.CommandContext(t.Context(), "go", "build", fmt.Sprint("-race=", testbed.Racing()), "-o", u.path("loop"), u.path("main.go"))
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v:\n%s", err, output)
		}
		u.startProgram(u.path("loop"), nil, nil).wait(0).shows("a.fits is at /")
	}})
}
