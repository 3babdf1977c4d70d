package confine

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/internal/testbed"
)

// A site has one task's input and folder, and beside them a secret that belongs to the same user.
type site struct {
	t                   *testing.T
	input, work, secret string
}

func newSite(t *testing.T) site {
	t.Helper()
	if err := Probe().Check(); err != nil {
		t.Skip(err)
	}
	dir := t.TempDir()
	s := site{
		t:      t,
		input:  testbed.WriteFile(t, dir+"/staged/input", []byte("input"), 0o444),
		secret: testbed.WriteFile(t, dir+"/staged/secret", []byte("hidden"), 0o600),
		work:   dir + "/work",
	}
	if err := os.Mkdir(s.work, 0o700); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s site) sandbox(policy Policy, machine Support) *Sandbox {
	s.t.Helper()
	sandbox, err := newSandbox(policy, machine)
	if err != nil {
		s.t.Fatal(err)
	}
	return sandbox
}

// start runs a script, in which $INPUT and $SECRET are the site's files. Wait returns its output.
func (s site) start(sandbox *Sandbox, script string) (task *Task, wait func() (string, error)) {
	s.t.Helper()
	log, err := os.CreateTemp(s.t.TempDir(), "")
	if err != nil {
		s.t.Fatal(err)
	}
	defer log.Close()
	env := []string{"PATH=/usr/bin:/bin", "INPUT=" + s.input, "SECRET=" + s.secret}
	files := []uintptr{os.Stdin.Fd(), log.Fd(), log.Fd()}
	task, err = sandbox.Start(Command{
		Program: "/bin/bash",
		Args:    []string{"bash", "-ec", script},
		Attr:    syscall.ProcAttr{Dir: s.work, Env: env, Files: files, Sys: &syscall.SysProcAttr{Setpgid: true}},
		Inputs:  []string{s.input},
		Folders: []string{s.work},
	})
	if err != nil {
		s.t.Fatal(err)
	}
	return task, func() (string, error) {
		process, _ := os.FindProcess(task.Pid) // It cannot fail on Linux.
		state, err := process.Wait()
		if err == nil && !state.Success() {
			err = task.ExplainFailure(errors.New(state.String()))
		}
		if err := task.Close(); err != nil {
			s.t.Error(err)
		}
		output, _ := os.ReadFile(log.Name())
		return string(output), err
	}
}

func (s site) run(sandbox *Sandbox, script string) (string, error) {
	s.t.Helper()
	_, wait := s.start(sandbox, script)
	return wait()
}

// unconfined is a sandbox that stops nothing. It shows that a script fails only because it is confined.
func (s site) unconfined() *Sandbox { return s.sandbox(Policy{Wrapper: Wrapper{"env"}}, Support{}) }

// machines are this one, and this one as if it had the oldest Landlock that will do.
func machines() []Support { return []Support{Probe(), {Landlock: landlockScopes, Seccomp: true}} }

// checkRefused checks that a script works when it is unconfined, and only then.
func (s site) checkRefused(policy Policy, script string) {
	s.t.Helper()
	for _, machine := range machines() {
		if output, err := s.run(s.sandbox(policy, machine), script); err == nil {
			s.t.Errorf("under Landlock %d, %q worked: %s", machine.Landlock, script, output)
		}
	}
	if output, err := s.run(s.unconfined(), script); err != nil {
		s.t.Errorf("%q fails even unconfined: %v: %s", script, err, output)
	}
}

func TestATaskCannotUseOthersFiles(t *testing.T) {
	for _, script := range []string{
		`cat $SECRET`,
		`ls ${SECRET%/*}`,
		`echo more >> $SECRET`,
		`perl -e 'truncate $ENV{SECRET}, 0 or die'`,
		`rm $SECRET`,
		`mv $SECRET mine`,
		`ln $SECRET mine`,
		`ln -sf $SECRET link; cat link`,
		`chmod 0 $SECRET`,
		`ln -sf $SECRET link; chmod 0 link`,
		`chmod 777 ..`,
		`touch -c -d 2001-01-01 $SECRET`,
		`chmod u+w $INPUT`,
		`perl -e 'open F, $ENV{INPUT}; chmod 0, *F or die'`,
		`exec 7<$INPUT; chmod 0 /proc/self/fd/7`,
		`ln $INPUT mine`,
		`echo beside > $INPUT.index`,
		`ls /etc`,
		`ls /tmp`,
	} {
		newSite(t).checkRefused(Policy{}, script)
	}
}

