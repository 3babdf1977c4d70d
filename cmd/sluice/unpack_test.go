package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
)

func TestTheArchivesPage(t *testing.T) {
	t.Parallel()
	follow := func(t *testing.T, u *user, e example) *process {
		web := testbed.Nginx(t)
		web.Write(t, "images.zip", testbed.Pack(t, "images.zip",
			testbed.Member{Name: "train/cat.jpg", Content: []byte("cat\n")},
			testbed.Member{Name: "train/dog.jpg", Content: []byte("dog\n")},
			testbed.Member{Name: "README", Content: []byte("no image\n")}))
		u.program("classify", `cat "$1"`)
		return u.follow(e.at(web.URL)).wait(0).says("2 done")
	}
	testExamples(t, "docs/archives.md", exampleTests{
		"Archives": func(t *testing.T, u *user, examples []example) {
			follow(t, u, examples[0])
			u.holds("labels/images.zip/train/cat.jpg.txt", []byte("cat\n"))
		},
		"Naming members in a list": func(t *testing.T, u *user, examples []example) {
			if said := follow(t, u, examples[0]).stdout.String(); !strings.Contains(said, "dog\n") {
				t.Errorf("it printed %q", said)
			}
		},
	})
}

func TestUnpackingOverSFTPAndS3(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) (url string, env []string, write func(testing.TB, string, []byte)){
		"sftp": func(t *testing.T) (string, []string, func(testing.TB, string, []byte)) {
			s := testbed.SSHD(t)
			return s.URL, []string{"HOME=" + s.Home, "SSH_AUTH_SOCK="}, s.Write
		},
		"s3": func(t *testing.T) (string, []string, func(testing.TB, string, []byte)) {
			s := testbed.MinIO(t)
			return s.URL, testbed.S3Env(s.Address), s.Write
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, env, write := start(t)
			u := newUser(t)
			u.env = append(u.env, env...)
			members := []testbed.Member{{Name: "a", Content: seeded(1, 2e6)}, {Name: "b", Content: seeded(2, 100)}}
			archives := []string{"x.zip", "x.tar", "x.tar.gz"}
			for _, archive := range archives {
				write(t, archive, testbed.Pack(t, archive, members...))
			}
			// The second epoch takes the members of the plain tar by their ranges.
			u.run(0, "run", url, "--unpack", "--budget", "3MB", "--epochs", "2", "--shell", "mkdir -p $(dirname {path}); cat {} >> {path}")
			for _, archive := range archives {
				for _, m := range members {
					u.holds(archive+"/"+m.Name, bytes.Repeat(m.Content, 2))
				}
			}
		})
	}
}

func TestUnpackingIsKilledAndCarriesOn(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	server, u, random := testbed.Nginx(t), newUser(t), rand.New(rand.NewPCG(1, 1))
	var paths []string
	for _, archive := range []string{"a.tar", "b.tar.zst", "c.zip"} {
		var members []testbed.Member
		for i := range 12 {
			// Some members are held in memory by a pass, and some go straight to disk.
			content := make([]byte, []int{1e3, 3e6, 5e6}[i%3])
			copy(content, archive+fmt.Sprint(i))
			members = append(members, testbed.Member{Name: fmt.Sprint(i), Content: content})
			paths = append(paths, fmt.Sprint(archive, "/", i))
			u.write("want/"+paths[len(paths)-1], string(content))
		}
		server.Write(t, archive, testbed.Pack(t, archive, members...))
	}
	args := []string{"run", server.URL, "--unpack", "--budget", "12MB", "--jobs", "2", "--stdout", "out/{path}",
		"--shell", `echo {#} >> started; cmp {} want/{path}; echo {path}`}
	u.watchBudget(12e6)
	for range 6 {
		done := map[string]bool{}
		for _, number := range u.inJournal(`SELECT number FROM tasks WHERE state = 'done'`) {
			done[number] = true
		}
		u.write("started", "")
		p, starts := u.start(args...), min(2+random.IntN(6), len(paths)-len(done))
		testbed.Await(t, "some tasks have started", func() bool { return strings.Count(u.read("started"), "\n") >= starts })
		p.kill()
		for number := range strings.FieldsSeq(u.read("started")) {
			if done[number] {
				t.Fatalf("task %s ran again after its success was committed", number)
			}
		}
	}
	u.run(0, args...)
	for _, path := range paths {
		u.holds("out/"+path, []byte(path+"\n"))
	}
	u.wantNothingStaged()
}
