package batch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/model"
)

// slurm drives Slurm. Each job's name is its tag and its token.
type slurm struct {
	tools
	// cluster is where jobs are sent, if that is not the local cluster.
	cluster string
}

// newSlurm points every command at the cluster to which sbatch will submit.
// Otherwise squeue would not list the jobs, and scancel would hit others with the same ids.
func newSlurm(t tools, submitArgs []string) slurm {
	cluster := slurmCluster(submitArgs, t.env)
	if cluster != "" {
		t.env = append(t.env, "SLURM_CLUSTERS="+cluster)
	}
	return slurm{tools: t, cluster: cluster}
}

var slurmClusterOption = regexp.MustCompile(`^(?:-M|--clusters?=)(.+)$`)

// slurmCluster returns the cluster that sbatch would choose, or "" for the local one.
func slurmCluster(submitArgs, env []string) string {
	for _, arg := range slices.Backward(submitArgs) {
		if match := slurmClusterOption.FindStringSubmatch(arg); match != nil {
			return match[1]
		}
	}
	for _, prefix := range []string{"SBATCH_CLUSTERS=", "SLURM_CLUSTERS="} {
		for _, variable := range slices.Backward(env) {
			if cluster, found := strings.CutPrefix(variable, prefix); found && cluster != "" {
				return cluster
			}
		}
	}
	return ""
}

func (slurm) String() string { return "Slurm" }

func (s slurm) submit(ctx context.Context, r request) error { return s.sbatch(ctx, r) }

var (
	slurmReserved = regexp.MustCompile(`^(-[JoeDaW]|--(job-name|output|error|chdir|array|wait|wrap)(=|$))`)
	// slurmTemporary matches the refusals that end without a change to the request:
	// the controller is away, the user's queue is full, or nodes are down for maintenance.
	slurmTemporary = regexp.MustCompile(`(?i)unable to contact|timed out|zero bytes|connection|temporarily|` +
		`(Max|Grp)Submit|down, drained or reserved|nodes are busy|inactive or drain`)
)

func (s slurm) validate(ctx context.Context, r request) error {
	for _, arg := range r.SubmitArgs {
		if !strings.HasPrefix(arg, "-") {
			return model.FieldErrorf("submit_args",
				"%q is not an option of sbatch: write each as one word, as in `submit_args: --account=physics`", arg)
		}
		if slurmReserved.MatchString(arg) {
			return model.FieldErrorf("submit_args",
				"%q would hide the job or its output from Sluice: leave it out of `submit_args`", arg)
		}
	}
	if s.cluster == "all" || strings.Contains(s.cluster, ",") {
		return model.FieldErrorf("submit_args",
			"jobs would go to any of the clusters %q, whose job ids overlap: "+
				"name one, as in `submit_args: --clusters=main`",
			s.cluster)
	}
	err := s.sbatch(ctx, r, "--test-only")
	if err == nil || errors.Is(err, errNoAnswer) || slurmTemporary.MatchString(err.Error()) {
		return nil
	}
	return model.Invalidf("%w; check `queue`, `cpus`, `mem`, `time` and `submit_args`", err)
}

func (s slurm) sbatch(ctx context.Context, r request, args ...string) error {
	// Slurm reads the whole of the log's path as a pattern.
	log := strings.ReplaceAll(filepath.Join(r.folder, batchLogFile), "%", "%%")
	args = append(args, "--job-name="+r.tag+"-"+r.token, "--output="+log, "--open-mode=append")
	// Some sites set SBATCH_EXPORT=NONE for everyone, and only an option overrides it.
	args = append(args, "--export=ALL")
	if r.CPUs > 0 {
		args = append(args, fmt.Sprintf("--cpus-per-task=%d", r.CPUs))
	}
	if r.Memory > 0 {
		args = append(args, fmt.Sprintf("--mem=%dM", mebibytes(r.Memory)))
	}
	if r.WallTime > 0 {
		args = append(args, fmt.Sprintf("--time=%d", wholeUnits(r.WallTime, time.Minute)))
	}
	if r.Queue != "" {
		args = append(args, "--partition="+r.Queue)
	}
	if r.host != "" {
		args = append(args, "--nodelist="+r.host)
	}
	if len(r.avoid) > 0 {
		args = append(args, "--exclude="+strings.Join(r.avoid, ","))
	}
	// Slurm starts a job in the folder from which it was submitted.
	script := fmt.Sprintf("#!/bin/sh\nexec ../%s %s\n", r.program, Subcommand)
	_, err := s.forRequest(r).run(ctx, r.folder, script, "sbatch", append(args, r.SubmitArgs...)...)
	return err
}

