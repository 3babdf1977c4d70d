package sluice_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/gates/launch"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

const countingStages = `<dataset name="d"/>
	<stage name="count" builtin="count"><input from="d"/><parameter name="summary" min="1" max="100"/></stage>
	<stage name="merge" builtin="merge"><input from="count"/></stage>`

// A pipelineFixture runs one application on the folder "values", again and again.
type pipelineFixture struct {
	t       *testing.T
	dir     string
	request sluice.Request

	// These describe the last run.
	result      string
	notes       []string
	doneAlready int64
}

func newPipelineFixture(t *testing.T, stages string) *pipelineFixture {
	f := &pipelineFixture{t: t, dir: t.TempDir()}
	f.write("app.xml", "<application>"+stages+"</application>")
	f.request.Dataset.Sources = []string{"values"}
	f.request.Job = sluice.Job{WorkDir: f.dir, Pipeline: &model.Pipeline{App: "app.xml"}}
	f.request.Pipeline.Delivered = func(status model.PipelineStatus) { f.notes = status.Notes }
	return f
}

func (f *pipelineFixture) write(name, text string) { writeFile(f.t, filepath.Join(f.dir, name), text) }

func (f *pipelineFixture) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(f.dir, name))
	return string(text)
}

// run opens the site anew, as each `sluice run` does.
func (f *pipelineFixture) run() error {
	var result strings.Builder
	site, err := sluice.Open(f.t.Context(), sluice.Options{Dir: filepath.Join(f.dir, "site"), Budget: 10e6,
		Stdout: &result})
	if err != nil {
		f.t.Fatal(err)
	}
	run, err := site.Start(f.t.Context(), f.request)
	if err == nil {
		f.doneAlready = run.DoneAlready
		err = run.Wait(f.t.Context())
	}
	if err := site.Close(); err != nil {
		f.t.Error(err)
	}
	f.result = result.String()
	return err
}

func (f *pipelineFixture) wantResult(want string, doneAlready int64) {
	f.t.Helper()
	if err := f.run(); err != nil || f.result != want || f.doneAlready != doneAlready {
		f.t.Errorf("got %q with %d done already, %v; want %q with %d", f.result, f.doneAlready, err, want, doneAlready)
	}
}

func (f *pipelineFixture) wantError(want error) {
	f.t.Helper()
	if err := f.run(); !errors.Is(err, want) || f.result != "" {
		f.t.Errorf("got %q, %v; want no result and %v", f.result, err, want)
	}
}

func TestAPipelineReadsCompressedFilesAndArchives(t *testing.T) {
	t.Parallel()
	f := newPipelineFixture(t, countingStages)
	for _, extension := range testbed.Compressions {
		compressed := testbed.Compress(t, extension, []byte("x\n"))
		f.write("values/a"+extension, string(compressed))
		f.write("values/b.tar"+extension, string(testbed.Pack(t, "b.tar"+extension, testbed.Member{Name: "m", Content: []byte("y\ny\n")})))
		f.write("values/c"+extension+".zip", string(testbed.Pack(t, "c.zip", testbed.Member{Name: "m" + extension, Content: compressed})))
	}
	f.write("values/d", "x\n")
	if err := f.run(); err == nil || !strings.Contains(err.Error(), "add `unpack`") {
		t.Errorf("archives that were not to be unpacked gave %q, %v", f.result, err)
	}
	f.request.Dataset.Unpack = true
	f.wantResult("x 9\ny 8\n", 0)
}

func TestAPipelineReadsAFileThatIsLargerThanTheBudget(t *testing.T) {
	t.Parallel()
	f := newPipelineFixture(t, countingStages)
	line := strings.Repeat("x", 999)
	f.write("values/large", strings.Repeat(line+"\n", 12_000))
	f.write("values/small", "y\n")
	f.wantResult(line+" 12000\ny 1\n", 0)

	f.request.Fresh = true
	f.write("sums", strings.Repeat("0", 32)+"  large\n")
	f.request.Dataset.Checksums = "sums"
	f.request.Dataset.Include = []string{"large"}
	if err := f.run(); err == nil || !strings.Contains(err.Error(), "digest") || f.result != "" {
		t.Errorf("a file with a wrong digest gave %.20q, %v", f.result, err)
	}
}

