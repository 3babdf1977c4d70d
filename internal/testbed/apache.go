package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const apacheConfig = `ServerName localhost
Listen 127.0.0.1:%[1]d
PidFile httpd.pid
ErrorLog error.log
User nobody
Group nogroup
%[2]s
MaxKeepAliveRequests 0
# It would refuse ProxiedHost as a name.
HttpProtocolOptions Unsafe
DirectoryIndex disabled
DavLockDB locks
DocumentRoot "%[3]s"
<Directory "%[3]s">
	Options Indexes FollowSymLinks
	Dav On
	%[4]s
</Directory>
`

// Apache serves a new, empty directory over HTTP, with index pages and WebDAV. The directives go in its Directory block.
func Apache(t testing.TB, directives ...string) Server {
	t.Helper()
	return apache(t, "http", "", directives)
}

// ApacheTLS is Apache over HTTPS, with a certificate from ca.
func ApacheTLS(t testing.TB, ca Identity) Server {
	t.Helper()
	host := ca.Issue(t, "localhost")
	const tls = "LoadModule ssl_module /usr/lib/apache2/modules/mod_ssl.so\n" +
		"SSLEngine on\nSSLCertificateFile %q\nSSLCertificateKeyFile %q"
	return apache(t, "https", fmt.Sprintf(tls, host.CertFile, host.KeyFile), nil)
}

func apache(t testing.TB, scheme, tls string, directives []string) Server {
	t.Helper()
	program := Program(t, "apache2")
	root := PublicDir(t)
	dir := PublicDir(t)
	var modules strings.Builder
	for name := range strings.FieldsSeq("mpm_event authz_core dir autoindex dav dav_fs " +
		"auth_basic authn_core authn_file authz_user filter deflate") {
		fmt.Fprintf(&modules, "LoadModule %s_module /usr/lib/apache2/modules/mod_%[1]s.so\n", name)
	}
	address := Serve(t, func(port int) *exec.Cmd {
		config := fmt.Appendf(nil, apacheConfig, port, modules.String()+tls, dir, strings.Join(directives, "\n"))
		server := exec.Command(program, "-DFOREGROUND", "-d", root, "-f",
			WriteFile(t, filepath.Join(root, "httpd.conf"), config, 0o644))
		server.Env = []string{"TZ=UTC", "PATH=" + os.Getenv("PATH")}
		return server
	})
	return Server{URL: scheme + "://" + address + "/", Address: address, Dir: dir}
}
