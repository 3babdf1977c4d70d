package main

import (
	"net/url"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/wire"
)

func parseURL(t testing.TB, location string) *url.URL {
	u, err := url.Parse(location)
	must(t, err)
	return u
}

func vsftpdContest(mode testbed.TLSMode) contestMaker {
	return func(t testing.TB, names []string, far *wire.End) contest {
		// Not every tool can resume a TLS session.
		options := testbed.VsftpdOptions{TLS: mode, Writable: true, Settings: []string{"require_ssl_reuse=NO"}}
		server := testbed.At(t, far, func() *testbed.FTPServer { return testbed.Vsftpd(t, options) })
		c := onDisk(server.URL, server.Server)
		u := parseURL(t, c.url)
		flags := []string{"--ftp-host", u.Hostname(), "--ftp-port", u.Port(), "--ftp-user", "anonymous", "--ftp-pass", rcloneNoPassword}
		if mode != testbed.NoTLS {
			c.env = []string{"X509_CERT_DIR=" + filepath.Dir(server.CA.CertFile)}
			flags = append(flags, "--ftp-explicit-tls", "--no-check-certificate")
		}
		c = c.withRclone(":ftp:", flags)
		c.fetchers = append(c.fetchers, curlFetcher("ftp://"+u.Host+"/", names, "--ftp-method", "nocwd", "--ssl", "--insecure"))
		return c
	}
}

func gridContest(t testing.TB, _ []string, far *wire.End) contest {
	const ports = 7000 // globus-url-copy uses one up for each file.
	server := testbed.At(t, far, func() *testbed.FTPServer { return testbed.GridFTPWithPorts(t, ports) })
	c := onDisk(server.URL, server.Server, "X509_CERT_DIR="+filepath.Dir(server.CA.CertFile), "GLOBUS_USAGE_OPTOUT=1",
		"X509_USER_PROXY="+server.CA.GridProxy(t, testbed.GridUser, time.Now().Add(time.Hour)))
	enter := func(name string, flags ...string) {
		command := append([]string{"globus-url-copy", "-r", "-subject", "/O=Test/CN=localhost"}, flags...)
		c.fetchers = append(c.fetchers, rival{name, slices.Concat(command, []string{c.url, "file://{dir}/"})})
		c.senders = append(c.senders, rival{name, slices.Concat(command, []string{"-create-dest", "file://{from}/", c.url + "{to}/"})})
	}
	enter("globus-url-copy")
	for _, streams := range []string{"32", "64"} {
		enter("globus-url-copy, tuned: -cc "+streams, "-nodcau", "-cc", streams)
	}
	return c
}
