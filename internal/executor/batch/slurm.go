package batch

import (
	"context"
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

// Slurm knows a job by its name, which is its tag and its token.
type slurm struct{ tools }

func (slurm) String() string { return "Slurm" }

func (s slurm) submit(ctx context.Context, r request) error { return s.sbatch(ctx, r) }

var (
	slurmReserved = regexp.MustCompile(`^(-[JoeDaW]|--(job-name|output|error|chdir|array|wait|wrap|clusters)(=|$))`)
	slurmNever    = regexp.MustCompile(`(?i)invalid|unrecognized|ambiguous|requires an argument|can not be satisfied|configuration is not available`)
)

func (s slurm) vet(ctx context.Context, r request) error {
	for _, arg := range r.SubmitArgs {
		if !strings.HasPrefix(arg, "-") {
			return model.Invalidf("--submit-arg %q is not an option of sbatch: write each as one word, as in --submit-arg=--account=physics", arg)
		}
		if slurmReserved.MatchString(arg) {
			return model.Invalidf("--submit-arg %s would hide the job or its output from Sluice: leave it out", arg)
		}
	}
	if err := s.sbatch(ctx, r, "--test-only"); err != nil && slurmNever.MatchString(err.Error()) {
		return model.Invalidf("%w; check --queue, --cpus, --mem, --time and --submit-arg", err)
	}
	return nil
}

func (s slurm) sbatch(ctx context.Context, r request, args ...string) error {
	log := strings.ReplaceAll(filepath.Join(r.folder, batchLogFile), "%", "%%") // Slurm reads the whole path as a pattern
	args = append(args, "--job-name="+r.tag+"-"+r.token, "--output="+log, "--open-mode=append")
	for _, option := range []struct {
		given bool
		text  string
	}{
		{r.CPUs > 0, fmt.Sprintf("--cpus-per-task=%d", r.CPUs)},
		{r.Memory > 0, fmt.Sprintf("--mem=%dM", mebibytes(r.Memory))},
		{r.WallTime > 0, fmt.Sprintf("--time=%d", wholeUnits(r.WallTime, time.Minute))},
		{r.Queue != "", "--partition=" + r.Queue},
		{r.host != "", "--nodelist=" + r.host},
	} {
		if option.given {
			args = append(args, option.text)
		}
	}
	// Slurm starts a job in the folder from which it was submitted.
	script := fmt.Sprintf("#!/bin/sh\nexec ../%s %s\n", r.program, Subcommand)
	_, err := s.run(ctx, r.folder, script, "sbatch", append(args, r.SubmitArgs...)...)
	return err
}

func (s slurm) list(ctx context.Context, tag string) (map[string]entry, error) {
	listed, err := s.run(ctx, "", "", "squeue", "--noheader", "--all", "--states=all", "--user="+strconv.Itoa(os.Getuid()), "--format=%i|%T|%j|%r")
	if err != nil {
		return nil, err
	}
	jobs := map[string]entry{}
	for line := range strings.Lines(listed) {
		if fields := strings.SplitN(strings.TrimSpace(line), "|", 4); len(fields) == 4 {
			if token, ours := strings.CutPrefix(fields[2], tag+"-"); ours && !jobs[token].phase.inQueue() {
				jobs[token] = slurmEntry(fields[0], fields[1], fields[3])
			}
		}
	}
	return jobs, nil
}

var (
	slurmStuck = regexp.MustCompile(`(?i)held|PartitionConfig|Partition(Time|Node)Limit|BadConstraints|NeverSatisfied|Invalid|Max\w+PerJob`)
	// Jobs in these states were ended by Slurm itself, or could not start.
	slurmFailures = map[string]string{
		"TIMEOUT":       "it passed its time limit; raise --time",
		"DEADLINE":      "it could not finish by its deadline",
		"OUT_OF_MEMORY": "it ran out of memory; raise --mem",
		"FAILED":        "it failed without a result; check that the nodes can see and write to --dir",
	}
	slurmLosses = []string{"COMPLETED", "CANCELLED", "NODE_FAIL", "BOOT_FAIL", "PREEMPTED", "REVOKED"}
)

func slurmEntry(id, state, reason string) entry {
	switch {
	case slurmFailures[state] != "" || slices.Contains(slurmLosses, state):
		return entry{id, ended, slurmFailures[state]}
	case state == "RUNNING":
		return entry{id, running, ""}
	case state == "COMPLETING":
		return entry{id, leaving, ""}
	case state != "PENDING":
		reason = strings.ToLower(state)
	case reason == "None":
		reason = ""
	}
	if slurmStuck.MatchString(reason) || state == "REQUEUE_HOLD" || state == "SPECIAL_EXIT" {
		return entry{id, held, reason}
	}
	return entry{id, queued, reason}
}

func (s slurm) remove(ctx context.Context, ids []string) error {
	_, err := s.run(ctx, "", "", "scancel", ids...)
	return err
}

func (s slurm) machines(ctx context.Context) ([]machine, error) {
	listed, err := s.run(ctx, "", "", "sinfo", "--noheader", "--Node", "--format=%N %c %m")
	return parseMachines(listed), err
}
