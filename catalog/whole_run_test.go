package catalog_test

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/adler32"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

// These tests run a whole site, to see that what a list says holds for the files that a command gets.

// An archive is a web server that logs what it is asked for. Each of its files holds its own name and a newline.
type archive struct {
	testbed.Server
	t   *testing.T
	log string
}

func newArchive(t *testing.T, names ...string) archive {
	log := filepath.Join(t.TempDir(), "access.log")
	a := archive{testbed.Nginx(t, fmt.Sprintf("access_log %q;", log)), t, log}
	for _, name := range names {
		a.Write(t, name, []byte(name+"\n"))
	}
	return a
}

func (a archive) wantFetches(want map[string]int) {
	a.t.Helper()
	// A request is logged after its reply, and so before the next request is.
	marker := rand.Text()
	reply, err := http.Get(a.URL + marker)
	if err != nil {
		a.t.Fatal(err)
	}
	reply.Body.Close()
	var log []byte
	testbed.Await(a.t, "the log is up to date", func() bool {
		log, _ = os.ReadFile(a.log)
		return strings.Contains(string(log), marker)
	})
	for name, times := range want {
		if got := strings.Count(string(log), "GET /"+name+" "); got != times {
			a.t.Errorf("%s was fetched %d times, want %d", name, got, times)
		}
	}
}

// fill puts the server's URL in place of each "@/".
func (a archive) fill(text string) string { return strings.ReplaceAll(text, "@/", a.URL) }

// A wholeRun is a request, and the site that runs it.
type wholeRun struct {
	t *testing.T
	sluice.Request
	options sluice.Options
}

// newRun is for a script whose output is the evidence of what ran.
func newRun(t *testing.T, script string) *wholeRun {
	r := &wholeRun{t: t, options: sluice.Options{Dir: t.TempDir(), Budget: 10e6}}
	r.Job.WorkDir = t.TempDir()
	r.Job.Shell = "{ " + script + "; } >>lines"
	return r
}

func (r *wholeRun) list(text string) *wholeRun {
	r.Dataset.Lists = []string{testbed.WriteFile(r.t, filepath.Join(r.Job.WorkDir, "list"), []byte(text), 0o644)}
	return r
}

// finish runs the request to its end, on a site that the caller closes. Tasks may fail.
func (r *wholeRun) finish() (*sluice.Site, *sluice.Run) {
	t := r.t
	t.Helper()
	site, err := sluice.Open(t.Context(), r.options)
	if err != nil {
		t.Fatal(err)
	}
	run, err := site.Start(t.Context(), r.Request)
	if err == nil {
		err = run.Wait(t.Context())
	}
	if err != nil && !errors.Is(err, sluice.ErrTasksFailed) {
		t.Fatal(errors.Join(err, site.Close()))
	}
	return site, run
}

// wantLines runs the request, checks the lines that it adds in any order, and returns the causes of its failures.
func (r *wholeRun) wantLines(want ...string) (causes []string) {
	t := r.t
	t.Helper()
	site, run := r.finish()
	defer site.Close()
	for task, err := range run.Tasks(t.Context(), model.TaskFailed) {
		if err != nil {
			t.Fatal(err)
		}
		causes = append(causes, task.Cause)
	}
	lines := filepath.Join(r.Job.WorkDir, "lines")
	text, _ := os.ReadFile(lines) // there is none if nothing ran
	_ = os.Remove(lines)
	got := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("the tasks wrote %q, want %q; failures: %q", got, want, causes)
	}
	return causes
}

func wantCauses(t *testing.T, causes []string, phrases ...string) {
	t.Helper()
	if !slices.EqualFunc(causes, phrases, strings.Contains) {
		t.Errorf("failures = %q, want %q", causes, phrases)
	}
}

