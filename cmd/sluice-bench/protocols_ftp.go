package main

import (
	"net/url"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
)

func init() {
	contests["ftp"] = vsftpdContest(testbed.NoTLS)
	contests["ftps"] = vsftpdContest(testbed.ExplicitTLS)
	contests["gsiftp"] = gridContest
}

func parseURL(t testing.TB, location string) *url.URL {
	u, err := url.Parse(location)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func vsftpdContest(mode testbed.TLSMode) func(testing.TB, []string, *link.Link) contest {
	return func(t testing.TB, names []string, l *link.Link) contest {
		// Not every tool can resume a TLS session.
		server := testbed.Vsftpd(t, testbed.VsftpdOptions{TLS: mode, Writable: true, Settings: []string{"require_ssl_reuse=NO"}})
		c := onDisk(server.Over(l), server.Server)
		u := parseURL(t, c.url)
		host := u.Host[:len(u.Host)-len(u.Port())-1] // rclone wants the brackets of an IPv6 address
		flags := []string{"--ftp-host", host, "--ftp-port", u.Port(), "--ftp-user", "anonymous", "--ftp-pass", rcloneNoPassword}
		if mode != testbed.NoTLS {
			c.env = []string{"X509_CERT_DIR=" + filepath.Dir(server.CA.CertFile)}
			flags = append(flags, "--ftp-explicit-tls", "--no-check-certificate")
		}
		c = c.withRclone(":ftp:", flags)
		c.fetchers = append(c.fetchers, curlFetcher("ftp://"+u.Host+"/", names, "--ftp-method", "nocwd", "--ssl", "--insecure"))
		return c
	}
}

func gridContest(t testing.TB, _ []string, l *link.Link) contest {
	server := testbed.GridFTPWithPorts(t, 7000) // globus-url-copy uses one up for each file
	c := onDisk(server.Over(l), server.Server, "X509_CERT_DIR="+filepath.Dir(server.CA.CertFile), "GLOBUS_USAGE_OPTOUT=1",
		"X509_USER_PROXY="+server.CA.GridProxy(t, testbed.GridUser, time.Now().Add(time.Hour)))
	enter := func(name string, flags ...string) {
		command := append([]string{"globus-url-copy", "-r", "-ipv6", "-subject", "/O=Test/CN=localhost"}, flags...)
		c.fetchers = append(c.fetchers, rival{name, slices.Concat(command, []string{c.url, "file://{dir}/"})})
		c.senders = append(c.senders, rival{name, slices.Concat(command, []string{"-create-dest", "file://{from}/", c.url + "{to}/"})})
	}
	enter("globus-url-copy")
	for _, streams := range []string{"32", "64"} {
		enter("globus-url-copy, tuned: -cc "+streams, "-nodcau", "-cc", streams)
	}
	return c
}
