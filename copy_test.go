package sluice_test

import (
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/executor/upload"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

// copyAll sees a copy through, and returns how many files it copied and skipped.
func copyAll(t *testing.T, site *sluice.Site, request sluice.CopyRequest) (copied, skipped int64, err error) {
	t.Helper()
	started, err := site.StartCopy(t.Context(), request)
	if err != nil {
		return 0, 0, err
	}
	err = started.Wait(t.Context())
	return started.Status().Tasks.Done, started.Skipped(), err
}

func writeAt(t *testing.T, path, text string, modified time.Time) {
	t.Helper()
	writeFile(t, path, text)
	if err := os.Chtimes(path, time.Time{}, modified); err != nil {
		t.Fatal(err)
	}
}

func readTree(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		files[strings.TrimPrefix(path, dir+"/")] = string(content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestACopyMirrorsItsSource(t *testing.T) {
	t.Parallel()
	for name, serve := range map[string]func(*testing.T) (url, dir string){
		"local": func(t *testing.T) (string, string) {
			dir := t.TempDir()
			return dir, dir
		},
		"ftp": func(t *testing.T) (string, string) {
			s := testbed.Vsftpd(t, testbed.VsftpdOptions{Writable: true})
			return s.URL, s.Dir
		},
	} {
		t.Run("to "+name, func(t *testing.T) {
			t.Parallel()
			source := testbed.Nginx(t)
			to, dir := serve(t)
			dir = filepath.Join(dir, "mirror")
			lastYear := time.Now().AddDate(-1, 0, 0).Truncate(time.Minute)
			want := map[string]string{"a b#1": "odd", "empty": "", "deep/er/large": strings.Repeat("x", 600_000), "deep/other": strings.Repeat("y", 600_000)}
			for name, text := range want {
				writeAt(t, filepath.Join(source.Dir, name), text, lastYear)
			}
			// The budget holds only one of the large files.
			site := openSite(t, sluice.Options{Budget: 1e6})
			request := sluice.CopyRequest{Dataset: sluice.Dataset{Sources: []string{source.URL}}, To: strings.TrimSuffix(to, "/") + "/mirror"}
			expect := func(wantCopied, wantSkipped int64) {
				t.Helper()
				copied, skipped, err := copyAll(t, site, request)
				if copied != wantCopied || skipped != wantSkipped || err != nil {
					t.Fatalf("copied %d and skipped %d (%v), want %d and %d", copied, skipped, err, wantCopied, wantSkipped)
				}
				if got := readTree(t, dir); !maps.Equal(got, want) {
					t.Fatalf("the mirror has %q", slices.Sorted(maps.Keys(got)))
				}
			}
			expect(4, 0)
			if info, err := os.Stat(filepath.Join(dir, "a b#1")); err != nil || !info.ModTime().Equal(lastYear) {
				t.Errorf("the copy is dated %v (%v), want %v", info.ModTime(), err, lastYear)
			}
			expect(0, 4)

			want["a b#1"] = "new"
			writeAt(t, filepath.Join(source.Dir, "a b#1"), "new", lastYear.AddDate(0, 1, 0))
			if err := os.Remove(filepath.Join(dir, "deep/other")); err != nil {
				t.Fatal(err)
			}
			expect(2, 2)
		})
	}
}

// A local file gets its name by a link, and loses its temporary name in a second step. A kill may fall between the two.
func TestACopyClearsAwayTheTemporaryNameOfAFileThatHasArrived(t *testing.T) {
	t.Parallel()
	source, to := t.TempDir(), t.TempDir()
	anHourAgo := time.Now().Add(-time.Hour)
	want := map[string]string{"deep/interrupted": "one", "deep/finished": "two"}
	for name, text := range want {
		writeAt(t, filepath.Join(source, name), text, anHourAgo)
		writeAt(t, filepath.Join(to, name), text, anHourAgo)
	}
	temporary := filepath.Join(to, "deep", upload.TemporaryName("deep/interrupted"))
	if err := os.Link(filepath.Join(to, "deep/interrupted"), temporary); err != nil {
		t.Fatal(err)
	}
	request := sluice.CopyRequest{Dataset: sluice.Dataset{Sources: []string{source}}, To: to}
	_, skipped, err := copyAll(t, openSite(t, sluice.Options{}), request)
	if got := readTree(t, to); err != nil || skipped != 1 || !maps.Equal(got, want) {
		t.Errorf("skipped %d (%v), and the mirror has %q", skipped, err, got)
	}
}

func TestACopyReplacesANewerFileOnlyIfToldTo(t *testing.T) {
	t.Parallel()
	source, to := t.TempDir(), t.TempDir()
	writeAt(t, filepath.Join(source, "notes"), "theirs", time.Now().Add(-time.Hour))
	writeFile(t, filepath.Join(to, "notes"), "my own work")
	site := openSite(t, sluice.Options{})
	request := sluice.CopyRequest{Dataset: sluice.Dataset{Sources: []string{source}}, To: to}
	if _, _, err := copyAll(t, site, request); !errors.Is(err, sluice.ErrTasksFailed) || readTree(t, to)["notes"] != "my own work" {
		t.Errorf("got %v, and %q", err, readTree(t, to))
	}
	request.Overwrite = true
	if _, _, err := copyAll(t, site, request); err != nil || readTree(t, to)["notes"] != "theirs" {
		t.Errorf("with Overwrite, got %v, and %q", err, readTree(t, to))
	}
}

func TestACopyIsCheckedAgainstAListsDigests(t *testing.T) {
	t.Parallel()
	source, to := t.TempDir(), t.TempDir()
	const md5OfGood = "755f85c2723bb39381c7379a604160d8"
	writeFile(t, filepath.Join(source, "good"), "good")
	writeFile(t, filepath.Join(source, "damaged"), "g00d")
	writeFile(t, filepath.Join(source, "MD5SUMS"), md5OfGood+"  good\n"+md5OfGood+"  damaged\n")
	request := sluice.CopyRequest{To: to}
	request.Dataset.Lists = []string{filepath.Join(source, "MD5SUMS")}
	_, _, err := copyAll(t, openSite(t, sluice.Options{}), request)
	if got := readTree(t, to); !errors.Is(err, sluice.ErrTasksFailed) || !maps.Equal(got, map[string]string{"good": "good"}) {
		t.Errorf("got %v, and %q", err, got)
	}
}

func TestCopiesThatCannotBeRightAreRefused(t *testing.T) {
	t.Parallel()
	first, second := numberedFiles(t, 1).Sources[0], numberedFiles(t, 1).Sources[0]
	for name, request := range map[string]sluice.CopyRequest{
		"two files with one path": {Dataset: sluice.Dataset{Sources: []string{first, second}}, To: t.TempDir()},
		"into its own source":     {Dataset: sluice.Dataset{Sources: []string{first}}, To: first + "/inner"},
		"an unknown scheme":       {Dataset: sluice.Dataset{Sources: []string{first}}, To: "bogus://host/"},
	} {
		if _, _, err := copyAll(t, openSite(t, sluice.Options{}), request); !errors.Is(err, model.ErrInvalid) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestACopyFromAListAsksForEachFileOnce(t *testing.T) {
	t.Parallel()
	source, to := t.TempDir(), t.TempDir()
	lastYear := time.Now().AddDate(-1, 0, 0).Truncate(time.Second)
	var gets, heads atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodHead {
			heads.Add(1)
		} else {
			gets.Add(1)
		}
		http.FileServer(http.Dir(source)).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	want := map[string]string{"a.dat": "one", "b.dat": "two", "c.dat": "three"}
	var urls strings.Builder
	for name, text := range want {
		writeAt(t, filepath.Join(source, name), text, lastYear)
		urls.WriteString(server.URL + "/" + name + "\n")
	}
	list := filepath.Join(t.TempDir(), "urls.txt")
	writeFile(t, list, urls.String())
	site := openSite(t, sluice.Options{})
	request := sluice.CopyRequest{To: to}
	request.Dataset.Lists = []string{list}
	expect := func(wantGets, wantHeads int64) {
		t.Helper()
		_, _, err := copyAll(t, site, request)
		if got := readTree(t, to); err != nil || !maps.Equal(got, want) {
			t.Fatalf("got %v, and %q", err, got)
		}
		if gets, heads := gets.Swap(0), heads.Swap(0); gets != wantGets || heads != wantHeads {
			t.Errorf("it took %d GETs and %d HEADs, want %d and %d", gets, heads, wantGets, wantHeads)
		}
	}

	expect(3, 0)
	if info, err := os.Stat(filepath.Join(to, "a.dat")); err != nil || !info.ModTime().Equal(lastYear) {
		t.Errorf("the copy is dated %v (%v), want %v", info.ModTime(), err, lastYear)
	}
	expect(0, 3)
	want["b.dat"] = "TWO"
	writeAt(t, filepath.Join(source, "b.dat"), "TWO", lastYear.Add(time.Hour))
	expect(1, 3)
}
