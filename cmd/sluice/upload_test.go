package main

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
)

// A destination is a real server that takes uploads.
type destination struct {
	url   string
	env   []string
	write func(t testing.TB, name string, content []byte)
	// files returns everything that is there, temporary files included.
	files func() map[string]string
}

func filesIn(dir string) map[string]string {
	files := map[string]string{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !strings.HasPrefix(name, ".DAV") {
			content, _ := os.ReadFile(filepath.Join(dir, name))
			files[name] = string(content)
		}
		return nil
	})
	return files
}

func onDisk(url string, s testbed.Server, env ...string) destination {
	return destination{url, env, s.Write, func() map[string]string { return filesIn(s.Dir) }}
}

// destinations are reached over a link, so that uploads take long enough to be interrupted, or directly if that is nil.
var destinations = map[string]func(*testing.T, *link.Link) destination{
	"local": func(t *testing.T, _ *link.Link) destination {
		dir := t.TempDir()
		return onDisk(dir, testbed.Server{Dir: dir})
	},
	"davs": func(t *testing.T, l *link.Link) destination {
		ca := testbed.NewCA(t)
		s := testbed.ApacheTLS(t, ca).Over(t, l)
		return onDisk("davs://"+s.Address, s, "X509_CERT_DIR="+ca.CertFile)
	},
	"http": func(t *testing.T, l *link.Link) destination {
		s := testbed.Nginx(t, "dav_methods PUT; create_full_put_path on;").Over(t, l)
		return onDisk(s.URL, s)
	},
	"sftp": func(t *testing.T, l *link.Link) destination {
		s := testbed.SSHD(t).Over(t, l)
		return onDisk(s.URL, s.Server, "HOME="+s.Home, "SSH_AUTH_SOCK=")
	},
	"ftp": func(t *testing.T, l *link.Link) destination {
		s := testbed.Vsftpd(t, testbed.VsftpdOptions{Writable: true})
		return onDisk(s.Over(l), testbed.Server{Dir: s.Dir})
	},
	"ftps": func(t *testing.T, l *link.Link) destination {
		s := testbed.Vsftpd(t, testbed.VsftpdOptions{Writable: true, TLS: testbed.ExplicitTLS})
		return onDisk(s.Over(l), testbed.Server{Dir: s.Dir}, "X509_CERT_DIR="+s.CA.CertFile)
	},
	"gsiftp": func(t *testing.T, l *link.Link) destination {
		testbed.Slow(t)
		s := testbed.GridFTPWithPorts(t, 1500)
		return onDisk(s.Over(l), testbed.Server{Dir: s.Dir},
			"X509_CERT_DIR="+s.CA.CertFile, "X509_USER_PROXY="+s.CA.GridProxy(t, testbed.GridUser, time.Now().Add(time.Hour)))
	},
	"s3": func(t *testing.T, l *link.Link) destination {
		testbed.Slow(t)
		s := testbed.MinIO(t)
		return destination{s.URL, testbed.S3Env(s.Over(t, l)), s.Write, func() map[string]string {
			files := map[string]string{}
			for info := range s.Client.ListObjectsIter(t.Context(), testbed.S3Bucket, minio.ListObjectsOptions{Recursive: true}) {
				if content, err := s.Read(info.Key); err == nil {
					files[info.Key] = string(content)
				}
			}
			return files
		}}
	},
}

func newLink(t *testing.T, shape link.Shape) *link.Link {
	l := link.New(shape)
	t.Cleanup(l.Close)
	return l
}

// toEachDestination uses no link if the shape is zero.
func toEachDestination(t *testing.T, shape link.Shape, test func(t *testing.T, u *user, to destination), except ...string) {
	t.Parallel()
	for name, start := range destinations {
		if slices.Contains(except, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var l *link.Link
			if shape != (link.Shape{}) {
				l = newLink(t, shape)
			}
			u, to := newUser(t), start(t, l)
			u.env = append(u.env, to.env...)
			test(t, u, to)
		})
	}
}

