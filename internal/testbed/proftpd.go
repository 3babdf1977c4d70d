package testbed

import (
	"fmt"
	"os/exec"
	"os/user"
	"strconv"
	"testing"
)

const proftpdConfig = `ServerType standalone
DefaultAddress 127.0.0.1
SocketBindTight on
Port %[1]d
UseIPv6 off
UseReverseDNS off
PidFile %[2]s/pid
ScoreboardFile /dev/null
DelayEngine off
ControlsEngine off
WtmpLog off
UseFtpUsers off
AuthOrder mod_auth_file.c
AuthUserFile %[3]s
RequireValidShell off
AllowOverwrite on
User %[4]s
Group %[5]s
`

// ProFTPD serves a new, empty, writable directory to FTPUser.
func ProFTPD(t testing.TB) *FTPServer {
	t.Helper()
	program, s := Program(t, "proftpd"), newFTPServer(t)
	account := fmt.Appendf(nil, "%s:%s:%d:%[3]d::%s:/bin/sh\n", FTPUser, passwordHash(t, FTPPassword), serverUID(), s.Dir)
	self, err := user.LookupId(strconv.Itoa(serverUID()))
	must(t, err)
	group, err := user.LookupGroupId(self.Gid)
	must(t, err)
	s.serve(func(port int) *exec.Cmd {
		config := fmt.Appendf(nil, proftpdConfig, port, PublicDir(t), s.private("accounts", account), self.Username, group.Name)
		return exec.Command(program, "--nodaemon", "--config", s.private("proftpd.conf", config))
	})
	s.URL = "ftp://" + s.Address + "/"
	return s
}
