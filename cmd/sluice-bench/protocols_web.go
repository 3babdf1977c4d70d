package main

import (
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/wire"
)

type nginxStarter func(t testing.TB, ca testbed.Identity, directives ...string) testbed.Server

func httpsContest(start nginxStarter) contestMaker {
	return func(t testing.TB, names []string, far *wire.End) contest {
		ca := testbed.NewCA(t)
		s := testbed.At(t, far, func() testbed.Server { return start(t, ca) })
		c := onDisk(s.URL, s, "X509_CERT_DIR="+ca.CertFile)
		c = c.withRclone(":http:", []string{"--http-url", s.URL, "--ca-cert", ca.CertFile})
		c.fetchers = append(c.fetchers, curlFetcher(s.URL, names, "--cacert", ca.CertFile))
		c.senders = nil // rclone uploads only by WebDAV.
		return c
	}
}

func davContest(t testing.TB, _ []string, far *wire.End) contest {
	s := testbed.At(t, far, func() testbed.Server { return testbed.Apache(t) })
	return onDisk("dav://"+s.Address+"/", s).withRclone(":webdav:", []string{"--webdav-url", s.URL})
}

func s3Contest(t testing.TB, _ []string, far *wire.End) contest {
	s := testbed.MinIOAt(t, far)
	address := s.Address
	env := append(testbed.S3Env(address), "AWS_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true")
	c := contest{url: s.URL, env: env, write: s.Write, read: s.Read}
	reach := []string{
		"--s3-provider", "Minio", "--s3-endpoint", "http://" + address,
		"--s3-access-key-id", testbed.S3Key, "--s3-secret-access-key", testbed.S3Secret,
	}
	c = c.withRclone(":s3:"+testbed.S3Bucket+"/", reach,
		"--use-server-modtime", "--s3-no-check-bucket", "--s3-no-head", "--s3-upload-cutoff", "8M", "--s3-upload-concurrency", "16")

	const name = "s5cmd, tuned: 256 workers, 16 parts"
	s5cmd := []string{"s5cmd", "--endpoint-url", "http://" + address, "--log", "error", "cp", "--concurrency", "16", "--part-size", "5"}
	c.fetchers = append(c.fetchers, rival{name, slices.Concat(s5cmd, []string{s.URL + "*", "{dir}/"})})
	c.senders = append(c.senders, rival{name, slices.Concat(s5cmd, []string{"{from}/", s.URL + "{to}/"})})
	return c
}