func TestOddNamesInLists(t *testing.T) {
	t.Parallel()
	names := []string{
		"a#1.cram", "a b", "100%", "a%20b", "a+b", "a:b", `it's "x"`, "$(touch pwned)", "-rf", "a..b", "a,b;c", "x/same", "y/same", "é",
	}
	a := newArchive(t, names...)
	var urls, sums strings.Builder
	for _, name := range names {
		fmt.Fprintln(&urls, a.URL+(&url.URL{Path: name}).EscapedPath())
		fmt.Fprintf(&sums, "%x  ./%s\n", md5.Sum([]byte(name+"\n")), name)
	}
	// Spelt another way, these are repeats.
	r := newRun(t, `case {} in */staging-*) cat {};; esac`).list(urls.String() + a.fill("@/a#1.cram\n@/a b\n@/100%\n"))
	wantCauses(t, r.wantLines(names...))
	a.Write(t, "MD5SUMS", []byte(sums.String()+fmt.Sprintf("%x  x/../-rf\n", md5.Sum([]byte("-rf\n")))))
	r.Dataset.Lists = []string{a.URL + "MD5SUMS"}
	wantCauses(t, r.wantLines(names...))
	if _, err := os.Stat(filepath.Join(r.Job.WorkDir, "pwned")); err == nil {
		t.Error("a name was run")
	}
}

func TestRowsOfEveryLength(t *testing.T) {
	t.Parallel()
	a := newArchive(t, "one.fq", "two_1.fq", "two_2.fq", "three.fq", "three_1.fq", "three_2.fq", "lost_1.fq")
	r := newRun(t, "echo {run} $(cat {1} {2})").list(a.fill("run,url\nnone,\none,@/one.fq\ntwo,@/two_2.fq;@/two_1.fq\n" +
		"three,@/three.fq;@/three_1.fq;@/three_2.fq\nlost,@/lost_1.fq;@/lost_2.fq\n"))
	wantCauses(t, r.wantLines("two two_1.fq two_2.fq", "three three_1.fq three_2.fq"),
		"list, line 2: it names no file", "list, line 3: the command uses {2}", "lost_2.fq")
	a.wantFetches(map[string]int{"one.fq": 0})
}

func TestDigestsAndSizesAreChecked(t *testing.T) {
	t.Parallel()
	a := newArchive(t, "m", "s1", "s256", "ad", "stale", "short", "size")
	r := newRun(t, "cat {}").list(a.fill(fmt.Sprintf("URL,Md5,SHA1,sha256,Adler32,Size\n"+
		"@/m,%X\n@/s1,,%x\n@/s256,,,%x\n@/ad,,,,%x\n@/stale,%x\n@/short,%s\n@/size,,,,,4\n",
		md5.Sum([]byte("m\n")), sha1.Sum([]byte("s1\n")), sha256.Sum256([]byte("s256\n")), adler32.Checksum([]byte("ad\n")),
		md5.Sum([]byte("old")), strings.Repeat("a", 31))))
	wantCauses(t, r.wantLines("m", "s1", "s256", "ad"), "list may be wrong", "line 7: Md5: ", "4 bytes")
	a.wantFetches(map[string]int{"m": 1, "stale": 2, "short": 0})
}

func TestMirrors(t *testing.T) {
	t.Parallel()
	first, second := newArchive(t, "ok"), newArchive(t, "ok", "missing", "corrupt", "down")
	first.Write(t, "corrupt", []byte("CORRUPT\n"))
	down := fmt.Sprintf("http://127.0.0.1:%d/", testbed.FreePort(t))
	list := "url,mirror,md5\n"
	for name, server := range map[string]string{"ok": first.URL, "missing": first.URL, "corrupt": first.URL, "down": down} {
		list += fmt.Sprintf("%s%s,%s%[2]s,%[4]x\n", server, name, second.URL, md5.Sum([]byte(name+"\n")))
	}
	wantCauses(t, newRun(t, "cat {}").list(list).wantLines("ok", "missing", "corrupt", "down"))
}