func (d destination) holds(t *testing.T, want map[string]string) {
	t.Helper()
	if got := d.files(); !maps.Equal(got, want) {
		t.Errorf("the destination has %.20q, want %.20q", got, want)
	}
}

func TestUploadSendsEverythingUnderOut(t *testing.T) {
	toEachDestination(t, link.Shape{}, func(t *testing.T, u *user, to destination) {
		want := map[string]string{}
		for i, name := range []string{"plain", "a b#1%+.dat", "-données", "large"} {
			content := string(seeded(byte(i), 1+i*i*200_000))
			u.write("in/"+name, content)
			want["new/"+name], want["new/deep/er/"+name+".empty"] = content, ""
		}
		u.run(0, "run", "in", "--upload-to", strings.TrimSuffix(to.url, "/")+"/new",
			"--shell", "cp {} {out}/{/} && mkdir -p {out}/deep/er && touch {out}/deep/er/{/}.empty && touch {scratch}/private")
		to.holds(t, want)
		for name := range filesIn(u.path(".sluice")) {
			if !strings.HasPrefix(name, "sluice.") && name != ".gitignore" && name != "CACHEDIR.TAG" {
				t.Errorf("%s is left in the staging directory", name)
			}
		}
	})
}

func TestUploadOverwritesOnlyWhenTold(t *testing.T) {
	toEachDestination(t, link.Shape{}, func(t *testing.T, u *user, to destination) {
		for _, name := range []string{"free", "taken", "same"} {
			u.write("in/"+name, "ours")
		}
		to.write(t, "taken", []byte("them"))
		to.write(t, "same", []byte("ours"))
		args := []string{"run", "in", "--upload-to", to.url, "--retries", "1", "--stdout", "{out}/{/}", "--shell", "cat {}"}
		for range 2 { // having tried gives no right to the name
			u.run(1, args...).says("--overwrite", "1 of 3 tasks failed")
			to.holds(t, map[string]string{"free": "ours", "taken": "them", "same": "ours"})
		}
		u.run(0, append(args, "--overwrite")...)
		to.holds(t, map[string]string{"free": "ours", "taken": "ours", "same": "ours"})
	})
}

// Each attempt writes different bytes, so only the record of claims can show that a file is the task's own.
func TestUploadSurvivesKills(t *testing.T) {
	testbed.Slow(t)
	toEachDestination(t, link.Shape{RTT: 4 * time.Millisecond, Rate: 5e6}, func(t *testing.T, u *user, to destination) {
		// The kills are shared among the destinations.
		kills := testbed.Rounds(24, 200)/len(destinations) + 1
		tasks := 8 * kills
		for i := range tasks {
			u.write(fmt.Sprint("in/f", i), string(seeded(byte(i), 100_000)))
		}
		args := []string{"run", "in", "--jobs", "2", "--scratch", "1MB", "--upload-to", to.url, "--shell", "echo $$ > {out}/{/}.pid; cp {} {out}/{/}"}
		for kill := range kills {
			p := u.start(args...)
			testbed.Await(t, "more has arrived", func() bool { return len(to.files()) > kill*14 })
			p.signal(syscall.SIGKILL)
			<-p.exited
			for name, content := range to.files() {
				if input := u.read("in/" + name); input != "" && content != input {
					t.Fatalf("%s can be seen with %d of its bytes", name, len(content))
				}
			}
		}
		u.run(0, args...)
		files := to.files()
		for i := range tasks {
			if name := fmt.Sprint("f", i); files[name] != u.read("in/"+name) || files[name+".pid"] == "" {
				t.Errorf("the outputs of %s have not arrived", name)
			}
		}
		if len(files) != 2*tasks {
			t.Errorf("the destination has %q", slices.Sorted(maps.Keys(files)))
		}
	})
}

func TestUploadOfOneNameByTwoTasksIsRefused(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("in/a/x", "first")
	u.write("in/b/x", "other")
	u.run(1, "run", "in", "--upload-to", "results", "--overwrite", "--", "cp", "{}", "{out}").says("has written the same name", "1 of 2 tasks failed")
}

