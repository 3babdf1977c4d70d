package main

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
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
			// A server may be renaming the file, which is then missing and not empty.
			if content, err := os.ReadFile(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
				files[name] = string(content)
			}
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
func toEachDestination(t *testing.T, shape link.Shape, test func(t *testing.T, to destination)) {
	t.Parallel()
	for name, start := range destinations {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var l *link.Link
			if shape != (link.Shape{}) {
				l = newLink(t, shape)
			}
			test(t, start(t, l))
		})
	}
}

func (d destination) holds(t *testing.T, want map[string]string) {
	t.Helper()
	if got := d.files(); !maps.Equal(got, want) {
		t.Errorf("the destination has %.20q, want %.20q", got, want)
	}
}

// newUser returns a user who can log in to the destination.
func (d destination) newUser(t *testing.T) *user {
	u := newUser(t)
	u.env = append(u.env, d.env...)
	return u
}

// in returns one folder of the destination, which need not exist yet.
func (d destination) in(folder string) destination {
	return destination{
		url:   strings.TrimSuffix(d.url, "/") + "/" + folder,
		env:   d.env,
		write: func(t testing.TB, name string, content []byte) { d.write(t, folder+"/"+name, content) },
		files: func() map[string]string {
			files := map[string]string{}
			for name, content := range d.files() {
				if below, inside := strings.CutPrefix(name, folder+"/"); inside {
					files[below] = content
				}
			}
			return files
		},
	}
}
