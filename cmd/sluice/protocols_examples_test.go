package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
)

func TestProtocolsExamples(t *testing.T) {
	t.Parallel()
	testExamples(t, "docs/protocols.md", exampleTests{
		"Where your secrets go": func(t *testing.T, u *user, examples []example) {
			s := tokenServer(t, u, testbed.NewCA(t))
			u.write("replicas.txt", s.URL+"data\n")
			u.write("scan", "#!/bin/sh\ncat \"$1\"\n")
			u.follow(examples[0].with("*.example.org", "*.0.0.1")).wait(0).shows("data")
		},
		"Headers": func(t *testing.T, u *user, examples []example) {
			s := testbed.Nginx(t, `if ($http_x_auth_token != hush) { return 403; }`)
			s.Write(t, "cohort/a", []byte("reads"))
			u.write("token.txt", "X-Auth-Token: hush\n")
			u.write("scan", "#!/bin/sh\ncat \"$1\"\n")
			u.follow(examples[0].with("https://data.example.org/", s.URL)).wait(0).shows("reads")
		},
		"S3": func(t *testing.T, u *user, examples []example) {
			s, ca := testbed.MinIO(t), testbed.NewCA(t)
			front := testbed.NginxTLS(t, ca, "location / { proxy_set_header Host $http_host; proxy_pass http://"+s.Address+"; }")
			s.Write(t, "2024/a.fits", []byte("image"))
			s.Write(t, "2024/notes.txt", []byte("notes"))
			u.write("reduce", "#!/bin/sh\ncat \"$1\"\n")
			u.env = append(append(u.env, testbed.S3Env(s.Address)...), "AWS_CA_BUNDLE="+ca.CertFile)
			example := examples[0].with("https://objects.example.org", front.URL).with("s3://survey/", s.URL)
			u.follow(example).wait(0).says("1 done").shows("image")
		},
		"Uploads": func(t *testing.T, u *user, examples []example) {
			source, s := testbed.Vsftpd(t, testbed.VsftpdOptions{}), testbed.MinIO(t)
			source.Write(t, "survey/a.fits", []byte("image"))
			u.write("reduce", "#!/bin/sh\ncp \"$1\" \"$2\"\n")
			u.env = append(u.env, testbed.S3Env(s.Address)...)
			u.follow(examples[0].at(source.URL).with("s3://results/", s.URL)).wait(0)
			if got, err := s.Read("survey/a.csv"); string(got) != "image" {
				t.Errorf("the result is %q, %v", got, err)
			}
		},
	})
}

func TestFTPExamples(t *testing.T) {
	t.Parallel()
	testExamples(t, "docs/ftp.md", exampleTests{
		"FTP, FTPS and GridFTP": func(t *testing.T, u *user, examples []example) {
			plain, grid := testbed.Vsftpd(t, testbed.VsftpdOptions{}), testbed.GridFTP(t)
			plain.Write(t, "survey/a.fits", []byte("image"))
			grid.Write(t, "store/run7/a", []byte("events"))
			u.write("reduce", "#!/bin/sh\ncat \"$1\"\n")
			u.write("scan", u.read("reduce"))
			u.follow(examples[0].line("survey").at(plain.URL)).wait(0).shows("image")

			// The authority is in its usual place.
			home := strings.TrimPrefix(u.env[0], "HOME=")
			u.program("voms-proxy-init", fmt.Sprintf(`mkdir %[1]q && ln -s %q %[1]q/certificates && cp %[3]q "$X509_USER_PROXY"`,
				home+"/.globus", filepath.Dir(grid.CA.CertFile), grid.CA.GridProxy(t, testbed.GridUser, time.Now().Add(time.Hour))))
			u.env = append(u.env, "X509_CERT_DIR=", "X509_USER_PROXY="+u.path("proxy"))
			u.follow(examples[0].line("gsiftp").at(grid.URL)).wait(0).shows("events")
		},
	})
}
