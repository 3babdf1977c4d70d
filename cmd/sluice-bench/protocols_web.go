package main

import (
	"testing"

	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
)

func init() {
	contests["https"], contests["dav"], contests["s3"] = httpsContest, davContest, s3Contest
}

func httpsContest(t testing.TB, names []string, l *link.Link) contest {
	ca := testbed.NewCA(t)
	s := testbed.NginxTLS(t, ca).Over(t, l)
	c := onDisk(s.URL, s, "X509_CERT_DIR="+ca.CertFile).withRclone(":http:", []string{"--http-url", s.URL, "--ca-cert", ca.CertFile})
	c.fetchers = append(c.fetchers, curlFetcher(s.URL, names, "--cacert", ca.CertFile))
	c.senders = nil // rclone uploads only by WebDAV
	return c
}

func davContest(t testing.TB, _ []string, l *link.Link) contest {
	s := testbed.Apache(t).Over(t, l)
	return onDisk("dav://"+s.Address+"/", s).withRclone(":webdav:", []string{"--webdav-url", s.URL})
}

func s3Contest(t testing.TB, _ []string, l *link.Link) contest {
	s := testbed.MinIO(t)
	address := s.Over(t, l)
	c := contest{url: s.URL, env: testbed.S3Env(address), write: s.Write, read: s.Read}
	return c.withRclone(":s3:"+testbed.S3Bucket+"/",
		[]string{"--s3-provider", "Minio", "--s3-endpoint", "http://" + address, "--s3-access-key-id", testbed.S3Key, "--s3-secret-access-key", testbed.S3Secret},
		"--use-server-modtime", "--s3-no-check-bucket", "--s3-no-head", "--s3-upload-cutoff", "8M", "--s3-upload-concurrency", "16")
}