func TestAnEditedListResumesByFile(t *testing.T) {
	t.Parallel()
	for _, grouping := range []model.Grouping{{Batch: 1}, {Batch: 2}, {Epochs: 1}} {
		a, r := newArchive(t, "a", "b", "c", "d"), newRun(t, "cat {}")
		r.Dataset.Base, r.Job.Grouping = a.URL, grouping
		r.list("a\nb\nc\n").wantLines("a", "b", "c")
		r.list("d\nc\na\nb\n").wantLines("d")
		a.wantFetches(map[string]int{"a": 1, "b": 1, "c": 1, "d": 1})
	}
}

func TestPairsWithRoomForThreeFiles(t *testing.T) {
	t.Parallel()
	a, r := newArchive(t), newRun(t, "echo {key} {/}")
	var list string
	var want []string
	for mate := 1; mate <= 2; mate++ {
		for i := range 10 {
			a.Write(t, fmt.Sprintf("s%d_%d", i, mate), make([]byte, 100<<10))
			list += fmt.Sprintf("%ss%d_%d\n", a.URL, i, mate)
			want = append(want, fmt.Sprintf("s%d s%[1]d_1 s%[1]d_2", i))
		}
	}
	r.options.Budget, r.options.Slots = 330<<10, 4
	r.Job.Group, r.Job.GroupSize = "(.*)_", 2
	wantCauses(t, r.list(list).wantLines(want[:10]...))
}

func TestWithIsFetchedOnceForAllTasks(t *testing.T) {
	t.Parallel()
	a, r := newArchive(t, "d/1", "d/2", "d/3", "model", "ref/sub/index"), newRun(t, "echo $(cat {m} {ref}/sub/index {})")
	r.Dataset.Sources, r.Job.Slots = []string{a.URL + "d/"}, 1
	r.Job.With = map[string]string{"m": a.URL + "model", "ref": a.URL + "ref"}
	r.wantLines("model ref/sub/index d/1", "model ref/sub/index d/2", "model ref/sub/index d/3")
	a.wantFetches(map[string]int{"model": 1, "ref/sub/index": 1})
	if left, _ := filepath.Glob(r.options.Dir + "/staging-*/*"); left != nil {
		t.Errorf("%q are still staged", left)
	}
}

func TestAWindowFetchesEachFileOnce(t *testing.T) {
	t.Parallel()
	a, r := newArchive(t, "1.nc", "2.nc", "3.nc", "4.nc", "5.nc"), newRun(t, "echo $(cat {})")
	r.Dataset.Sources, r.Job.Window = []string{a.URL + "{1..5}.nc"}, "3"
	r.wantLines("1.nc 2.nc 3.nc", "2.nc 3.nc 4.nc", "3.nc 4.nc 5.nc")
	a.wantFetches(map[string]int{"1.nc": 1, "2.nc": 1, "3.nc": 1, "4.nc": 1, "5.nc": 1})
}

func TestFailedTasksKeepTheirSidecarsDirectoriesAndColumns(t *testing.T) {
	t.Parallel()
	a := newArchive(t, "x.bam", "x.bam.bai", "t.zarr/v/0", "t.zarr/v/1")
	const script = "echo {sample} $(cat {bam} {bam}.bai {store}/v/*) {bam.url}"
	r := newRun(t, script+"; false").list(a.fill("sample,bam,store\nS,@/x.bam,@/t.zarr\n"))
	r.Dataset.Columns, r.Dataset.Sidecar = map[string]string{"url": "bam,store"}, []string{".bai"}
	site, run := r.finish()
	defer site.Close()
	var failed strings.Builder
	if err := run.WriteFailed(t.Context(), &failed); err != nil {
		t.Fatal(err)
	}
	newRun(t, script).list(failed.String()).wantLines("S x.bam x.bam.bai t.zarr/v/0 t.zarr/v/1 " + a.URL + "x.bam")
}
