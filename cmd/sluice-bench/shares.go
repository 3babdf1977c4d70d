package main

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

// A shareCase is a site on which one thing is scarce.
type shareCase struct {
	scarce   string
	slots    int
	budget   string
	maxRate  string
	fileSize model.Bytes
	// seconds is how long each task sleeps.
	seconds string
	// got is how much of the scarce thing an account has had.
	got func(model.Usage) float64
}

func slotTime(u model.Usage) float64 { return u.BusySeconds }
func consumed(u model.Usage) float64 { return float64(u.Consumed) }

var shareCases = []shareCase{
	{scarce: "slots", slots: 32, budget: "2GB", maxRate: "1GB/s", fileSize: 1e3, seconds: "0.3", got: slotTime},
	// Here the budget holds fewer files than there are jobs, and a task holds its file for as long as it runs.
	{scarce: "space", slots: 256, budget: "12MB", maxRate: "1GB/s", fileSize: 100e3, seconds: "1.5", got: slotTime},
	{scarce: "bandwidth", slots: 32, budget: "2GB", maxRate: "10MB/s", fileSize: 100e3, seconds: "0", got: consumed},
}

// A shareBench has accounts with very different numbers of jobs. Every fifth account has a share of 2.
type shareBench struct {
	bench
	accounts, jobs int
	warmUp, span   time.Duration
}

func newSharesCommand() *cobra.Command {
	var b shareBench
	cmd := &cobra.Command{
		Use:   "shares",
		Short: "Compare what each account gets of a busy daemon with its share",
	}
	var cases []benchCase
	for _, c := range shareCases {
		cases = append(cases, benchCase{c.scarce, func(ctx context.Context, t testing.TB) {
			results := newTable("%d accounts with %d jobs, over %v", b.accounts, b.jobs, b.span)
			for range b.runs {
				must(t, b.run(ctx, c, results))
			}
			results.print(b.out)
		}})
	}
	b.attach(cmd)
	setCases(cmd, cases...)
	flags := cmd.Flags()
	flags.IntVar(&b.accounts, "accounts", 50, "how many accounts there are")
	flags.IntVar(&b.jobs, "jobs", 1000, "how many jobs they have in all")
	flags.DurationVar(&b.warmUp, "warm-up", 5*time.Second, "how long the jobs run before they are measured")
	flags.DurationVar(&b.span, "span", 30*time.Second, "how long they are measured")
	return cmd
}

func accountName(i int) string { return fmt.Sprintf("a%03d", i) }

func shareOf(account int) int {
	if account%5 == 0 {
		return 2
	}
	return 1
}

// jobsOf gives each account one job, and the later accounts more and more of the rest.
func (b shareBench) jobsOf(account int) int {
	upTo := func(accounts int) int {
		return max(0, b.jobs-b.accounts) * accounts * accounts / (b.accounts * b.accounts)
	}
	return 1 + upTo(account+1) - upTo(account)
}

func (b shareBench) config(c shareCase) string {
	var text strings.Builder
	fmt.Fprintf(&text, "slots: %d\nmax_rate: %s\ntemplates: {sleep: {shell: 'exec sleep %s; : {}'}}\n", c.slots, c.maxRate, c.seconds)
	text.WriteString("authors: {networks: [127.0.0.1]}\naccounts:\n")
	for i := range b.accounts {
		fmt.Fprintf(&text, "  %s: {share: %d}\n", accountName(i), shareOf(i))
	}
	return text.String()
}

