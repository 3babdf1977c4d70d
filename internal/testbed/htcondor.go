package testbed

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// HTCondor takes no jobs from root, so root goes by another id in a namespace, and keeps its files.
const condorWrapper = `#!/bin/sh
[ "$(id -u)" = 0 ] && exec unshare --user --map-user=65534 --map-group=65534 "$0" "$@"
export CONDOR_CONFIG={dir}/config
program={root}/usr/bin/${0##*/}
[ -e "$program" ] || program={root}/usr/sbin/${0##*/}
exec {loader} --library-path "{libraries}:{root}/usr/lib" "$program" "$@"
`

// One setting for each word.
const (
	condorConfig = `RELEASE_DIR={dir} LOCAL_DIR={dir} ETC={dir} SBIN={dir}/bin LIBEXEC={dir}/bin RUN={dir}/run LOCK={dir}/lock
NUM_CPUS={cpus} MEMORY=8192 DAEMON_LIST=MASTER,COLLECTOR,NEGOTIATOR,SCHEDD,STARTD USE_SHARED_PORT=false
CONDOR_HOST=127.0.0.1 COLLECTOR_HOST=127.0.0.1:{port} NETWORK_INTERFACE=127.0.0.1 BIND_ALL_INTERFACES=false
ENABLE_IPV6=false NO_DNS=true DEFAULT_DOMAIN_NAME=test CREATE_LOCKS_ON_LOCAL_DISK=false
SEC_DEFAULT_AUTHENTICATION=REQUIRED SEC_DEFAULT_AUTHENTICATION_METHODS=FS ALLOW_READ=127.0.0.1
ALLOW_WRITE=$(USERNAME)@*/127.0.0.1 ALLOW_DAEMON=$(ALLOW_WRITE),condor@*/127.0.0.1
ALLOW_NEGOTIATOR=$(ALLOW_DAEMON) ALLOW_ADMINISTRATOR=$(ALLOW_DAEMON) MAIL=/bin/true SENDMAIL=/bin/true
ENABLE_KERNEL_TUNING=false ENABLE_URL_TRANSFERS=false RunBenchmarks=false DOCKER_PERFORM_TEST=false
CONDOR_DEVELOPERS=NONE CONDOR_DEVELOPERS_COLLECTOR=NONE DOCKER= SINGULARITY= JAVA= STARTD_DETECT_GPUS=
BASE_CGROUP= MOUNT_UNDER_SCRATCH= PREEN= `
	condorTuning = `NEGOTIATOR_INTERVAL=1 NEGOTIATOR_MIN_INTERVAL=1 NEGOTIATOR_CYCLE_DELAY=1 SCHEDD_MIN_INTERVAL=1
SCHEDD_INTERVAL=2 UPDATE_INTERVAL=2`
)

// HTCondor starts a pool with one partitionable slot, from the folder that `make servers` has unpacked.
func HTCondor(t testing.TB, o ClusterOptions) *Cluster {
	t.Helper()
	root := filepath.Join(ServersDir(), "htcondor")
	programs, _ := filepath.Glob(root + "/usr/*bin/condor_*")
	loaders, _ := filepath.Glob(root + "/usr/lib/*-linux-gnu/ld-linux-*")
	if len(programs) == 0 || len(loaders) == 0 {
		Unavailable(t, "HTCondor")
	}
	dir := PublicDir(t)
	fill := strings.NewReplacer("{dir}", dir, "{root}", root, "{loader}", loaders[0], "{libraries}", filepath.Dir(loaders[0]),
		"{cpus}", fmt.Sprint(cmp.Or(o.CPUs, 4))).Replace
	for _, name := range []string{"bin", "log", "spool", "execute", "lock", "run"} {
		must(t, os.Mkdir(filepath.Join(dir, name), 0o755))
	}
	wrapper := WriteFile(t, dir+"/bin/wrapper", []byte(fill(condorWrapper)), 0o755)
	for _, program := range programs {
		must(t, os.Symlink(wrapper, filepath.Join(dir, "bin", filepath.Base(program))))
	}
	c := &Cluster{
		Name: "htcondor", Env: []string{"PATH=" + dir + "/bin:" + os.Getenv("PATH")},
		// A completed job stays in the listing for a moment, which no client can shorten.
		jobs: []string{"condor_q", "-constraint", "JobStatus != 4", "-autoformat", "ClusterId", "Iwd"},
		verbs: map[string][]string{
			"evict": {`condor_vacate_job $1`}, "hold": {`condor_hold $1`}, "remove": {`condor_rm $1`},
		},
	}

	settings := condorConfig
	if !o.Untuned {
		settings += condorTuning
	}
	var master *exec.Cmd
	Serve(t, func(port int) *exec.Cmd {
		lines := strings.Fields(strings.ReplaceAll(fill(settings), "{port}", fmt.Sprint(port)))
		WriteFile(t, dir+"/config", []byte(strings.Join(lines, "\n")+"\n"), 0o644)
		master = c.Command("condor_master", "-f")
		return master
	})
	// The daemons have process groups of their own, so the master must be the one to end them.
	t.Cleanup(func() {
		must(t, master.Process.Signal(syscall.SIGQUIT))
		Await(t, "HTCondor has stopped", func() bool { return master.Process.Signal(syscall.Signal(0)) != nil })
	})
	Await(t, "HTCondor has a machine and a queue", func() bool {
		state, _ := c.output("condor_status", "-autoformat", "State")
		_, err := c.output("condor_q")
		return state != "" && err == nil
	})
	return c
}
