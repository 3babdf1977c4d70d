package main

import (
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/link"
)

func init() {
	contests["ftp"] = vsftpdContest(testbed.NoTLS)
	contests["ftps"] = vsftpdContest(testbed.ExplicitTLS)
	contests["gsiftp"] = gridContest
}

// fillFTP returns the URL of the files as seen across the link.
func fillFTP(t testing.TB, server *testbed.FTPServer, files fs.FS, l *link.Link) *url.URL {
	if err := os.CopyFS(server.Dir, files); err != nil {
		t.Fatal(err)
	}
	source, err := url.Parse(server.Over(l))
	if err != nil {
		t.Fatal(err)
	}
	return source
}

func vsftpdContest(mode testbed.TLSMode) func(testing.TB, fs.FS, *link.Link) contest {
	return func(t testing.TB, files fs.FS, l *link.Link) contest {
		// Not every tool can resume a TLS session.
		server := testbed.Vsftpd(t, testbed.VsftpdOptions{TLS: mode, Settings: []string{"require_ssl_reuse=NO"}})
		source := fillFTP(t, server, files, l)
		host := source.Host[:len(source.Host)-len(source.Port())-1] // rclone wants the brackets of an IPv6 address
		flags := []string{"--ftp-host", host, "--ftp-port", source.Port(), "--ftp-user", "anonymous", "--ftp-pass", rcloneNoPassword}
		c := contest{source: source.String()}
		if mode != testbed.NoTLS {
			c.env = []string{"X509_CERT_DIR=" + filepath.Dir(server.CA.CertFile)}
			flags = append(flags, "--ftp-explicit-tls", "--no-check-certificate")
		}
		// curl cannot list, so it is told the names.
		names, _ := fs.ReadDir(files, ".")
		curl := []string{"curl", "-sS", "--parallel", "--parallel-immediate", "--parallel-max", "64", "--ftp-method", "nocwd", "--ssl", "--insecure", "--remote-name-all"}
		for _, name := range names {
			curl = append(curl, "ftp://"+source.Host+"/"+name.Name())
		}
		c.rivals = append(rcloneRivals(":ftp:", flags...), rival{"curl, tuned: 64 at once, given the names", curl})
		return c
	}
}

func gridContest(t testing.TB, files fs.FS, l *link.Link) contest {
	server := testbed.GridFTPWithPorts(t, 7000) // globus-url-copy uses one up for each file
	source := fillFTP(t, server, files, l).String()
	c := contest{source: source, env: []string{
		"X509_CERT_DIR=" + filepath.Dir(server.CA.CertFile), "GLOBUS_USAGE_OPTOUT=1",
		"X509_USER_PROXY=" + server.CA.GridProxy(t, testbed.GridUser, time.Now().Add(time.Hour)),
	}}
	add := func(name string, flags ...string) {
		reach := []string{"globus-url-copy", "-r", "-ipv6", "-ss", "/O=Test/CN=localhost"}
		c.rivals = append(c.rivals, rival{name, slices.Concat(reach, flags, []string{source, "file://{dir}/"})})
	}
	add("globus-url-copy")
	for _, streams := range []string{"32", "64"} {
		add("globus-url-copy, tuned: -cc "+streams, "-nodcau", "-cc", streams)
	}
	return c
}
