package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/model"
)

// showPlan prints what the run would do, and fails if the run would be sure to.
func (r *runner) showPlan(ctx context.Context) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	r.options.Stdin = os.Stdin
	r.options.OwnFiles = []string{r.failedList}
	plan, err := sluice.DryRun(ctx, r.options, r.libraryRequest())
	switch {
	case ctx.Err() != nil:
		return errInterrupted
	case err != nil:
		return err
	}
	var text strings.Builder
	printPlan(&text, plan)
	fmt.Print(printable(text.String()))
	if plan.WouldFail > 0 {
		return fmt.Errorf("%s would fail", plural(plan.WouldFail, "task"))
	}
	return nil
}

func printPlan(w io.Writer, p *sluice.Plan) {
	section := func(label string, lines ...string) {
		for _, line := range lines {
			fmt.Fprintf(w, "%-10s%s\n", label, line)
			label = ""
		}
	}
	// Only Sluice's own messages name keys. In a command or a name, backticks are the user's.
	messages := func(label string, lines ...string) {
		for _, line := range lines {
			section(label, keysAsFlags(line))
			label = ""
		}
	}
	repeats := -p.Files
	for _, o := range p.Sources {
		repeats += o.Files
		found := plural(o.Files, "file") + counted(o.Filtered, "left out") + counted(o.Rejected, "rejected") +
			counted(o.Skipped, "skipped as links or special files")
		if o.Format == "" {
			section("source", o.Name+": "+found)
		} else {
			section("list", o.Name+": "+o.Format+", "+found)
		}
	}
	if p.Columns != nil {
		section("columns", strings.Trim(fmt.Sprintf("%q", p.Columns), "[]"))
	}
	section("files", humanize.Comma(p.Files)+counted(repeats, "listed more than once"))
	section("tasks", humanize.Comma(p.Tasks.Left())+" to run"+counted(p.Tasks.Done, "done already")+counted(p.Tasks.Failed, "rejected"))
	messages("note", p.Notices...)
	section("size", describeAmount(p.ToFetch))
	if p.OnTape.Files > 0 {
		section("on tape", plural(p.OnTape.Files, "file")+" to recall: "+describeAmount(p.OnTape))
	}
	if p.NeedRestore.Files > 0 {
		messages("archived", "restoring "+plural(p.NeedRestore.Files, "file")+" ("+describeAmount(p.NeedRestore)+") costs money: "+model.RestoreAdvice)
	}
	if p.With.Files > 0 {
		section("with", plural(p.With.Files, "file")+" for every task: "+describeAmount(p.With))
	}
	section("budget", describeBudget(p))
	rejected := p.Rejected
	if more := p.Tasks.Failed - int64(len(rejected)); more > 0 {
		rejected = append(rejected, "and "+humanize.Comma(more)+" more")
	}
	messages("rejected", rejected...)
	messages("no access", p.Unreachable...)
	section("first", p.Commands...)
}

func describeBudget(p *sluice.Plan) string {
	budget := p.Budget.String()
	if p.Budget == 0 {
		budget = "half of each node's free space"
	}
	if p.Largest == nil {
		return budget
	}
	return fmt.Sprintf("%s, of which the largest task needs %v (task %d, %q)%s",
		budget, p.LargestNeeds, p.Largest.Number, p.Largest.Files[0].Name(), counted(p.TooLarge, "can never fit"))
}

func describeAmount(a sluice.Amount) string {
	switch a.Unknown {
	case 0:
		return a.Bytes.String()
	case a.Files:
		return "not known until the files are fetched"
	default:
		return fmt.Sprintf("%v, and %s of unknown size", a.Bytes, plural(a.Unknown, "file"))
	}
}

// counted is a clause to add to a list of counts, or nothing for a count of zero.
func counted(n int64, what string) string {
	if n <= 0 {
		return ""
	}
	return ", " + humanize.Comma(n) + " " + what
}
