package daemon_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

// BenchmarkTemplate runs one template for an admin and, confined and metered, for an author.
func BenchmarkTemplate(b *testing.B) {
	const tasks = 1000
	source := apitest.Source(b, tasks, 1000)
	s := apitest.Serve(b, withCommands+"slots: 1\ntemplates: {copy: {command: [cat], stdout: \"{path}\"}}")
	jobs := 0
	for _, tc := range []struct {
		name   string
		caller *apitest.Caller
	}{{"admin", s.Admin}, {"author", s.Grant(api.Author, "ann")}} {
		tc.caller.NewDataset(tc.name, source)
		b.Run(tc.name, func(b *testing.B) {
			for b.Loop() {
				jobs++
				name := fmt.Sprint("j", jobs)
				tc.caller.NewJob(name, tc.name, `"template": "copy"`)
				tc.caller.AwaitEnd(name, model.JobDone)
			}
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N*tasks), "ms/task")
		})
	}
}

// BenchmarkDownload sets a download of a job's outputs against a local copy, and against curl with the same requests.
func BenchmarkDownload(b *testing.B) {
	s := apitest.Serve(b, withCommands)
	ann := s.Grant(api.Author, "ann")
	for _, tc := range []struct {
		job         string
		files, size int
	}{{"large", 4, 250_000_000}, {"small", 10_000, 1000}} {
		// The folder is served as that of a job which has been removed.
		content := strings.Repeat("x", tc.size)
		for i := range tc.files {
			s.Write(fmt.Sprintf("outputs/ann/%s/%d", tc.job, i), content)
		}
		dest := s.Path("dest")
		urls := fmt.Sprintf("%s/api/v1/jobs/%s/outputs/[0-%d]", s.URL, tc.job, tc.files-1)
		measure := func(name string, copyAll func() error) {
			b.Run(tc.job+"/"+name, func(b *testing.B) {
				for b.Loop() {
					if err := copyAll(); err != nil {
						b.Fatal(err)
					}
					b.StopTimer()
					if info, err := os.Stat(fmt.Sprint(dest, "/", tc.files-1)); err != nil || info.Size() != int64(tc.size) {
						b.Fatal(info, err)
					}
					_ = os.RemoveAll(dest) // The test's own cleanup reports what is left.
					b.StartTimer()
				}
			})
		}
		measure("get", func() error {
			_, err := ann.Download(b.Context(), tc.job, dest, client.DownloadOptions{})
			return err
		})
		measure("cp", func() error { return exec.Command("cp", "-r", s.Path("outputs/ann/"+tc.job), dest).Run() })
		measure("curl", func() error {
			return exec.Command(testbed.Program(b, "curl"), "--noproxy", "*", "--fail", "--parallel", "--create-dirs",
				"--header", "Authorization: Bearer "+ann.Token, "--output", dest+"/#1", urls).Run()
		})
	}
}
