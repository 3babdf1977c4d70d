package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/model"
)

func newReportCommand() *cobra.Command {
	var site connection
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "report [JOB]",
		Short: "Print the record of a run: its version, command, inputs and outputs",
		Long: `Print what the methods of a paper need: the version of Sluice, the command and the digests
of its code, and each input's URL, size and digest with the outputs that were made from it.
Without a name it reports on the last run. It reads the site's directory, and needs no daemon.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := openDirectory(cmd.Context(), site.directory())
			if err != nil {
				return err
			}
			defer dir.Close()
			name, err := chooseJob(cmd.Context(), dir, args)
			if err != nil {
				return err
			}
			report, err := dir.Report(cmd.Context(), name)
			if err != nil {
				return err
			}
			write := writeReport
			if asJSON {
				write = writeReportJSON
			}
			out := bufio.NewWriter(cmd.OutOrStdout())
			return cmp.Or(write(out, report), out.Flush())
		},
	}
	cmd.Flags().StringVar(&site.dir, "dir", "", "the site's `DIR` (default $SLUICE_DIR, or .sluice)")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

// writeReportJSON writes the tasks one at a time, as there may be millions.
func writeReportJSON(out io.Writer, report *sluice.Report) error {
	head, err := json.Marshal(report)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, `%s,"tasks":[`, bytes.TrimSuffix(head, []byte("}")))
	separator := "\n"
	for task, err := range report.Tasks {
		if err != nil {
			return err
		}
		text, err := json.Marshal(task)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s%s", separator, text)
		separator = ",\n"
	}
	_, err = fmt.Fprintln(out, "\n]}")
	return err
}

func writeReport(out io.Writer, report *sluice.Report) error {
	line := func(label, format string, args ...any) {
		fmt.Fprintf(out, "%-10s%s\n", label, printable(fmt.Sprintf(format, args...)))
	}
	job := report.Job
	line("run", "%s", job.Name)
	line("state", "%s: %s of %s done, %s failed", report.State,
		humanize.Comma(report.Counts.Done), plural(report.Counts.Total, "task"), humanize.Comma(report.Counts.Failed))
	for _, version := range report.Versions {
		line("sluice", "%s", version)
	}
	if job.RunsCommand() {
		line("command", "%s", cmp.Or(job.Shell, shellWords(job.Command)))
		line("folder", "%s", job.WorkDir)
	}
	for _, code := range report.Code {
		line("code", "%s  %s", code.Location, code.Version)
	}
	for _, dataset := range report.Datasets {
		for _, source := range dataset.Sources {
			line("source", "%s", source)
		}
		for _, list := range dataset.Lists {
			line("list", "%s", list)
		}
	}
	for _, placeholder := range slices.Sorted(maps.Keys(report.With)) {
		for _, file := range report.With[placeholder] {
			line("with", "{%s}  %s", placeholder, describeReported(file))
		}
	}
	for task, err := range report.Tasks {
		if err != nil {
			return err
		}
		fmt.Fprintln(out)
		line("task", "%d, %s", task.Number, describeEnd(task))
		for _, file := range task.Inputs {
			line("  input", "%s", describeReported(file))
		}
		for _, file := range task.Outputs {
			line("  output", "%s", describeReported(file))
		}
	}
	return nil
}

func shellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = shellWord(word)
	}
	return strings.Join(quoted, " ")
}

func describeEnd(task sluice.ReportedTask) string {
	text := string(task.State)
	if task.Cause != "" {
		text += " (" + task.Cause + ")"
	}
	if e := task.Execution; e != nil {
		text += fmt.Sprintf(", started %s, ran for %.3f s", e.Started.UTC().Format(time.RFC3339), e.Seconds)
		if e.Host != "" {
			text += " on " + e.Host
		}
	}
	return text
}

func describeReported(file sluice.ReportedFile) string {
	fields := []string{cmp.Or(file.Path, file.URL.String())}
	if file.Size != model.UnknownSize {
		fields = append(fields, fmt.Sprintf("%d bytes", int64(file.Size)))
	}
	if file.Digest != "" {
		fields = append(fields, string(file.Digest))
	}
	return strings.Join(fields, "  ")
}
