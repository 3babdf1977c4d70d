package ftp

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"io"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
)

// hearing returns a control on which a server says that, whatever it is sent.
func hearing(said io.Reader) *control {
	c := newControl(struct {
		io.Reader
		io.Writer
	}{said, io.Discard}, new(error))
	c.expect("the greeting")
	return c
}

func TestRepliesFindTheirCommands(t *testing.T) {
	c := hearing(strings.NewReader("220-Hello\r\n 213 not a reply\r\n220 Ready\r\n213 5\r\n150 Here\r\n112 Progress\r\n226 Done\r\n421 Bye\r\n"))
	size, data, port, late := c.send("SIZE"), c.send("RETR"), c.send("EPSV"), c.send("NOOP")
	c.await(late)
	if size.final.text != "5" || data.opening.code != 150 || data.final.code != 226 || port.final.code != 421 || late.final.code != 0 || *c.failure == nil {
		t.Errorf("got %+v, %+v, %+v, %+v and %v", size, data, port, late, *c.failure)
	}
}

type endless struct{}

func (endless) Read(into []byte) (int, error) { return copy(into, "220-on and on\r\n"), nil }

func TestAnEndlessReplyIsCutOff(t *testing.T) {
	c := hearing(endless{})
	if r := c.ask("NOOP"); r.code != 0 || *c.failure == nil {
		t.Errorf("got %v, %v", r.code, *c.failure)
	}
}

func FuzzEveryWaitEndsInAReplyOrAnError(f *testing.F) {
	f.Add("220 a\r\n150 b\r\n226-c\r\n226 d\r\n")
	f.Add("632-QUJD\r\n632 QUJD\r\n")
	f.Fuzz(func(t *testing.T, said string) {
		c := hearing(strings.NewReader(said))
		if r := c.ask("RETR"); r.code < 200 && *c.failure == nil || strings.ContainsAny(r.String(), "\r\n") {
			t.Errorf("got %q, %v", r, *c.failure)
		}
		carrier := &tokenConn{outer: hearing(strings.NewReader(said)), established: true}
		if records, _ := io.ReadAll(carrier); len(records) > 0 && !strings.HasPrefix(said, "63") {
			t.Errorf("an unprotected reply gave %q", records)
		}
	})
}

func TestGridHostNames(t *testing.T) {
	ca, roots := testbed.NewCA(t), x509.NewCertPool()
	roots.AddCert(ca.Cert)
	for _, tc := range []struct {
		signer  testbed.Identity
		name    string
		others  []string
		trusted bool
	}{
		{ca, "host/data.test", nil, true},
		{ca, "data.test", nil, true},
		{ca, "anything", []string{"data.test"}, true},
		{ca, "host/other.test", nil, false},
		{ca, "data.test", []string{"other.test"}, false},
		{testbed.NewCA(t), "host/data.test", nil, false},
	} {
		host := tc.signer.Sign(t, &x509.Certificate{Subject: pkix.Name{CommonName: tc.name}, DNSNames: tc.others})
		if _, err := verifyGridHost([]*x509.Certificate{host.Cert}, roots, "data.test"); (err == nil) != tc.trusted {
			t.Errorf("CN=%s with the names %q: %v", tc.name, tc.others, err)
		}
	}
}
