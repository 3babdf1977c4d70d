package sftp

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kevinburke/ssh_config"

	"github.com/sluice/sluice/transfer/remote"
)

// A host says how to reach one SSH server, and as whom.
type host struct {
	address string
	// keyName is the address under which its key is on file.
	keyName    string
	knownHosts []string

	user, password string
	keyFiles       []string
	certFiles      []string
	// keysWereNamed says that keyFiles are not just the usual ones, so that a missing one is worth a mention.
	keysWereNamed bool
	agentSocket   string
	// onlyKeyFiles says that of the agent's keys, only those of keyFiles are to be tried.
	onlyKeyFiles bool

	// jump is the server through which it is reached, if any.
	jump *host
	// notes say what was passed over, for when the login fails.
	notes []string
}

// maxJumps stops a ProxyJump that leads in a circle.
const maxJumps = 8

// resolve gathers what is known of u's server: from the URL, the account's credential and ssh's own configuration.
func (d *dialer) resolve(u *url.URL) (*host, error) {
	var config sshConfig
	if !d.access.NoAmbient && d.access.Guard == nil {
		config = readSSHConfig()
	}
	return d.resolveHop(u, config, "", 0)
}

// resolveHop takes jumps, if it is not empty, in place of the host's own ProxyJump.
func (d *dialer) resolveHop(u *url.URL, config sshConfig, jumps string, depth int) (*host, error) {
	credential, err := d.access.Credential(u)
	if err != nil {
		return nil, err
	}
	alias := u.Hostname()
	name := cmp.Or(strings.ReplaceAll(config.get(alias, "HostName"), "%h", alias), alias)
	port := cmp.Or(u.Port(), config.get(alias, "Port"), "22")
	h := &host{
		address:  net.JoinHostPort(strings.ToLower(name), port),
		user:     cmp.Or(credential.User, config.get(alias, "User")),
		password: credential.Password,
		notes:    config.notes,
	}
	h.keyName = h.address
	if keyAlias := config.get(alias, "HostKeyAlias"); keyAlias != "" {
		h.keyName = net.JoinHostPort(keyAlias, "22")
	}
	localUser := ""
	if me, err := user.Current(); err == nil && !d.access.NoAmbient {
		localUser = me.Username
	}
	h.user = cmp.Or(h.user, localUser)
	home, _ := os.UserHomeDir()
	tokens := strings.NewReplacer("%%", "%", "%d", home, "%h", name, "%n", alias, "%p", port, "%r", h.user, "%u", localUser)
	expand := func(paths ...string) (expanded []string) {
		for _, path := range paths {
			path = os.ExpandEnv(strings.Trim(path, `"`))
			if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
				path = "%d/" + rest
			}
			expanded = append(expanded, tokens.Replace(path))
		}
		return expanded
	}

	h.knownHosts = expand(strings.Fields(cmp.Or(config.get(alias, "UserKnownHostsFile"), "~/.ssh/known_hosts") + " " +
		cmp.Or(config.get(alias, "GlobalKnownHostsFile"), "/etc/ssh/ssh_known_hosts"))...)
	if credential.KnownHosts != "" {
		h.knownHosts = []string{credential.KnownHosts}
	}
	switch named := config.getAll(alias, "IdentityFile"); {
	case credential.KeyFile != "":
		h.keyFiles = []string{credential.KeyFile}
		h.keysWereNamed = true
	case !d.access.NoAmbient:
		h.keyFiles = expand(named...)
		h.keysWereNamed = len(named) > 0
		if !h.keysWereNamed {
			h.keyFiles = expand("~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa")
		}
		h.certFiles = expand(config.getAll(alias, "CertificateFile")...)
		h.onlyKeyFiles = strings.EqualFold(config.get(alias, "IdentitiesOnly"), "yes")
		h.agentSocket = os.Getenv("SSH_AUTH_SOCK")
		if agent := config.get(alias, "IdentityAgent"); agent != "" && agent != "SSH_AUTH_SOCK" {
			h.agentSocket = strings.TrimPrefix(expand(agent)[0], "none")
		}
	}
	if command := config.get(alias, "ProxyCommand"); command != "" && command != "none" {
		h.notes = append(h.notes, "the ProxyCommand in ~/.ssh/config is never run, so use ProxyJump or all_proxy")
	}
	h.jump, err = d.resolveJump(cmp.Or(jumps, config.get(alias, "ProxyJump")), config, depth)
	return h, err
}

// resolveJump returns the last of a list of jump hosts, which is reached through the others.
func (d *dialer) resolveJump(jumps string, config sshConfig, depth int) (*host, error) {
	if jumps == "" || strings.EqualFold(jumps, "none") {
		return nil, nil
	}
	comma := strings.LastIndexByte(jumps, ',')
	last, err := url.Parse("sftp://" + strings.TrimPrefix(strings.TrimSpace(jumps[comma+1:]), "ssh://"))
	if err != nil || depth == maxJumps {
		return nil, remote.Errorf(remote.Unusable,
			"the ProxyJump %q in ~/.ssh/config is malformed, or leads in a circle", jumps)
	}
	return d.resolveHop(last, config, jumps[:max(0, comma)], depth+1)
}

// An sshConfig is the user's and the system's configuration for ssh. The zero value is empty.
type sshConfig struct {
	files []*ssh_config.Config
	notes []string
}

// The library knows "Match all" and "Match host", and would refuse a whole file for any other.
var (
	matchLine  = regexp.MustCompile(`(?im)^[ \t]*match[ \t=].*$`)
	knownMatch = regexp.MustCompile(`(?i)^\s*match[\s=]+(?:all|host\s+[^\s,]+)\s*$`)
)

func readSSHConfig() (config sshConfig) {
	home, _ := os.UserHomeDir()
	for _, path := range []string{filepath.Join(home, ".ssh", "config"), "/etc/ssh/ssh_config"} {
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var file *ssh_config.Config
		if err == nil {
			file, err = ssh_config.DecodeBytes(matchLine.ReplaceAllFunc(text, func(line []byte) []byte {
				if knownMatch.Match(line) {
					return line
				}
				return []byte("Host !*") // This matches no host.
			}))
		}
		if err != nil {
			config.notes = append(config.notes, fmt.Sprintf("%s was not used (%v)", path, err))
			continue
		}
		config.files = append(config.files, file)
	}
	return config
}

// get returns the first value of a keyword for a host, as ssh takes it, or "".
func (c sshConfig) get(alias, keyword string) string { return cmp.Or(c.getAll(alias, keyword)...) }

func (c sshConfig) getAll(alias, keyword string) (values []string) {
	for _, file := range c.files {
		found, _ := file.GetAll(alias, keyword) // It fails only for a kind of line that it cannot have made.
		values = append(values, found...)
	}
	return values
}