func TestATaskCannotReachOtherProcesses(t *testing.T) {
	s := newSite(t)
	// This stands for the daemon or another account's task. It has no capabilities that would protect it.
	victim, wait := s.start(s.sandbox(Policy{BestEffort: true}, Support{}), "exec sleep 600")
	defer func() {
		_ = syscall.Kill(victim.Pid, syscall.SIGKILL)
		_, _ = wait()
	}()
	for _, script := range []string{
		`kill -CONT PID`,
		`cat /proc/PID/environ`,
		`cat /proc/PID/root$SECRET`,
		`prlimit --pid PID --nofile=100:100`,
		`renice -n 19 -p PID; [ $(cut -d' ' -f19 /proc/PID/stat) = 19 ]`,
		`chrt --idle -p 0 PID; chrt -p PID | grep SCHED_IDLE`,
	} {
		s.checkRefused(Policy{}, strings.ReplaceAll(script, "PID", strconv.Itoa(victim.Pid)))
	}

	segment, err := unix.SysvShmGet(unix.IPC_PRIVATE, 4096, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = unix.SysvShmCtl(segment, unix.IPC_RMID, nil) }()
	s.checkRefused(Policy{}, fmt.Sprintf(`perl -e 'shmread %d, $x, 0, 1 or die'`, segment))
}

func TestNoThreadOfTheDaemonSharesATasksDomain(t *testing.T) {
	s := newSite(t)
	sandbox := s.sandbox(Policy{}, Probe())
	var tasks sync.WaitGroup
	for range 4 {
		tasks.Go(func() {
			for range 10 {
				output, err := s.run(sandbox, `for t in /proc/$PPID/task/*; do if kill -0 ${t##*/}; then exit 1; fi; done`)
				if err != nil || !strings.Contains(output, "not permitted") {
					t.Errorf("%v: %s", err, output)
				}
			}
		})
	}
	tasks.Wait()
	if _, err := os.ReadFile(s.secret); err != nil {
		t.Errorf("the daemon has confined itself: %v", err)
	}
}

func TestATaskHasNoNetworkUnlessItIsAllowed(t *testing.T) {
	s := newSite(t)
	tcp, tcpErr := net.Listen("tcp", "127.0.0.1:0")
	udp, udpErr := net.ListenPacket("udp", "127.0.0.1:0")
	path := filepath.Join(testbed.PublicDir(t), "s")
	byPath, pathErr := net.Listen("unix", path)
	datagrams, datagramsErr := net.ListenPacket("unixgram", path+"d")
	abstract, abstractErr := net.Listen("unix", "@"+path)
	if err := errors.Join(tcpErr, udpErr, pathErr, datagramsErr, abstractErr); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = errors.Join(tcp.Close(), udp.Close(), byPath.Close(), datagrams.Close(), abstract.Close()) }()

	for _, script := range []string{
		fmt.Sprint("echo > /dev/tcp/127.0.0.1/", tcp.Addr().(*net.TCPAddr).Port),
		fmt.Sprint("echo > /dev/udp/127.0.0.1/", udp.LocalAddr().(*net.UDPAddr).Port),
	} {
		s.checkRefused(Policy{}, script)
		if output, err := s.run(s.sandbox(Policy{Network: true}, Probe()), script); err != nil {
			t.Errorf("%q with the network: %v: %s", script, err, output)
		}
	}
	// Sockets such as systemd's and a batch system's trust whoever has the daemon's user id.
	for _, code := range []string{
		`socket S, AF_UNIX, SOCK_STREAM, 0; connect S, pack_sockaddr_un("PATH") or die`,
		`socket S, AF_UNIX, SOCK_STREAM, 0; connect S, "\1\0\0PATH" or die`,
		`socketpair S, T, AF_UNIX, SOCK_DGRAM, 0; send S, "x", 0, pack_sockaddr_un("PATHd") or die`,
	} {
		s.checkRefused(Policy{Network: true}, "perl -MSocket -e '"+strings.ReplaceAll(code, "PATH", path)+"'")
	}
}

func TestOrdinaryProgramsWorkWhenConfined(t *testing.T) {
	const script = `
		mkdir -p a/b; cp -p $INPUT a/b/copy; ln -s b/copy a/link; chmod 640 a/b/copy
		touch -d @1000000000 a/b/copy; touch -h -d @1500000000 a/link
		gzip a/b/copy; gunzip a/b/copy.gz
		tar -C a -cf a.tar .; mkdir c; tar -C c -xpf a.tar; mv c/b/copy moved
		stat -c '%a %Y' moved; stat -c %Y c/link
		printf '#!/bin/sh\ncat moved\n' > run; chmod 4755 run; ./run; stat -c ' %a' run
		sleep 60 & kill $!; echo x > /dev/null; id -un > /dev/null; nice timeout 60 sort <(echo sorted)
		grep CapEff /proc/self/status`
	for _, machine := range machines() {
		s := newSite(t)
		output, err := s.run(s.sandbox(Policy{}, machine), script)
		if want := "640 1000000000\n1500000000\ninput 755\nsorted\nCapEff:\t0000000000000000\n"; err != nil || output != want {
			t.Errorf("under Landlock %d, got %q, %v; want %q", machine.Landlock, output, err, want)
		}
	}
}