func TestUploadLeavesOutFailedTasksAndLinksToElsewhere(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("in/x", "input")
	u.write("secret", "private")
	u.run(1, "run", "in", "--upload-to", "results", "--shell", "cp {} {out}; false")
	u.run(1, "run", "in", "--upload-to", "results", "--shell", "ln -s $PWD/secret {out}/x").says("{out}/x cannot be uploaded")
	if files := filesIn(u.path("results")); len(files) > 0 {
		t.Errorf("the destination has %q", files)
	}
}

func TestUploadMistakesAreNamed(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("in/x", "input")
	u.run(2, "run", "in", "--upload-to", "results", "--", "cat").says("nothing would be uploaded")
	u.run(2, "run", "in", "--overwrite", "--", "cat").says("--upload-to")
	u.run(2, "run", "in", "--upload-to", "gopher://127.0.0.1/", "--", "cp", "{}", "{out}").says("gopher")
	u.run(2, "run", "in", "--upload-to", "results/{/.}", "--", "cp", "{}", "{out}").says("one directory")
	dead := fmt.Sprintf("dav://alice:hush@127.0.0.1:%d/", testbed.FreePort(t))
	u.run(2, "run", "in", "--upload-to", dead, "--shell", "sleep 600; cp {} {out}").says("cannot reach").hides("hush")
}

// memoryServer takes PUTs, once admit lets it, and keeps what that returns.
func memoryServer(t *testing.T, admit func(r *http.Request, content []byte) []byte) (url string, files *sync.Map) {
	files = new(sync.Map)
	return alsoServe(t, func(w http.ResponseWriter, r *http.Request, _ int64) {
		if r.Method == http.MethodPut {
			content, _ := io.ReadAll(r.Body)
			files.Store(r.URL.Path, admit(r, content))
		} else if content, ok := files.Load(r.URL.Path); ok {
			serveVersion(w, r, "v", content.([]byte))
		} else {
			http.NotFound(w, r)
		}
	}), files
}

func TestUploadThatArrivesShortIsNotDone(t *testing.T) {
	t.Parallel()
	url, _ := memoryServer(t, func(_ *http.Request, content []byte) []byte { return content[1:] })
	u := newUser(t)
	u.write("in/x", "input")
	u.run(1, "run", "in", "--upload-to", url, "--overwrite", "--", "cp", "{}", "{out}").says("not the 5 bytes that were sent")
}

func TestUploadToASlowDestinationHoldsTheRunBack(t *testing.T) {
	t.Parallel()
	const tasks, slots = 12, 2
	for name, flags := range map[string][]string{"declared": {"--scratch", "10MB", "--budget", "45MB"}, "undeclared": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			var arrived, mostAhead atomic.Int64
			var inTurn sync.Mutex
			started := func() int64 { return int64(strings.Count(u.read("started"), "\n")) }
			url, _ := memoryServer(t, func(r *http.Request, content []byte) []byte {
				inTurn.Lock()
				defer inTurn.Unlock()
				// Slots must come free while uploads wait.
				testbed.Await(t, "tasks run ahead of uploads", func() bool {
					return started() >= min(tasks, arrived.Load()+2*slots) || r.Context().Err() != nil
				})
				time.Sleep(50 * time.Millisecond)
				mostAhead.Store(max(mostAhead.Load(), started()-arrived.Load()))
				arrived.Add(1)
				return content
			})
			for i := range tasks {
				u.write(fmt.Sprint("in/f", i), "input")
			}
			u.run(0, append([]string{"run", "in", "--jobs", fmt.Sprint(slots), "--upload-to", url,
				"--shell", "echo >> started; head -c 9000000 /dev/zero > {out}/{/}"}, flags...)...)
			if arrived.Load() != tasks || mostAhead.Load() > 2*slots {
				t.Errorf("%d outputs arrived, and up to %d were on the disk at once", arrived.Load(), mostAhead.Load())
			}
		})
	}
}
