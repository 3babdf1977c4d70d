package testbed

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const nginxConfig = `daemon off;
master_process off;
error_log stderr;
pid nginx.pid;
events { worker_connections 1000; }
http {
	access_log off;
	log_format status $status;
	log_format connections '$server_protocol $connection $uri';
	log_format logins '$status $http_authorization';
	client_body_temp_path tmp;
	proxy_temp_path tmp;
	fastcgi_temp_path tmp;
	scgi_temp_path tmp;
	uwsgi_temp_path tmp;
	client_max_body_size 0;
	default_type application/octet-stream;
	sendfile on;
	limit_conn_zone $server_port zone=streams:32k;
	server {
		listen 127.0.0.1:%[1]d %[2]s;
		root "%[3]s";
		autoindex on;
		absolute_redirect off;
		%[4]s
	}
}
`

// Nginx serves a new, empty directory over HTTP, with index pages. The directives go in its server block.
func Nginx(t testing.TB, directives ...string) Server {
	t.Helper()
	return nginx(t, "http", "", directives)
}

// NginxTLS is Nginx over HTTPS, with a certificate from ca.
func NginxTLS(t testing.TB, ca Identity, directives ...string) Server {
	t.Helper()
	return nginx(t, "https", "ssl", append(nginxCertificate(t, ca), directives...))
}

// NginxHTTP2 is NginxTLS that also offers HTTP/2.
func NginxHTTP2(t testing.TB, ca Identity, directives ...string) Server {
	t.Helper()
	return nginx(t, "https", "ssl http2", append(nginxCertificate(t, ca), directives...))
}

func nginxCertificate(t testing.TB, ca Identity) []string {
	t.Helper()
	host := ca.Issue(t, "localhost")
	return []string{
		"ssl_protocols TLSv1.2 TLSv1.3;",
		fmt.Sprintf("ssl_certificate %q; ssl_certificate_key %q;", host.CertFile, host.KeyFile),
	}
}

func nginx(t testing.TB, scheme, listen string, directives []string) Server {
	t.Helper()
	program := Program(t, "nginx")
	prefix := t.TempDir()
	dir := PublicDir(t)
	address := Serve(t, func(port int) *exec.Cmd {
		config := fmt.Appendf(nil, nginxConfig, port, listen, dir, strings.Join(directives, "\n"))
		return exec.Command(program, "-e", "stderr", "-p", prefix, "-c",
			WriteFile(t, filepath.Join(prefix, "nginx.conf"), config, 0o600))
	})
	return Server{URL: scheme + "://" + address + "/", Address: address, Dir: dir}
}