func TestAListedFolderKeepsItsSecrets(t *testing.T) {
	s := newSite(t)
	staged := filepath.Dir(s.secret)
	testbed.WriteFile(t, staged+"/reference/genome", []byte("ACGT"), 0o600)
	policy := Policy{Readable: []string{staged}, Writable: []string{staged + "/reference"}, Private: []string{s.secret}}
	sandbox := s.sandbox(policy, Probe())
	if output, err := s.run(sandbox, "cd ../staged/reference; cp genome copy; chmod 400 copy; cat copy"); output != "ACGT" {
		t.Errorf("got %q, %v", output, err)
	}
	s.checkRefused(policy, "cat $SECRET")

	if err := errors.Join(os.RemoveAll(staged+"/reference"), os.Symlink(".", staged+"/reference")); err != nil {
		t.Fatal(err)
	}
	if output, err := s.run(sandbox, "cat $SECRET"); err == nil {
		t.Errorf("a link in a listed folder's place gave away %q", output)
	}
}

func (s site) sandboxInCgroups(limits Limits, controller string) *Sandbox {
	s.t.Helper()
	hierarchy := controller
	if cgroup("/sys/fs/cgroup").isVersion2() {
		hierarchy = "" // There is only one, which has every controller that its parent passes down.
	}
	group := cgroup(testbed.Cgroup(s.t, hierarchy))
	if hierarchy != controller && !group.controls(controller) {
		s.t.Skipf("this process's cgroup does not pass down the controller %q", controller)
	}
	prepared, err := PrepareCgroups([]string{string(group)})
	if err != nil {
		s.t.Fatal(err)
	}
	if controller == "memory" && !prepared.LimitMemory || controller == "pids" && !prepared.LimitProcesses {
		s.t.Errorf("for %s, got %+v", controller, prepared)
	}
	limits.Cgroups = prepared.Folders
	return s.sandbox(Policy{Account: "ann", Limits: limits}, Probe())
}

func TestCgroupsLimitMemoryAndProcesses(t *testing.T) {
	limits := Limits{Memory: 50 << 20, Processes: 8}
	for _, tc := range []struct{ controller, within, beyond, key string }{
		{"memory", `perl -e '$x = "x" x 5e6'`, `perl -e '$x = "x" x 1e8'`, "max_memory"},
		{"pids", `true | true`, `exec perl -e 'for (1..20) { $p = fork // die; $p or sleep 600, exit }'`, "max_processes"},
	} {
		t.Run(tc.controller, func(t *testing.T) {
			s := newSite(t)
			sandbox := s.sandboxInCgroups(limits, tc.controller)
			if output, err := s.run(sandbox, tc.beyond); err == nil || !strings.Contains(err.Error(), tc.key) {
				t.Errorf("beyond the limit: %v: %s", err, output)
			}
			if output, err := s.run(sandbox, tc.within); err != nil {
				t.Errorf("within the limit: %v: %s", err, output)
			}
			if _, err := s.run(sandbox, "exit 3"); err == nil || strings.Contains(err.Error(), tc.key) {
				t.Errorf("a later failure is put down to the limit: %v", err)
			}
		})
	}
}

// awaitGone waits until the process whose pid a script has printed is dead.
func awaitGone(t *testing.T, printed string) {
	t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(printed))
	if err != nil {
		t.Fatal(err)
	}
	testbed.Await(t, "the process has gone", func() bool {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
}

func TestNothingOutlivesATaskInACgroup(t *testing.T) {
	for name, controller := range map[string]string{"version 1": "pids", "version 2": ""} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			sandbox := s.sandboxInCgroups(Limits{Memory: 1 << 30, Processes: 100}, controller)
			parent := sandbox.policy.Limits.Cgroups[0]
			output, err := s.run(sandbox,
				fmt.Sprintf(`if { echo 0 > %s/cgroup.procs; } 2>/dev/null; then exit 1; fi; setsid env -i sleep 600 & echo $!`, parent))
			if err != nil {
				t.Fatal(err, output)
			}
			awaitGone(t, output)

			// The next daemon ends what a killed one has left.
			_, wait := s.start(sandbox, "touch started; exec sleep 600")
			testbed.Await(t, "the task has started", func() bool { return unix.Access(s.work+"/started", 0) == nil })
			if _, err := PrepareCgroups([]string{parent}); err != nil {
				t.Error(err)
			}
			if _, err := wait(); err == nil {
				t.Error("the task was not killed")
			}
		})
	}
}

func TestATaskIsStoppedThroughItsWrapper(t *testing.T) {
	s := newSite(t)
	// As with sudo or systemd-run, the task is then where no signal to the wrapper's group reaches it.
	sandbox := s.sandbox(Policy{Wrapper: Wrapper{"setsid", "--fork", "--wait"}}, Support{})
	task, wait := s.start(sandbox, `trap 'touch asked' TERM; cat; echo $$ > pid; while :; do sleep 0.02 || :; done 2>/dev/null`)
	testbed.Await(t, "the task has started", func() bool { return unix.Access(s.work+"/pid", 0) == nil })
	task.Terminate()
	testbed.Await(t, "the task has had SIGTERM", func() bool { return unix.Access(s.work+"/asked", 0) == nil })
	task.Kill()
	if _, err := wait(); err == nil {
		t.Error("the task was not killed")
	}
	pid, _ := os.ReadFile(s.work + "/pid")
	awaitGone(t, string(pid))
}
