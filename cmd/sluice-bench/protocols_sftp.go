package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/wire"
)

func sftpContest(t testing.TB, names []string, far *wire.End) contest {
	s := testbed.At(t, far, func() testbed.SSHServer { return testbed.SSHD(t) })
	u := parseURL(t, s.URL)
	sftp := fmt.Sprintf("sftp -q -F /dev/null -i %s -o UserKnownHostsFile=%s -P %s", s.KeyFile, s.KnownHosts, u.Port())
	dir := fmt.Sprintf("%s@%s:%s", u.User.Username(), u.Hostname(), u.Path)

	// The starts are spaced, or the server would drop those past its tenth.
	const processes = 32
	batches := make([]string, processes)
	for i, name := range names {
		batches[i%processes] += "get " + name + `\n`
	}
	var parallel strings.Builder
	for _, batch := range batches[:min(processes, len(names))] {
		fmt.Fprintf(&parallel, "printf '%s' | %s -c aes128-gcm@openssh.com -R 256 -b - %s >/dev/null & sleep 0.08; ", batch, sftp, dir)
	}
	c := onDisk(s.URL, s.Server, "HOME="+s.Home).withRclone(":sftp:"+u.Path, []string{
		"--sftp-host", u.Hostname(), "--sftp-port", u.Port(), "--sftp-user", u.User.Username(), "--sftp-key-file", s.KeyFile, "--sftp-shell-type", "none",
	})
	c.fetchers = append(c.fetchers,
		rival{"sftp", append(strings.Fields(sftp), dir+"*", ".")},
		rival{"sftp, tuned: 32 at once, given the names", []string{"sh", "-c", parallel.String() + "wait"}})
	return c
}
