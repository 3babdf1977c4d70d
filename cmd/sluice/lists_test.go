package main

import (
	"crypto/md5"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
)

// An archive is a web server that logs what it is asked for.
type archive struct {
	testbed.Server
	t   *testing.T
	log string
}

// newArchive serves files that each hold their own name and a newline.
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
	marker := "/" + rand.Text()
	apitest.Exchange(a.t, http.MethodGet, a.URL+marker[1:], "")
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

// printsLines checks the lines of standard output, in any order.
func (p *process) printsLines(want ...string) *process {
	p.t.Helper()
	got := strings.FieldsFunc(p.stdout.String(), func(r rune) bool { return r == '\n' })
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		p.t.Errorf("standard output has %q, want %q\n%s", got, want, &p.stderr)
	}
	return p
}

func TestChecksumsFromStandardInput(t *testing.T) {
	t.Parallel()
	a, u := newArchive(t, "good", "stale"), newUser(t)
	u.stdin = fmt.Sprintf("%x  good\n%[1]x  stale\n", md5.Sum([]byte("good\n")))
	u.run(1, "run", a.URL, "--checksums", "-", "--", "cat").printsLines("good").says("list may be wrong")
}

func TestAShuffleSurvivesAKill(t *testing.T) {
	t.Parallel()
	a := newArchive(t, "a", "b", "c", "d", "e", "f")
	// The eighth task waits to be killed, the first time.
	args := []string{"run", a.URL, "--epochs", "2", "--shuffle", "7", "-j", "1", "--shell", `if [ {#} = 8 ] && rm trap 2>/dev/null; then touch caught; sleep 300; fi; echo {epoch}{/} >> order`}
	const want = "0e 0f 0b 0a 0d 0c 1e 1a 1f 1d 1c 1b"
	u := newUser(t)
	u.write("trap", "")
	p := u.start(args...)
	testbed.Await(t, "the eighth task runs", func() bool { _, err := os.Stat(u.path("caught")); return err == nil })
	p.signal(syscall.SIGKILL)
	p.wait(-1)
	before := strings.Fields(u.read("order"))
	u.run(0, args...)
	after := strings.Fields(u.read("order"))[len(before):]
	// Tasks that were just finishing may run again.
	if !strings.HasPrefix(want, strings.Join(before, " ")) || !strings.HasSuffix(want, strings.Join(after, " ")) || len(before) != 7 || len(after) < 5 {
		t.Errorf("the order was %s and then %s, want %s", before, after, want)
	}
}

