package batch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/model"
)

// htcondor drives HTCondor. Each job carries its tag and its token as attributes.
type htcondor struct{ tools }

func (htcondor) String() string { return "HTCondor" }

func (h htcondor) submit(ctx context.Context, r request) error {
	_, err := h.forRequest(r).run(ctx, r.folder, submitFile(r), "condor_submit", "-terse", "-")
	return err
}

var (
	submitCommand  = regexp.MustCompile(`^\s*([+\w.]+)\s*=[^\n]*$`)
	condorReserved = regexp.MustCompile(
		`(?i)^(executable|arguments|initialdir|output|error|should_transfer_files|transfer_(in|out)put_files)$`)
	// condorTemporary matches the refusals that say nothing about the request itself.
	condorTemporary = regexp.MustCompile(`(?i)failed to connect|can't find address`)
	plainName       = regexp.MustCompile(`^[\w.@-]*$`)
)

func (h htcondor) validate(ctx context.Context, r request) error {
	if !plainName.MatchString(r.Queue) {
		return model.FieldErrorf("queue", "`queue` is %q, which is not the name of an accounting group", r.Queue)
	}
	for _, arg := range r.SubmitArgs {
		parts := submitCommand.FindStringSubmatch(arg)
		if parts == nil {
			return model.FieldErrorf("submit_args",
				"%q is not a line of a submit file: write it like `submit_args: request_gpus=1`", arg)
		}
		if condorReserved.MatchString(parts[1]) {
			return model.FieldErrorf("submit_args",
				"Sluice sets %s itself: leave it out of `submit_args`; for HTCondor's file transfer, add `transfer: true`",
				parts[1])
		}
	}
	_, err := h.forRequest(r).run(ctx, r.folder, submitFile(r), "condor_submit", "-dry-run", os.DevNull, "-")
	if err == nil || errors.Is(err, errNoAnswer) || condorTemporary.MatchString(err.Error()) {
		return nil
	}
	return model.Invalidf("%w; check `queue` and `submit_args`", err)
}

// submitFile describes a job to HTCondor, which expands macros even inside quotes. So the
// file holds no path, only names that Sluice has made, relative to the job's folder.
func submitFile(r request) string {
	var file strings.Builder
	set := func(key, value string) { fmt.Fprintf(&file, "%s = %s\n", key, value) }
	set("executable", "../"+r.program)
	set("arguments", Subcommand)
	set("output", batchLogFile)
	set("error", batchLogFile)
	set("batch_name", r.tag)
	set("My.SluiceTag", strconv.Quote(r.tag))
	set("My.SluiceToken", strconv.Quote(r.token))
	if r.Transfer {
		set("should_transfer_files", "YES")
		set("when_to_transfer_output", "ON_EXIT")
		set("transfer_input_files", strings.Join(r.inputFiles, ","))
		set("transfer_output_files", strings.Join(outputFiles, ","))
	} else {
		set("should_transfer_files", "NO")
		set("transfer_executable", "false")
	}
	if r.Transfer && r.scratch > 0 {
		set("request_disk", fmt.Sprintf("DiskUsage + %d", mebibytes(r.scratch)<<10))
	}
	if r.CPUs > 0 {
		set("request_cpus", strconv.Itoa(r.CPUs))
	}
	if r.Memory > 0 {
		set("request_memory", fmt.Sprint(mebibytes(r.Memory)))
	}
	if r.WallTime > 0 {
		set("allowed_execute_duration", fmt.Sprint(wholeUnits(r.WallTime, time.Second)))
	}
	if r.Queue != "" {
		set("accounting_group", r.Queue)
	}
	for _, arg := range r.SubmitArgs {
		fmt.Fprintln(&file, arg)
	}
	if r.host != "" {
		set("requirements", fmt.Sprintf("($(requirements:true)) && Machine == %q", r.host))
	}
	for _, machine := range r.avoid {
		set("requirements", fmt.Sprintf("($(requirements:true)) && Machine != %q", machine))
	}
	fmt.Fprintln(&file, "queue")
	return file.String()
}

func (h htcondor) list(ctx context.Context, tag string) (map[string]queueEntry, error) {
	listed, err := h.run(ctx, "", "", "condor_q", "-constraint", fmt.Sprintf("SluiceTag == %q", tag),
		"-autoformat:t", "SluiceToken", "ClusterId", "JobStatus", "HoldReasonCode", "HoldReason")
	if err != nil {
		return nil, err
	}
	return parseCondorListing(listed), nil
}

func parseCondorListing(listed string) map[string]queueEntry {
	jobs := map[string]queueEntry{}
	for line := range strings.Lines(listed) {
		// The line is split before it is trimmed, because its last field may be empty.
		if fields := strings.SplitN(line, "\t", 5); len(fields) == 5 {
			jobs[fields[0]] = parseCondorEntry(fields[1], fields[2], fields[3], strings.TrimSpace(fields[4]))
		}
	}
	return jobs
}

// These are the values of HTCondor's JobStatus attribute, other than idle.
const (
	condorRunning      = "2"
	condorRemoved      = "3"
	condorCompleted    = "4"
	condorHeld         = "5"
	condorTransferring = "6"
	condorSuspended    = "7"
)

// condorLimits gives advice by HoldReasonCode, for the holds that would come again after a release.
var condorLimits = map[string]string{"34": "; raise `mem`", "46": "; raise `time`", "47": "; raise `time`"}

func parseCondorEntry(id, status, holdCode, holdReason string) queueEntry {
	switch status {
	case condorRunning, condorTransferring:
		return queueEntry{id, running, ""}
	case condorRemoved:
		return queueEntry{id, leaving, ""}
	case condorCompleted:
		return queueEntry{id, ended, ""}
	case condorHeld:
		if advice, limit := condorLimits[holdCode]; limit {
			return queueEntry{id, expired, holdReason + advice}
		}
		return queueEntry{id, held, holdReason}
	case condorSuspended:
		return queueEntry{id, queued, "suspended"}
	}
	return queueEntry{id, queued, ""}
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
