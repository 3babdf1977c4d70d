package http

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/conformance"
	"github.com/sluice/sluice/transfer/remote"
)

// Both servers read this line as the user "alice" with the password "open sesame".
const htpasswd = "alice:{SHA}W8r/fyL/UzygmbNAjq2HbA67qac=\n"

func passwordFile(t *testing.T) string {
	return testbed.WriteFile(t, filepath.Join(testbed.PublicDir(t), "htpasswd"), []byte(htpasswd), 0o644)
}

// subject reaches a server as alice, by a scheme.
func subject(server testbed.Server, scheme string) conformance.Subject {
	door := func(s testbed.Server, password string) conformance.Door {
		return conformance.Door{Dialer: New(remote.NewAccess(remote.Options{})), Root: scheme + "://alice:" + password + "@" + s.Address + "/"}
	}
	return conformance.Subject{
		Door: door(server, "open%20sesame"), Dir: server.Dir, Refused: door(server, "open-barley"), Writable: strings.HasPrefix(scheme, "dav"),
		Over: func(t *testing.T, l *link.Link) conformance.Door { return door(server.Over(t, l), "open%20sesame") },
	}
}

func nginxLogin(t *testing.T) string {
	return `auth_basic "data"; auth_basic_user_file "` + passwordFile(t) + `";`
}

func apacheLogin(t *testing.T) string {
	return "AuthType Basic\nAuthName data\nRequire valid-user\nAuthUserFile " + passwordFile(t)
}

func TestConformanceOfNginx(t *testing.T) {
	s := subject(testbed.Nginx(t, nginxLogin(t)), "http")
	s.HidesDotFiles = true
	conformance.Run(t, s)
}

func TestConformanceOfNginxOverTLS(t *testing.T) {
	ca := testbed.NewCA(t)
	t.Setenv("X509_CERT_DIR", filepath.Dir(ca.CertFile))
	s := subject(testbed.NginxTLS(t, ca, nginxLogin(t), "gzip on;"), "https")
	s.HidesDotFiles = true
	conformance.Run(t, s)
}

func TestConformanceOfApache(t *testing.T) {
	for name, options := range map[string]string{
		"plain": "-FancyIndexing", "fancy": "FancyIndexing", "table": "FancyIndexing HTMLTable IconsAreLinks",
	} {
		t.Run(name, func(t *testing.T) {
			conformance.Run(t, subject(testbed.Apache(t, apacheLogin(t), "DefaultIcon /icon.gif", "IndexOptions "+options), "http"))
		})
	}
}

func TestConformanceOfWebDAV(t *testing.T) {
	s := subject(testbed.Apache(t, apacheLogin(t)), "dav")
	s.HidesLinks = true
	conformance.Run(t, s)
}

func TestConformanceOfNginxOverHTTP2(t *testing.T) {
	ca := testbed.NewCA(t)
	t.Setenv("X509_CERT_DIR", ca.CertFile)
	s := subject(testbed.NginxHTTP2(t, ca, nginxLogin(t)), "https")
	s.HidesDotFiles = true
	conformance.Run(t, s)
}