func TestAListThroughAPipe(t *testing.T) {
	t.Parallel()
	a, u := newArchive(t, "a", "b"), newUser(t)
	if err := syscall.Mkfifo(u.path("pipe"), 0o600); err != nil {
		t.Fatal(err)
	}
	p := u.start("run", "--list", "pipe", "--", "cat")
	pipe, err := os.OpenFile(u.path("pipe"), os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprintln(pipe, a.URL+"a")
	testbed.Await(t, "the first task has run", func() bool { return p.stdout.String() == "a\n" })
	fmt.Fprintln(pipe, a.URL+"b")
	_ = pipe.Close()
	p.wait(0).printsLines("a", "b")
}

func TestFailedTasksReadBack(t *testing.T) {
	t.Parallel()
	a, u := newArchive(t, "d/good", "d/-bad;1"), newUser(t)
	u.write("list.csv", a.fill("link,label\n@/d/good,ok\n@/d/-bad;1,=1+1\n"))
	script := []string{"--column", "url=link", "--shell", "test -e mended -o {label} = ok && echo {label} {path}"}
	u.run(1, append([]string{"run", "--list", "list.csv", "--failed", "failed.csv"}, script...)...).printsLines("ok d/good")
	if failed := u.read("failed.csv"); !strings.Contains(failed, ",'=1+1") || !strings.Contains(failed, "exit status 1") {
		t.Errorf("failed.csv holds:\n%s", failed)
	}
	u.write("mended", "")
	u.run(2, append([]string{"run", "--list", "failed.csv", "--failed", "./failed.csv"}, script...)...).says("would overwrite")
	u.run(0, append([]string{"run", "--list", "failed.csv", "--failed", "list.csv"}, script...)...).printsLines("=1+1 d/-bad;1")
	u.run(2, "run", "--list", "list.csv", "--", "cat").says("lists no files")
}

func TestDryRun(t *testing.T) {
	t.Parallel()
	a, u := newArchive(t, "a", "b", "ref"), newUser(t)
	u.write("list.csv", a.fill("url,size,label\n@/a,2,x\n@/a,2,x\n@/b,,y z\n@/big,5000000,w\n@/c.log,1,\n,,empty\n"))
	args := []string{"run", "--list", "list.csv", "--exclude", "*.log", "--budget", "1MB", "--with", "ref=" + a.URL + "ref", "--stdout", "out/{/}", "--", "echo", "{label}", "{}", "{ref}"}
	dry := slices.Insert(slices.Clone(args), 1, "--dry-run")
	shows := func(phrases ...string) {
		t.Helper()
		shown := u.run(1, dry...).says("2 tasks would fail").stdout.String()
		for _, phrase := range phrases {
			if !strings.Contains(shown, phrase) {
				t.Errorf("the report lacks %q:\n%s", phrase, shown)
			}
		}
	}
	shows("list.csv: table, 4 files, 1 left out, 1 rejected", "3, 1 listed more than once", "3 to run, 1 rejected", "5.0 MB, and 1 file of unknown size",
		`1.0 MB, of which the largest task needs 5.0 MB (task 3, "big"), 1 can never fit`, "line 7: it names no file", `echo 'y z' b '{ref}' > "out/b"`)
	a.wantFetches(map[string]int{"a": 0, "b": 0})
	u.wantFiles("[.o]*", nil)
	u.run(1, args...)
	shows("1 to run, 2 done already")
	u.run(1, args...).says("2 done, 2 failed")
}

func TestADryRunKnowsWhatFitsToTheBlock(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("a", "x")
	disk, err := cleanup.DiskAt(u.dir)
	if err != nil {
		t.Fatal(err)
	}
	for budget, code := range map[model.Bytes]int{2*disk.Block - 1: exitFailed, 2 * disk.Block: 0} {
		for _, flag := range []string{"--dry-run", "--fresh"} {
			u.run(code, "run", "a", flag, "--budget", fmt.Sprint(int64(budget)), "--name", fmt.Sprint("exits", code), "--", "true")
		}
	}
}

func TestWrongListFlags(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("a", "x")
	u.write("list.csv", "sample,url\nA,a\n")
	u.write("paths", "crawl/a.gz\n")
	for args, want := range map[string]string{
		"--list absent -- cat":                      "absent",
		"--list paths -- cat":                       "--base",
		"--list list.csv --column url=link -- cat":  "no column is named link",
		"--list list.csv -- echo {sampel}":          "did you mean {sample}",
		"--list list.csv --dry-run -- echo {sampl}": "did you mean {sample}",
		"--list list.csv --failed no/such -- cat":   "there is no directory no",
		"a --shard 5/4 -- cat":                      "I from 1 to N",
		"a --shuffle x -- cat":                      "whole number",
		"a --window 2:x -- cat":                     "--window is",
		"--list list.csv --group-by lane -- cat":    "--group-by is",
		"a --sidecar a/b -- cat":                    "--sidecar .bai",
		"a --first 0 -- cat":                        "1 or more",
		"a --with ref=a --with ref=paths -- cat":    "ref has a value already",
		"a --column url=r1 --column url=r2 -- cat":  "url has a value already",
		"a --with ref=absent -- cat":                "absent",
	} {
		u.run(2, append([]string{"run"}, strings.Fields(args)...)...).says(want).printsLines()
	}
}

// The advice is given to a shell as it is printed. The second file is only in the last row.
func TestAdviceCanBePasted(t *testing.T) {
	t.Parallel()
	a, u := newArchive(t, "a.fq", "b.fq", "c.fq", "d/it's [1].bam"), newUser(t)
	u.write("list.tsv", a.fill("Run\tFirst file\tMate's file\nA\t@/a.fq\t\nB\t@/b.fq\t@/c.fq\n"))
	paste := func(p *process, flag, command string) *process {
		t.Helper()
		_, advice, _ := strings.Cut(p.stderr.String(), "with "+flag)
		advice, _, _ = strings.Cut(advice, "\n")
		return u.follow(example{t: t, text: strings.Replace(command, "ADVICE", flag+advice, 1)})
	}
	refused := u.run(2, "run", "--list", "list.tsv", "--", "cat")
	paste(refused, "--column", "sluice run --list list.tsv ADVICE -- cat").wait(0).printsLines("a.fq", "b.fq", "c.fq")

	a.Write(t, "d/x.bam", []byte("x\n"))
	a.Write(t, "d/x.bai", nil)
	failed := u.run(1, "run", a.URL+"d/", "--sidecar", ".bai", "--", "true")
	paste(failed, "--exclude", "sluice run "+a.URL+"d/ --sidecar .bai ADVICE -- cat").wait(0).printsLines("x")
}
