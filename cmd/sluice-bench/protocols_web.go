package main

import (
	"io/fs"
	"os"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/link"
)

func init() {
	contests["https"], contests["dav"], contests["s3"] = httpsContest, davContest, s3Contest
}

func fill(t testing.TB, dir string, files fs.FS) {
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
}

func httpsContest(t testing.TB, files fs.FS, l *link.Link) contest {
	ca := testbed.NewCA(t)
	s := testbed.NginxTLS(t, ca).Over(t, l)
	fill(t, s.Dir, files)
	curl := []string{"curl", "-sS", "--parallel", "--parallel-immediate", "--parallel-max", "64", "--cacert", ca.CertFile, "--remote-name-all"}
	names, _ := fs.ReadDir(files, ".")
	for _, name := range names {
		curl = append(curl, s.URL+name.Name())
	}
	return contest{
		source: s.URL, env: []string{"X509_CERT_DIR=" + ca.CertFile},
		rivals: append(rcloneRivals(":http:", "--http-url", s.URL, "--ca-cert", ca.CertFile), rival{"curl, tuned: 64 at once, given the names", curl}),
	}
}

func davContest(t testing.TB, files fs.FS, l *link.Link) contest {
	s := testbed.Apache(t).Over(t, l)
	fill(t, s.Dir, files)
	return contest{source: "dav://" + s.Address + "/", rivals: rcloneRivals(":webdav:", "--webdav-url", s.URL)}
}

func s3Contest(t testing.TB, files fs.FS, l *link.Link) contest {
	s := testbed.MinIO(t)
	names, _ := fs.ReadDir(files, ".")
	for _, name := range names {
		content, _ := fs.ReadFile(files, name.Name())
		s.Write(t, name.Name(), content)
	}
	address := s.Over(t, l)
	c := contest{
		source: s.URL, env: testbed.S3Env(address),
		rivals: rcloneRivals(":s3:"+testbed.S3Bucket, "--s3-provider", "Minio", "--s3-endpoint", "http://"+address,
			"--s3-access-key-id", testbed.S3Key, "--s3-secret-access-key", testbed.S3Secret),
	}
	for i := 1; i < len(c.rivals); i++ {
		c.rivals[i].command = append(c.rivals[i].command, "--use-server-modtime", "--s3-no-check-bucket")
	}
	return c
}
