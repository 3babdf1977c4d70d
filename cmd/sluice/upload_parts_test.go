package main

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// A window far below a part keeps most of each on our side of the link for a while.
var narrowLink = link.Shape{RTT: 4 * time.Millisecond, Window: 256 << 10}

// sendingParts starts to upload one file of some parts, over a link.
func sendingParts(t *testing.T, u *user, to destination, parts int, flags ...string) (p *process, want map[string]string) {
	t.Helper()
	content := string(seeded(1, parts*remote.SmallestPart+1))
	u.write("in/large", content)
	u.env = append(u.env, to.env...)
	args := append([]string{"run", "in", "--upload-to", to.url, "--shell", "cp {} {out}"}, flags...)
	return u.start(args...), map[string]string{"large": content}
}

func TestUploadInPartsSendsAgainOnlyWhatWasCutOff(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"s3", "sftp", "gsiftp"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const parts = 6
			l := newLink(t, narrowLink)
			to := destinations[name](t, l)
			p, want := sendingParts(t, newUser(t), to, parts, "--max-streams", "1")
			testbed.Await(t, "over half has crossed", func() bool { return l.Counts().Up > (parts/2+0.5)*remote.SmallestPart })
			l.Reset()
			p.wait(0)
			to.holds(t, want)
			if carried := l.Counts().Up; carried > (parts+2)*remote.SmallestPart {
				t.Errorf("%v crossed the link for a file of %v", carried, model.Bytes(len(want["large"])))
			}
		})
	}
}

func TestUploadInPartsThatIsStoppedLeavesNothing(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	s, l := testbed.MinIO(t), newLink(t, link.Shape{RTT: 20 * time.Millisecond, Window: 1000})
	p, _ := sendingParts(t, newUser(t), destination{url: s.URL, env: testbed.S3Env(s.Over(t, l))}, 3)
	begun := func() (uploads int) {
		for range s.Client.ListIncompleteUploads(t.Context(), testbed.S3Bucket, "large", true) {
			uploads++
		}
		return uploads
	}
	testbed.Await(t, "parts are crossing", func() bool { return l.Counts().Up > 50e3 })
	if begun() != 1 {
		t.Fatal("the upload is not in parts")
	}
	p.signal(syscall.SIGTERM)
	p.wait(130)
	if begun() != 0 {
		t.Error("its parts are left behind")
	}
}

func TestGridFTPDataThatIsSpoiltOnTheWayIsSentAgain(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]int{"whole": 100_000, "in parts": 2 * remote.SmallestPart} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, l := testbed.GridFTP(t), newLink(t, link.Shape{})
			u, _ := gridUser(t, server)
			far := server.Over(l)
			u.write("in/file", string(seeded(1, size)))
			l.Spoil()
			u.run(0, "run", "in", "--upload-to", far, "--", "cp", "{}", "{out}")
			l.Spoil()
			u.startSums(far + "file").wait(0).summed(os.DirFS(u.path("in")))
			if c := l.Counts(); int(c.Up) < 2*size || int(c.Down) < 2*size {
				t.Errorf("a file of %d bytes did not cross twice each way: %+v", size, c)
			}
		})
	}
}
