package main

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// oneLine keeps a name or a cause on its line, and from steering the terminal.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}

// printTable prints nothing for no items. The header's names are separated by commas.
func printTable[T any](w io.Writer, header string, items []T, cells func(T) []string) {
	if len(items) == 0 {
		return
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.ReplaceAll(header, ",", "\t"))
	for _, item := range items {
		row := cells(item)
		for i := range row {
			row[i] = oneLine(row[i])
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // into memory
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
}

func decimal[N int | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

func doneOf(j model.JobStatus) string {
	text := fmt.Sprintf("%d/%d", j.Tasks.Done, j.Tasks.Total)
	if j.Planning {
		text += "+"
	}
	return text
}

func printJobLine(w io.Writer, j api.Job) {
	fmt.Fprintf(w, "job %s is %s: %s done", j.Name, j.State, doneOf(j.JobStatus))
	if j.Tasks.Failed > 0 {
		fmt.Fprintf(w, ", %d failed", j.Tasks.Failed)
	}
	fmt.Fprintln(w)
}

func printJob(w io.Writer, j api.Job) {
	printJobLine(w, j)
	field := func(name, value string) {
		if value != "" {
			fmt.Fprintf(w, "  %-10s%s\n", name, oneLine(value))
		}
	}
	field("why", keysAsFlags(j.Reason))
	if j.Spec != nil {
		field("command", describeWork(*j.Spec))
	}
	field("owner", j.Owner)
	field("datasets", strings.Join(j.Datasets, ", "))
	if !j.State.Ended() {
		field("now", fmt.Sprintf("%d running, %d staged, %d being fetched", j.Running, j.Ready, j.Fetching))
	}
	if j.Recall.Window > 0 {
		field("tape", j.Recall.String())
	}
	if left := j.TimeLeft; left != nil {
		round := func(d model.Duration) time.Duration { return d.Std().Round(time.Second) }
		field("time left", fmt.Sprintf("%v (%v to %v)", round(left.Expected), round(left.Low), round(left.High)))
	}
	field("started", clockTime(j.Started))
	field("finished", clockTime(j.Finished))
	if j.Tasks.Failed > 0 {
		field("failures", "sluice logs "+j.Name)
	}
}

func clockTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

func printDatasets(w io.Writer, datasets []model.DatasetStatus) {
	limit := func(now, pinned model.Bytes) string {
		if pinned > 0 {
			return pinned.String() + " pinned"
		}
		return now.String()
	}
	printTable(w, "DATASET,OWNER,FILES,STOCK,LOWER,UPPER,STREAMS,ERROR", datasets, func(d model.DatasetStatus) []string {
		files := decimal(d.Files)
		if d.Listing {
			files += "+"
		}
		return []string{d.Name, cmp.Or(d.Owner, "-"), files, d.Stock.String(),
			limit(d.Lower, d.Pinned.Lower), limit(d.Upper, d.Pinned.Upper), decimal(d.Streams), keysAsFlags(d.Error)}
	})
}

func printDataset(w io.Writer, d api.Dataset) {
	printDatasets(w, []model.DatasetStatus{d.DatasetStatus})
}

// printTask writes one line of a list that may be too long to align by its widest cell.
func printTask(w io.Writer, t model.TaskRecord) {
	if t.Attempt != nil {
		t.State = model.TaskRunning
	}
	urls := make([]string, len(t.Files))
	for i, f := range t.Files {
		urls[i] = f.URLs[0].String()
	}
	fmt.Fprintln(w, oneLine(strings.TrimSpace(fmt.Sprintf("task %-6d %-7s %s  %s", t.Number, t.State, strings.Join(urls, " "), keysAsFlags(t.Cause)))))
}

func printEvent(w io.Writer, e api.Event) {
	words := []string{clockTime(e.Time), string(e.Kind), e.Dataset + e.Job}
	if e.Task > 0 {
		words = append(words, decimal(e.Task))
	}
	fmt.Fprintln(w, oneLine(strings.TrimSpace(strings.Join(append(words, e.State, e.Reason), " "))))
}
