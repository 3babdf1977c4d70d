package main

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/wire"
)

// A contest is one protocol's server, and the tools that usually work with it.
type contest struct {
	url string   // of the server's folder, as sluice is given it
	env []string // for every tool
	// write and read reach that folder without crossing the wire.
	write func(t testing.TB, name string, content []byte)
	read  func(name string) ([]byte, error)
	// fetchers copy all the files into their working directory, which "{dir}" stands for.
	fetchers []rival
	// senders copy the files in "{from}" to the new subfolder "{to}".
	senders []rival
}

// A contestMaker starts a protocol's server at the far end of a wire. Some rivals must be told the files' names.
type contestMaker func(t testing.TB, names []string, far *wire.End) contest

var protocolWorkloads = map[string]dataset.Spec{
	"few":   {Files: 3, Size: 4000}, // This only shows that every tool is set up.
	"tiny":  {Files: 4000, Size: 4000, Spread: 0.7},
	"small": {Files: 1500, Size: 64_000, Spread: 0.7},
	"large": {Files: 4, Size: 80_000_000, Spread: 0.1},
}

// A protocolsRun holds the flags of the command.
type protocolsRun struct {
	bench
	workloads []string
	only      string
	upload    bool
	seed      uint64
	patience  float64
	path      wire.Config
}

func newProtocolsCommand() *cobra.Command {
	r := &protocolsRun{path: widePath(50, 40e6, 0.0001)}
	cmd := &cobra.Command{
		Use:   "protocols",
		Short: "Time each protocol against its usual tools",
		Long: `Time each protocol against its usual tools, over real TCP to a real server, which takes root.
Every tool copies the same files, and each copy is checked. Sluice runs "sluice copy", with
no flags. "make servers" installs the servers; rclone, s5cmd and curl must be on the PATH.`,
	}
	newCase := func(protocol string, newContest contestMaker) benchCase {
		return benchCase{protocol, func(ctx context.Context, t testing.TB) {
			for _, workload := range r.workloads {
				r.race(ctx, t, protocol, newContest, workload)
			}
		}}
	}
	r.attach(cmd)
	setCases(cmd,
		newCase("https", httpsContest(testbed.NginxTLS)), newCase("http2", httpsContest(testbed.NginxHTTP2)),
		newCase("dav", davContest), newCase("s3", s3Contest),
		newCase("ftp", vsftpdContest(testbed.NoTLS)), newCase("ftps", vsftpdContest(testbed.ExplicitTLS)),
		newCase("gsiftp", gridContest), newCase("sftp", sftpContest), newCase("xrootd", xrootdContest))
	flags := cmd.Flags()
	flags.StringSliceVar(&r.workloads, "files", []string{"small", "large"}, "few, tiny, small or large files")
	flags.StringVar(&r.only, "rivals", "", rivalsUsage)
	flags.Uint64Var(&r.seed, "seed", 1, "of the files")
	flags.Float64Var(&r.patience, "patience", 2.1, patienceUsage)
	flags.BoolVar(&r.upload, "upload", false, "send the files to the server")
	flags.DurationVar(&r.path.RTT, "rtt", r.path.RTT, "the path's round trip")
	flags.Float64Var((*float64)(&r.path.Rate), "rate", float64(r.path.Rate), "the path's bytes a second")
	flags.Float64Var(&r.path.Loss, "loss", r.path.Loss, "the share of packets that are lost")
	return cmd
}

// sluiceGivenNames is spared the listing, as some of the rivals are.
func (r *protocolsRun) sluiceGivenNames(t testing.TB, folder string, names []string) rival {
	list := filepath.Join(t.TempDir(), "names.txt")
	must(t, os.WriteFile(list, []byte(strings.Join(names, "\n")+"\n"), 0o600))
	return rival{"sluice copy, given the names", []string{r.sluice, "copy", "--list", list, "--base", folder, "{dir}"}}
}

// race times Sluice and then each rival on one set of files.
func (r *protocolsRun) race(ctx context.Context, t testing.TB, protocol string, newContest contestMaker, workload string) {
	only, err := regexp.Compile(r.only)
	must(t, err)
	spec, known := protocolWorkloads[workload]
	if !known {
		t.Fatal("--files takes few, tiny, small or large")
	}
	spec.Seed = r.seed
	files := dataset.New(spec)
	names, _ := fs.Glob(files, "*") // The pattern is well formed.
	w := testbed.Wire(t, r.path)
	trial := copyTrial{contest: newContest(t, names, w.Far), t: t, near: w.Near, files: files, names: names}

	sluice := rival{"sluice copy", []string{r.sluice, "copy", trial.url, "{dir}"}}
	rivals := append([]rival{r.sluiceGivenNames(t, trial.url, names)}, trial.fetchers...)
	if r.upload {
		trial.from = t.TempDir()
		sluice.command = []string{r.sluice, "copy", "{from}", trial.url + "{to}"}
		rivals = trial.senders
	}
	if len(rivals) == 0 {
		return
	}
	trial.writeSources()

	results := newTable("%s: %d files, %v, over %s; the path alone needs %.1f s",
		protocol, spec.Files, files.Total(), describePath(r.path), float64(files.Total())/float64(r.path.Rate))
	defer results.print(r.out)
	ours, err := trial.timeRepeatedly(ctx, sluice, r.runs, time.Hour)
	must(t, err)
	ourTime := medianTime(ours)
	record := func(tool rival, runs []usage) {
		for _, u := range runs {
			results.add(tool.name, secondsColumn, u.took.Seconds())
			results.add(tool.name, column{"Over Sluice", "%.2f"}, u.took.Seconds()/ourTime.Seconds())
			results.add(tool.name, cpuColumn, u.cpu.Seconds())
		}
	}
	record(sluice, ours)
	for _, tool := range rivals {
		if !only.MatchString(tool.name) {
			continue
		}
		theirs, err := trial.timeRepeatedly(ctx, tool, r.runs, time.Duration(r.patience*float64(ourTime)))
		must(t, ctx.Err())
		if err != nil {
			results.note(tool.name, secondsColumn, describeFailure(err, r.patience))
			continue
		}
		record(tool, theirs)
	}
}
