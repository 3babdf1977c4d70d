package testbed

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const slurmConfig = `ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={port}
SlurmdPort={nodePort}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={dir}/munge.sock
StateSaveLocation={dir}/state
SlurmdSpoolDir={dir}/spool
SlurmctldPidFile={dir}/slurmctld.pid
SlurmdPidFile={dir}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=n1 NodeHostname={host} NodeAddr=127.0.0.1 CPUs={cpus} RealMemory=2000
PartitionName=main Nodes=n1 Default=YES State=UP
`

// Slurm starts a Slurm whose one node is called n1, and whose one partition is called main.
func Slurm(t testing.TB, o ClusterOptions) *Cluster {
	t.Helper()
	munged := Program(t, "munged")
	slurmctld := Program(t, "slurmctld")
	slurmd := Program(t, "slurmd")
	dir := PublicDir(t)
	host, err := os.Hostname()
	must(t, err)
	host, _, _ = strings.Cut(host, ".")
	// The daemons listen wherever that name leads.
	if addresses, _ := net.LookupHost(host); !slices.Contains(addresses, "127.0.0.1") {
		Unavailable(t, "Slurm on loopback, for which the name "+host+" must stand for 127.0.0.1,")
	}
	me, err := user.Current()
	must(t, err)
	config := filepath.Join(dir, "slurm.conf")
	c := &Cluster{
		Name: "slurm", Env: []string{"SLURM_CONF=" + config},
		jobs: []string{"squeue", "--noheader", "--format=%i %Z"},
		verbs: map[string][]string{
			// A requeued job would wait for two minutes, and may not start within the life of its old credential.
			"evict":  {`scontrol requeue $1`, `for _ in $(seq 1200); do [ "$(squeue -h -j $1 -o %T)" = PENDING ] && break; sleep 0.1; done; sleep 2; scontrol update job=$1 starttime=now`},
			"hold":   {`scontrol requeuehold $1 || scontrol hold $1`},
			"remove": {`scancel $1`},
		},
	}
	daemon := func(args ...string) {
		start(t, c.Command(args...), filepath.Join(dir, filepath.Base(args[0])+".log"))
	}

	key := WriteFile(t, filepath.Join(dir, "munge.key"), []byte(rand.Text()+rand.Text()), 0o600)
	daemon(munged, "--foreground", "--force", "--key-file="+key, "--socket="+dir+"/munge.sock", "--pid-file="+dir+"/munge.pid", "--seed-file="+dir+"/munge.seed")
	Await(t, "munged answers", func() bool { return exec.Command("munge", "--no-input", "--socket="+dir+"/munge.sock").Run() == nil })
	Serve(t, func(port int) *exec.Cmd {
		text := strings.NewReplacer("{host}", host, "{user}", me.Username, "{dir}", dir, "{port}", fmt.Sprint(port),
			"{nodePort}", fmt.Sprint(FreePort(t)), "{cpus}", fmt.Sprint(cmp.Or(o.CPUs, 4))).Replace(slurmConfig)
		if !o.Untuned {
			text += "SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1\n"
		}
		WriteFile(t, config, []byte(text), 0o644)
		return c.Command(slurmctld, "-D", "-c")
	})
	daemon(slurmd, "-D", "-N", "n1")
	Await(t, "Slurm's node is idle", func() bool {
		state, _ := c.output("sinfo", "--noheader", "--format=%t")
		return state == "idle\n"
	})
	t.Cleanup(func() {
		c.Run(t, "scancel", "--user="+me.Username)
		Await(t, "Slurm's jobs have ended", func() bool { return len(c.Jobs(t, "")) == 0 })
	})
	return c
}
