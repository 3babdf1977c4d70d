package main

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

func TestOutputAboveTheFooterEndsItsLine(t *testing.T) {
	var terminal testbed.Transcript
	f := &footer{terminal: &terminal}
	f.show("progress")
	for _, text := range []string{"whole\n", "unended"} {
		if n, err := (aboveFooter{f, &terminal}).Write([]byte(text)); n != len(text) || err != nil {
			t.Errorf("writing %q gives %d, %v", text, n, err)
		}
	}
	if !strings.Contains(terminal.String(), "whole\n"+wrappingOff) || !strings.Contains(terminal.String(), "unended\n"+wrappingOff) {
		t.Errorf("the terminal has %q", &terminal)
	}
}

func TestABlockedMessageIsGivenUpOnlyAfterAnInterrupt(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		unread, stderr := io.Pipe()
		defer unread.Close()
		s := newScreen(false)
		s.stderr = stderr
		began := time.Now()
		time.AfterFunc(time.Hour, s.interrupt)
		s.warn("first")
		s.warn("second")
		if waited := time.Since(began); waited != time.Hour+blockedWriteGrace {
			t.Errorf("the messages waited for %v", waited)
		}
	})
}

func TestProgressLines(t *testing.T) {
	began := time.Unix(0, 0)
	oneLargeFile := func(seconds int, host model.HostStatus) sluice.Progress {
		host.Received = model.Bytes(seconds) * 10e6
		return sluice.Progress{
			Site:       model.SiteStatus{Time: began.Add(time.Duration(seconds) * time.Second), Hosts: []model.HostStatus{host}},
			Job:        model.JobStatus{State: model.JobRunning, Slots: 2, Tasks: model.TaskCounts{Total: 1}},
			TotalBytes: 100e6, ArrivedBytes: host.Received,
		}
	}
	var meter progressMeter
	meter.line(oneLargeFile(0, model.HostStatus{}))

	line := meter.line(oneLargeFile(4, model.HostStatus{}))
	if got, want := barLines(line, 80)[0], "[============------------------] 0/1 done, 40 MB of 100 MB, 6s left to fetch"; got != want {
		t.Errorf("one large file shows as\n%s, want\n%s", got, want)
	}
	if strings.Contains(line.flow, "0 streams") {
		t.Errorf("the flow is %q", line.flow)
	}
	if got := barLines(line, 30)[0]; got != line.counts[:30] {
		t.Errorf("a narrow terminal shows %q", got)
	}

	stalled := oneLargeFile(5, model.HostStatus{Origin: "https://host", Trouble: "no answer"})
	stalled.Job.Outages = []model.Outage{{Origin: "https://host"}}
	stalled.TimeLeft = &model.TimeLeft{Expected: model.Duration(41 * time.Second)}
	if line := meter.line(stalled); strings.Contains(line.counts, "left") || line.trouble == "" {
		t.Errorf("a host that is gone shows as %+v", line)
	}
}

func TestNarrowingATerminalLeavesNoPiecesOfTheBar(t *testing.T) {
	t.Parallel()
	program := testbed.Program(t, "tmux")
	u := newUser(t)
	u.numbered(2, 1000)
	socket := filepath.Join(t.TempDir(), "s")
	tmux := func(args ...string) string {
		cmd := exec.Command(program, append([]string{"-S", socket, "-f", os.DevNull}, args...)...)
		cmd.Dir = u.dir
		cmd.Env = append(os.Environ(), actAsSluice+"=1", "SHELL=/bin/sh")
		output, _ := cmd.CombinedOutput()
		return string(output)
	}
	defer tmux("kill-server")
	shows := func(phrase string) {
		testbed.Await(t, "the terminal shows "+phrase, func() bool { return strings.Contains(tmux("capture-pane", "-p", "-J"), phrase) })
	}
	tmux("new-session", "-d", "-x", "100", "-y", "40", "seq 50; "+u.sluice()+" run src -j 2 --shell '"+untilReleased+"'; sleep 600")
	shows("2 running")
	tmux("resize-window", "-x", "25")
	shows("\n0/2 done")
	u.write("go", "")
	shows("2 done, 0 failed")
	if text := tmux("capture-pane", "-p", "-J", "-S", "-100"); strings.Contains(text, "0/2") || strings.Contains(text, "stock") {
		t.Errorf("pieces of the bar are left:\n%s", text)
	}
}

func TestWhatSetThePace(t *testing.T) {
	for _, tc := range []struct {
		busy, starved, fetching float64
		want                    string
	}{
		{90, 10, 5, "slots were 90% busy: the jobs set the pace"},
		{20, 80, 35, "slots were 20% busy: the network set the pace"},
		{20, 80, 1, ""},
	} {
		job := model.JobStatus{BusySeconds: tc.busy, StarvedSeconds: tc.starved}
		if got := describePace(job, tc.fetching, 2); got != tc.want {
			t.Errorf("%+v gives %q", tc, got)
		}
	}
}

func TestSIGTERMEndsARunWhoseOutputNobodyReads(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.numbered(1, 1)
	unread, output, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer unread.Close()
	defer output.Close()
	// By the time that the task has printed this much, the pipe is full.
	script := `: {}; seq 20000; echo > full; seq 10000000`
	p := u.startProgram(u.sluice(), []string{"run", "src", "--shell", script}, func(cmd *exec.Cmd) {
		cmd.Stdout = output
		cmd.Stderr = output
	})
	u.awaitLines("full", 1)
	p.signal(syscall.SIGTERM)
	p.wait(exitInterrupted)
}
