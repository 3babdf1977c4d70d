package batch

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/sluice/sluice/model"
)

// HTCondor knows a job by two attributes, its tag and its token.
type htcondor struct{ tools }

func (htcondor) String() string { return "HTCondor" }

func (h htcondor) submit(ctx context.Context, r request) error {
	_, err := h.run(ctx, r.folder, describe(r), "condor_submit", "-terse", "-")
	return err
}

var (
	submitCommand  = regexp.MustCompile(`^\s*([+\w.]+)\s*=[^\n]*$`)
	condorReserved = regexp.MustCompile(`(?i)^(executable|arguments|initialdir|output|error|should_transfer_files|transfer_(in|out)put_files)$`)
	condorNever    = regexp.MustCompile(`(?i)parse error|failed to parse|invalid|unknown|not allowed for security`)
	plainName      = regexp.MustCompile(`^[\w.@-]*$`)
)

func (h htcondor) vet(ctx context.Context, r request) error {
	if !plainName.MatchString(r.Queue) {
		return model.Invalidf("--queue %q is not the name of an accounting group", r.Queue)
	}
	for _, arg := range r.SubmitArgs {
		parts := submitCommand.FindStringSubmatch(arg)
		if parts == nil {
			return model.Invalidf("--submit-arg %q is not a line of a submit file: write it like request_gpus=1", arg)
		}
		if condorReserved.MatchString(parts[1]) {
			return model.Invalidf("Sluice sets %s itself: leave out that --submit-arg; for HTCondor's file transfer, add --transfer", parts[1])
		}
	}
	if _, err := h.run(ctx, r.folder, describe(r), "condor_submit", "-dry-run", os.DevNull, "-"); err != nil && condorNever.MatchString(err.Error()) {
		return model.Invalidf("%w; check --queue and --submit-arg", err)
	}
	return nil
}

// describe writes a submit file. HTCondor expands macros even inside quotes, so
// it holds no path: only names that Sluice has made, relative to the job's folder.
func describe(r request) string {
	var file strings.Builder
	line := func(given bool, format string, args ...any) {
		if given {
			fmt.Fprintf(&file, format+"\n", args...)
		}
	}
	line(true, "executable = ../%s\narguments = %s\noutput = %s\nerror = %[3]s", r.program, Subcommand, batchLogFile)
	line(true, "batch_name = %s\nMy.SluiceTag = %[1]q\nMy.SluiceToken = %q", r.tag, r.token)
	line(!r.Transfer, "should_transfer_files = NO\ntransfer_executable = false")
	line(r.Transfer, "should_transfer_files = YES\nwhen_to_transfer_output = ON_EXIT\ntransfer_input_files = %s\ntransfer_output_files = %s",
		strings.Join(r.carried, ","), strings.Join(carriedBack, ","))
	line(r.Transfer && r.scratch > 0, "request_disk = DiskUsage + %d", mebibytes(r.scratch)<<10)
	line(r.CPUs > 0, "request_cpus = %d", r.CPUs)
	line(r.Memory > 0, "request_memory = %d", mebibytes(r.Memory))
	line(r.WallTime > 0, "allowed_execute_duration = %d", wholeUnits(r.WallTime, time.Second))
	line(r.Queue != "", "accounting_group = %s", r.Queue)
	for _, arg := range r.SubmitArgs {
		line(true, "%s", arg)
	}
	line(r.host != "", "requirements = ($(requirements:true)) && Machine == %q", r.host)
	line(true, "queue")
	return file.String()
}

func (h htcondor) list(ctx context.Context, tag string) (map[string]entry, error) {
	listed, err := h.run(ctx, "", "", "condor_q", "-constraint", fmt.Sprintf("SluiceTag == %q", tag),
		"-autoformat:t", "SluiceToken", "ClusterId", "JobStatus", "HoldReasonCode", "HoldReason")
	if err != nil {
		return nil, err
	}
	jobs := map[string]entry{}
	for line := range strings.Lines(listed) {
		if fields := strings.SplitN(strings.TrimSpace(line), "\t", 5); len(fields) == 5 {
			jobs[fields[0]] = condorEntry(fields[1], fields[2], fields[3], fields[4])
		}
	}
	return jobs, nil
}

// These holds, by their codes, would only come again after a release.
var condorLimits = map[string]string{"34": "; raise --mem", "46": "; raise --time", "47": "; raise --time"}

func condorEntry(id, status, holdCode, holdReason string) entry {
	switch status {
	case "2", "6":
		return entry{id, running, ""}
	case "3":
		return entry{id, leaving, ""}
	case "4":
		return entry{id, ended, ""}
	case "5":
		if advice, limit := condorLimits[holdCode]; limit {
			return entry{id, expired, holdReason + advice}
		}
		return entry{id, held, holdReason}
	case "7":
		return entry{id, queued, "suspended"}
	}
	return entry{id, queued, ""}
}

func (h htcondor) remove(ctx context.Context, ids []string) error {
	_, err := h.run(ctx, "", "", "condor_rm", ids...)
	return err
}

func (h htcondor) machines(ctx context.Context) ([]machine, error) {
	listed, err := h.run(ctx, "", "", "condor_status", "-constraint", `SlotType =!= "Dynamic"`,
		"-autoformat", "Machine", "int(TotalSlotCpus)", "TotalSlotMemory")
	return parseMachines(listed), err
}