func (s slurm) list(ctx context.Context, tag string) (map[string]queueEntry, error) {
	user := "--user=" + strconv.Itoa(os.Getuid())
	if s.submitter.isSet() {
		user = "--me"
	}
	args := []string{"--noheader", "--all", "--states=all", user, "--format=%i|%T|%j|%r"}
	if s.cluster == "" {
		// In a federation, another cluster may take the job.
		args = append(args, "--federation")
	}
	listed, err := s.run(ctx, "", "", "squeue", args...)
	if err != nil {
		return nil, err
	}
	return parseSlurmListing(listed, tag), nil
}

func parseSlurmListing(listed, tag string) map[string]queueEntry {
	jobs := map[string]queueEntry{}
	for line := range strings.Lines(listed) {
		fields := strings.SplitN(strings.TrimSpace(line), "|", 4)
		if len(fields) != 4 {
			continue
		}
		id, state := fields[0], fields[1]
		token, ours := strings.CutPrefix(fields[2], tag+"-")
		// REVOKED says only that another cluster has taken the job, not how it is doing there.
		if ours && state != "REVOKED" && !jobs[token].phase.inQueue() {
			jobs[token] = parseSlurmEntry(id, state, fields[3])
		}
	}
	return jobs
}

var (
	// slurmStuck matches the reasons for waiting that time does not cure. PartitionNodeLimit
	// is not among them, because Slurm also gives it while nodes are down for maintenance.
	slurmStuck = regexp.MustCompile(`(?i)held|PartitionConfig|PartitionTimeLimit|BadConstraints|NeverSatisfied|` +
		`Invalid|NotAllowed|Max\w+Per(Job|Node|Limit)|QOSMin`)
	// slurmFailures explains the states of jobs that Slurm itself ended, or that could not start.
	slurmFailures = map[string]string{
		"TIMEOUT":       "it passed its time limit; raise `time`",
		"DEADLINE":      "it could not finish by its deadline",
		"OUT_OF_MEMORY": "it ran out of memory; raise `mem`",
		"FAILED":        "it failed without a result; check that the nodes can see and write to `dir`",
	}
	// slurmEndings are the other states of jobs that have ended.
	slurmEndings = []string{"COMPLETED", "CANCELLED", "NODE_FAIL", "BOOT_FAIL", "PREEMPTED"}
)

func parseSlurmEntry(id, state, reason string) queueEntry {
	switch {
	case slurmFailures[state] != "" || slices.Contains(slurmEndings, state):
		return queueEntry{id, ended, slurmFailures[state]}
	case state == "RUNNING":
		return queueEntry{id, running, ""}
	case state == "COMPLETING":
		return queueEntry{id, leaving, ""}
	case state != "PENDING":
		reason = strings.ToLower(state)
	case reason == "None":
		reason = ""
	}
	if slurmStuck.MatchString(reason) || state == "REQUEUE_HOLD" || state == "SPECIAL_EXIT" {
		return queueEntry{id, held, reason}
	}
	return queueEntry{id, queued, reason}
}

func (s slurm) remove(ctx context.Context, ids []string) error {
	_, err := s.run(ctx, "", "", "scancel", ids...)
	return err
}

func (s slurm) machines(ctx context.Context) ([]machine, error) {
	listed, err := s.run(ctx, "", "", "sinfo", "--noheader", "--Node", "--format=%N %c %m")
	return parseMachines(listed), err
}