func TestAPipelineThatIsStoppedInsideALargeFileHasNotFailed(t *testing.T) {
	t.Parallel()
	f := newPipelineFixture(t, countingStages)
	line := strings.Repeat("x", 999)
	f.write("values/large", strings.Repeat(line+"\n", 12_000))
	site := openSite(t, sluice.Options{Dir: filepath.Join(f.dir, "site"), MaxRate: 2e6})
	var pipeline *launch.Run
	f.request.Pipeline.Started = func(run *launch.Run, _ func() error) { pipeline = run }
	run, err := site.Start(t.Context(), f.request)
	if err != nil {
		t.Fatal(err)
	}
	testbed.Await(t, "the file is being read", func() bool {
		return slices.ContainsFunc(pipeline.Status().Stages, func(s model.StageStatus) bool { return s.In > 0 })
	})
	if err := site.Close(); err != nil {
		t.Fatal(err)
	}
	site = openSite(t, sluice.Options{Dir: filepath.Join(f.dir, "site")})
	job, err := site.Engine().Records().Job(t.Context(), run.Name)
	if err = errors.Join(err, site.Close()); err != nil || job.State != model.JobRunning {
		t.Errorf("the job was left %s (%s): %v", job.State, job.Reason, err)
	}
	f.wantResult(line+" 12000\n", 0)
}

func TestAFinishedPipelineTakesInChanges(t *testing.T) {
	t.Parallel()
	f := newPipelineFixture(t, countingStages)
	f.write("values/a", "x\nx\n")
	f.wantResult("x 2\n", 0)
	f.wantResult("x 2\n", 1)
	f.write("values/b", "x\ny\n")
	f.wantResult("x 3\ny 1\n", 1)

	f.write("values/a", "z\n")
	f.wantError(sluice.ErrPipelineInputChanged)
	f.wantResult("x 1\ny 1\nz 1\n", 0)
	if err := os.Remove(filepath.Join(f.dir, "values/b")); err != nil {
		t.Fatal(err)
	}
	f.wantError(sluice.ErrPipelineInputChanged)
	f.wantResult("z 1\n", 0)

	f.request.Job.Stdout = "out/top.txt"
	f.wantResult("", 0)
	if got := f.read("out/top.txt"); got != "z 1\n" {
		t.Errorf("the file holds %q", got)
	}
}

func TestADamagedFileFailsThePipelineWithNoResult(t *testing.T) {
	t.Parallel()
	f := newPipelineFixture(t, countingStages)
	f.write("values/cut.gz", "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\xab")
	if err := f.run(); err == nil || !strings.Contains(err.Error(), "cut.gz: unexpected EOF") || f.result != "" {
		t.Errorf("got %q, %v", f.result, err)
	}
}

func TestAJobsTimeoutBoundsItsStages(t *testing.T) {
	t.Parallel()
	f := newPipelineFixture(t, `<dataset name="d"/>
		<stage name="a" builtin="analyze"><input from="d"/><set name="cost" value="1h"/></stage>`)
	f.write("values/a", "1\n")
	f.request.Job.Timeout = model.Duration(time.Millisecond)
	f.wantError(launch.ErrTimeout)
}

func TestADeadlineThatCannotBeMetIsReported(t *testing.T) {
	t.Parallel()
	f := newPipelineFixture(t, `<dataset name="d" deadline="1s"/>
		<stage name="s" builtin="sample"><input from="d"/><parameter name="sampling" min="0.25" max="1"/></stage>
		<stage name="a" builtin="analyze"><input from="s"/><set name="cost" value="2ms"/></stage>`)
	f.write("values/a", strings.Repeat("1\n", 2000))
	err := f.run()
	want := regexp.MustCompile(`missed its deadline.*sampling adapted, and was 0\.\d+ on average`)
	if err != nil || !want.MatchString(strings.Join(f.notes, "; ")) {
		t.Errorf("got the notes %q, %v", f.notes, err)
	}
}

func TestAPipelinesPasswordsAreNeitherStoredNorPartOfItsRun(t *testing.T) {
	t.Parallel()
	f, server := newPipelineFixture(t, ""), testbed.Nginx(t)
	f.write("values/a", "x\n")
	server.Write(t, "count.xml", []byte(`<application><setting name="db"/>`+countingStages+`</application>`))
	server.Write(t, "echo.xml", []byte(`<application><setting name="db"/><dataset name="d"/>
		<stage name="s"><input from="d"/><filter command="echo"><arg>${db}</arg></filter></stage></application>`))
	use := func(app, password string) (db string) {
		db = strings.Replace(server.URL, "://", "://ann:"+password+"@", 1)
		f.request.Job.Pipeline = &model.Pipeline{App: db + app + "?token=" + password,
			Settings: map[string]string{"db": db}}
		return db
	}
	use("count.xml", "first-secret")
	f.wantResult("x 1\n", 0)
	use("count.xml", "second-secret")
	f.wantResult("x 1\n", 1)
	f.wantResult(use("echo.xml", "third-secret")+"\n", 0)
	if journal := f.read("site/sluice.db") + f.read("site/sluice.db-wal"); journal == "" ||
		strings.Contains(journal, "-secret@") {
		t.Errorf("the journal, of %d bytes, holds a password", len(journal))
	}
}
