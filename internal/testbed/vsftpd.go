package testbed

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// A TLSMode says how an FTP server starts TLS.
type TLSMode int

// The modes of VsftpdOptions. With TLS, data connections must resume the session of the control connection.
const (
	NoTLS TLSMode = iota
	ExplicitTLS
	ImplicitTLS
)

// VsftpdOptions vary a server. The zero options let anyone read.
type VsftpdOptions struct {
	// Password, if set, is required of the user "ftp".
	Password string
	// MaxLogins, if set, is the number of sessions past which the greeting is 421.
	MaxLogins int
	Writable  bool
	TLS       TLSMode
	// Settings are further lines of vsftpd.conf.
	Settings []string
}

// Vsftpd serves a new, empty directory.
func Vsftpd(t testing.TB, o VsftpdOptions) *FTPServer {
	t.Helper()
	program := Program(t, "vsftpd")
	s := newFTPServer(t)
	scheme := "ftp"
	settings := []string{
		"listen=YES", "listen_address=127.0.0.1", "background=NO", "run_as_launching_user=YES",
		"seccomp_sandbox=NO", "isolate=NO", "isolate_network=NO",
		"anonymous_enable=YES", "anon_root=" + s.Dir, "anon_world_readable_only=NO", "anon_umask=022",
		"delay_failed_login=0", "max_per_ip=0", fmt.Sprint("max_clients=", o.MaxLogins),
	}
	if o.Password != "" {
		settings = append(settings,
			"secure_email_list_enable=YES", "email_password_file="+s.private("passwords", []byte(o.Password+"\n")))
	}
	if o.Writable {
		settings = append(settings,
			"write_enable=YES", "anon_upload_enable=YES", "anon_mkdir_write_enable=YES", "anon_other_write_enable=YES")
	}
	if o.TLS != NoTLS {
		scheme = "ftps"
		certFile, keyFile := s.certify(passivePorts)
		settings = append(settings,
			"ssl_enable=YES", "allow_anon_ssl=YES", "force_anon_logins_ssl=YES", "force_anon_data_ssl=YES",
			"require_ssl_reuse=YES", "ssl_ciphers=HIGH", "rsa_cert_file="+certFile, "rsa_private_key_file="+keyFile,
			fmt.Sprint("pasv_min_port=", s.firstPassive), fmt.Sprint("pasv_max_port=", s.lastPassive))
	}
	if o.TLS == ImplicitTLS {
		settings = append(settings, "implicit_ssl=YES")
	}
	s.serve(func(port int) *exec.Cmd {
		config := fmt.Appendf(nil, "listen_port=%d\n%s\n", port, strings.Join(append(settings, o.Settings...), "\n"))
		return exec.Command(program, s.private("vsftpd.conf", config))
	})
	s.URL = scheme + "://" + s.Address + "/"
	return s
}
