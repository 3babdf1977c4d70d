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
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={dir}/munge.sock
StateSaveLocation={dir}/state
SlurmdSpoolDir={dir}/spool-%n
SlurmctldPidFile={dir}/slurmctld.pid
SlurmdPidFile={dir}/slurmd-%n.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
{nodes}PartitionName=main Nodes=ALL Default=YES State=UP
`

// onOwnDisk runs a program where its first argument is a new disk, of the size in its second, that no other process sees.
const onOwnDisk = `mount -t tmpfs -o size=$2,mode=1777 local "$1" && shift 2 && exec "$@"`

// Slurm starts a Slurm whose nodes are called n1, n2 and so on, and whose one partition is called main.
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
	if len(o.Disks) > 0 && exec.Command("unshare", "--mount", "true").Run() != nil {
		Unavailable(t, "the right to give nodes disks of their own")
	}
	daemon := func(name string, args ...string) *exec.Cmd {
		cmd := c.Command(args...)
		start(t, cmd, filepath.Join(dir, name+".log"))
		return cmd
	}
	nodes := max(1, len(o.Disks))

	key := WriteFile(t, filepath.Join(dir, "munge.key"), []byte(rand.Text()+rand.Text()), 0o600)
	daemon("munged", munged, "--foreground", "--force", "--key-file="+key, "--socket="+dir+"/munge.sock", "--pid-file="+dir+"/munge.pid", "--seed-file="+dir+"/munge.seed")
	Await(t, "munged answers", func() bool { return exec.Command("munge", "--no-input", "--socket="+dir+"/munge.sock").Run() == nil })
	Serve(t, func(port int) *exec.Cmd {
		var lines strings.Builder
		for i := range nodes {
			fmt.Fprintf(&lines, "NodeName=n%d NodeHostname=%s NodeAddr=127.0.0.1 Port=%d CPUs=%d RealMemory=2000\n",
				i+1, host, FreePort(t), cmp.Or(o.CPUs, 4))
		}
		text := strings.NewReplacer("{host}", host, "{user}", me.Username, "{dir}", dir, "{port}", fmt.Sprint(port),
			"{nodes}", lines.String()).Replace(slurmConfig)
		if !o.Untuned {
			text += "SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1\n"
		}
		WriteFile(t, config, []byte(text), 0o644)
		return c.Command(slurmctld, "-D", "-c")
	})
	if len(o.Disks) == 0 {
		daemon("n1", slurmd, "-D", "-N", "n1")
	}
	c.LocalDir = filepath.Join(dir, "local")
	must(t, os.Mkdir(c.LocalDir, 0o755))
	for i, size := range o.Disks {
		name := fmt.Sprint("n", i+1)
		node := daemon(name, "unshare", "--mount", "sh", "-c", onOwnDisk, "sh", c.LocalDir, fmt.Sprint(int64(size)), slurmd, "-D", "-N", name)
		c.Disks = append(c.Disks, fmt.Sprint("/proc/", node.Process.Pid, "/root", c.LocalDir))
	}
	Await(t, "Slurm's nodes are idle", func() bool {
		state, _ := c.output("sinfo", "--noheader", "--format=%D %t")
		return state == fmt.Sprint(nodes, " idle\n")
	})
	t.Cleanup(func() {
		c.Run(t, "scancel", "--user="+me.Username)
		Await(t, "Slurm's jobs have ended", func() bool { return len(c.Jobs(t, "")) == 0 })
	})
	return c
}
