package web_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

// A fault is a way in which a source stops working.
type fault string

const (
	refused fault = "refused"
	silent  fault = "silent"
	erring  fault = "erring"
	expired fault = "expired"
)

var troubleOf = map[fault]model.TroubleKind{
	refused: model.TroubleUnreachable,
	silent:  model.TroubleUnreachable,
	erring:  model.TroubleErrors,
	expired: model.TroubleLogin,
}

// A service is the real servers of one protocol.
type service struct {
	protocol string
	// These are the addresses of a server that works, of one that has other credentials,
	// and of a proxy that answers 502. The last is empty if the protocol has no such answer.
	working, otherLogin, badGateway string
	// through returns the URL of the files at a front address, and the settings of its credential.
	through func(front string) (url, credential string)
}

// A faultySource is an address that leads to a service until it is broken.
type faultySource struct {
	service
	t           *testing.T
	fault       fault
	name, front string
	url, login  string
	link        *link.Link
}

// lead drops all connections, and sends new ones to a server. With none they are refused.
func (s *faultySource) lead(server string) {
	s.t.Helper()
	s.link.Close()
	s.link = link.New(link.Shape{})
	if server != "" {
		testbed.Await(s.t, "the last listener has gone", func() bool { return s.link.ForwardFrom(s.front, server, s.protocol == "ftp") == nil })
	}
}

func (s *faultySource) fail() {
	switch s.fault {
	case refused:
		s.lead("")
	case silent:
		s.link.Cut()
	case erring:
		s.lead(s.badGateway)
	case expired:
		s.lead(s.otherLogin)
	}
}

func (s *faultySource) mend() { s.lead(s.working) }

func (s *faultySource) origin() string { return model.URL(s.url).Origin() }

// faultySources returns a working source for each protocol and each fault that it can have.
func faultySources(t *testing.T) (sources []*faultySource) {
	t.Helper()
	badGateway := testbed.Nginx(t, "return 502;").Address
	faults := []fault{refused, silent, erring, expired}
	for _, service := range []service{httpService(t, badGateway), ftpService(t), sftpService(t), s3Service(t, badGateway)} {
		for _, fault := range faults {
			if fault == erring && service.badGateway == "" {
				continue
			}
			s := &faultySource{service: service, t: t, fault: fault, name: service.protocol + "-" + string(fault)}
			s.front = fmt.Sprint("127.0.0.1:", testbed.FreePort(t))
			s.url, s.login = service.through(s.front)
			s.link = link.New(link.Shape{})
			s.mend()
			t.Cleanup(func() { s.link.Close() })
			sources = append(sources, s)
		}
	}
	return sources
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// stock writes more files than a test gets through.
func stock(t *testing.T, write func(t testing.TB, name string, content []byte)) {
	t.Helper()
	for i := range 200 {
		write(t, fmt.Sprint("f", i), []byte("content"))
	}
}

func httpService(t *testing.T, badGateway string) service {
	t.Helper()
	withPassword := func(password string) testbed.Server {
		users := testbed.WriteFile(t, filepath.Join(testbed.PublicDir(t), "users"), []byte("ann:{PLAIN}"+password+"\n"), 0o644)
		return testbed.Nginx(t, "auth_basic files; auth_basic_user_file "+users+";")
	}
	server := withPassword("first")
	stock(t, server.Write)
	return service{"http", server.Address, withPassword("second").Address, badGateway, func(front string) (string, string) {
		return "http://" + front + "/", "user: ann, password: first"
	}}
}

func ftpService(t *testing.T) service {
	t.Helper()
	server := testbed.Vsftpd(t, testbed.VsftpdOptions{Password: "first"})
	stock(t, server.Write)
	other := testbed.Vsftpd(t, testbed.VsftpdOptions{Password: "second"})
	return service{"ftp", server.Address, other.Address, "", func(front string) (string, string) {
		return "ftp://" + front + "/", "user: ftp, password: first"
	}}
}

func sftpService(t *testing.T) service {
	t.Helper()
	// Many sources log in at once, which sshd would otherwise take for an attack.
	server, other := testbed.SSHD(t, "MaxStartups 200"), testbed.SSHD(t)
	stock(t, server.Write)
	return service{"sftp", server.Address, other.Address, "", func(front string) (string, string) {
		_, frontPort, _ := net.SplitHostPort(front)
		var known string
		for _, s := range []testbed.SSHServer{server, other} {
			text, err := os.ReadFile(s.KnownHosts)
			check(t, err)
			_, port, _ := net.SplitHostPort(s.Address)
			known += strings.ReplaceAll(string(text), "]:"+port, "]:"+frontPort)
		}
		knownHosts := testbed.WriteFile(t, filepath.Join(t.TempDir(), "known_hosts"), []byte(known), 0o600)
		return strings.Replace(server.URL, server.Address, front, 1), fmt.Sprintf("key_file: %s, known_hosts: %s", server.KeyFile, knownHosts)
	}}
}

func s3Service(t *testing.T, badGateway string) service {
	t.Helper()
	server := testbed.MinIO(t)
	const refusal = `default_type application/xml; return 400 '<Error><Code>ExpiredToken</Code>` +
		`<Message>The provided token has expired.</Message></Error>';`
	// MinIO's shortest session lasts a quarter of an hour, so nginx gives the answer that S3 has for an old one.
	return service{"s3", server.Address, testbed.Nginx(t, refusal).Address, badGateway, func(front string) (string, string) {
		// A bucket is an origin, so each source needs its own.
		_, port, _ := net.SplitHostPort(front)
		bucket := server.WithBucket(t, "bucket"+port)
		stock(t, bucket.Write)
		return bucket.URL, fmt.Sprintf("endpoint: 'http://%s', user: %s, password: %q", front, testbed.S3Key, testbed.S3Secret)
	}}
}