func (b shareBench) run(ctx context.Context, c shareCase, results *table) error {
	dir, err := os.MkdirTemp("", "sluice-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	config := filepath.Join(dir, "site.yaml")
	if err := os.WriteFile(config, fmt.Appendf(nil, "%soutputs: %s/outputs\n", b.config(c), dir), 0o600); err != nil {
		return err
	}
	// An account with one job must not run out of files.
	files := 4*int((b.warmUp+b.span).Seconds()) + 50
	open := make(chan struct{})
	server := serveFilesOnceOpen(dataset.Spec{Files: files, Size: c.fileSize, Seed: 3}, open)
	defer server.Close()
	return withDaemon(ctx, b.sluice, func(d *daemon) error {
		if err := b.submitAll(ctx, d, server.URL+"/"); err != nil {
			return err
		}
		close(open)
		time.Sleep(b.warmUp)
		return b.measure(ctx, d, c, results)
	}, "--config", config, "--budget", c.budget)
}

// serveFilesOnceOpen lists its files at once, and sends none until open is closed. Otherwise the first
// account to start would fill the idle site, and would be paying that back while it was measured.
func serveFilesOnceOpen(spec dataset.Spec, open <-chan struct{}) *httptest.Server {
	files := http.FileServerFS(dataset.New(spec))
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".dat") {
			select {
			case <-open:
			case <-r.Context().Done():
			}
		}
		files.ServeHTTP(w, r)
	}))
}

// submitAll starts the jobs together, once they are all planned.
// Suspension holds them meanwhile, because resuming fifty accounts is quicker than resuming a thousand jobs.
func (b shareBench) submitAll(ctx context.Context, d *daemon, source string) error {
	for i := range b.accounts {
		if err := b.submitPaused(ctx, d, i, source); err != nil {
			return err
		}
		if _, err := d.SuspendAccount(ctx, accountName(i)); err != nil {
			return err
		}
	}
	site, _, err := d.awaitIdle(ctx)
	if err != nil {
		return err
	}
	for _, job := range site.Jobs {
		if _, err := d.Act(ctx, job.Name, api.Resume); err != nil {
			return err
		}
	}
	for i := range b.accounts {
		if _, err := d.ResumeAccount(ctx, accountName(i)); err != nil {
			return err
		}
	}
	return nil
}

// submitPaused gives an account its jobs, each with a dataset of its own.
func (b shareBench) submitPaused(ctx context.Context, d *daemon, account int, source string) error {
	token, err := d.CreateToken(ctx, api.TokenRequest{Grant: api.Grant{Role: api.Author, Account: accountName(account)}})
	if err != nil {
		return err
	}
	author, err := client.New(client.Options{URL: d.URL(), Token: token.Secret})
	if err != nil {
		return err
	}
	defer author.Close()
	for i := range b.jobsOf(account) {
		name := datasetName(i)
		if _, err := author.AddDataset(ctx, model.DatasetSpec{Name: name, Sources: []string{source}}); err != nil {
			return err
		}
		job := model.JobSpec{Name: name, Datasets: []string{name}, Paused: true}
		if _, err := author.Submit(ctx, api.JobRequest{JobSpec: job, Template: "sleep"}); err != nil {
			return err
		}
	}
	return nil
}

func (b shareBench) measure(ctx context.Context, d *daemon, c shareCase, results *table) error {
	before, err := d.Usage(ctx)
	if err != nil {
		return err
	}
	cpu, err := d.process.PercentWithContext(ctx, b.span)
	if err != nil {
		return err
	}
	after, err := d.Usage(ctx)
	if err != nil {
		return err
	}
	if len(before) != b.accounts || len(after) != b.accounts {
		return fmt.Errorf("the daemon has %d accounts, and not %d", len(after), b.accounts)
	}
	var total, shares float64
	var tasks int64
	for i, u := range after {
		if u.TasksFailed > 0 || u.Jobs == 0 {
			return fmt.Errorf("%s was not busy throughout: %+v", u.Account, u)
		}
		total += c.got(u) - c.got(before[i])
		shares += float64(shareOf(i))
		tasks += u.TasksDone - before[i].TasksDone
	}
	least, most := math.Inf(1), 0.0
	for i, u := range after {
		percent := 100 * (c.got(u) - c.got(before[i])) / (total * float64(shareOf(i)) / shares)
		least, most = min(least, percent), max(most, percent)
	}
	results.add(c.scarce, column{"The least that an account got of its share, %", "%.0f"}, least)
	results.add(c.scarce, column{"The most, %", "%.0f"}, most)
	results.add(c.scarce, taskRateColumn, float64(tasks)/b.span.Seconds())
	results.add(c.scarce, column{"The daemon's CPU, %", "%.0f"}, cpu)
	results.add(c.scarce, memoryColumn, megabytes(d.memory()))
	return nil
}
