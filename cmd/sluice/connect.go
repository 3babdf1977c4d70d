package main

import (
	"cmp"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/configs"
	"github.com/sluice/sluice/daemon"
	"github.com/sluice/sluice/internal/textfile"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/client"
)

// errNoDaemon says that nothing serves the directory that was named.
var errNoDaemon = errors.New("no daemon")

// A connection is how a client command reaches a daemon. No flag takes the
// token itself, because other users can read a process's arguments.
type connection struct {
	server, tokenFile, caFile, dir string
	// isSiteOwner is set on connecting, if the token came from the site's directory. The daemon then shares our files.
	isSiteOwner bool
}

func (c *connection) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&c.server, "server", "", "the daemon's `URL` (default $SLUICE_SERVER)")
	flags.StringVar(&c.tokenFile, "token-file", "", "a `FILE` that holds the token (default: the token in $SLUICE_TOKEN)")
	flags.StringVar(&c.caFile, "ca-file", "", "a `FILE` of authorities to trust for the daemon (default $SLUICE_CA_FILE)")
	flags.StringVar(&c.dir, "dir", "", "the site's `DIR`, which has its address and token (default $SLUICE_DIR, or .sluice)")
}

func (c *connection) directory() string {
	return cmp.Or(c.dir, os.Getenv("SLUICE_DIR"), sluice.DefaultDir)
}

func (c *connection) open() (*client.Client, error) {
	o, err := c.options()
	if err != nil {
		return nil, err
	}
	return client.New(o)
}

func (c *connection) options() (client.Options, error) {
	o := client.Options{URL: c.server, Token: os.Getenv("SLUICE_TOKEN")}
	if c.dir == "" {
		o.URL = cmp.Or(o.URL, os.Getenv("SLUICE_SERVER"))
	}
	tokenPath := c.tokenFile
	caPath := cmp.Or(c.caFile, os.Getenv("SLUICE_CA_FILE"))
	hasOwnToken := o.Token != "" || tokenPath != ""
	dir := c.directory()
	local, isServed := daemon.Locate(dir)
	switch {
	case o.URL != "":
	case isServed:
		o.URL = local.URL
		caPath = cmp.Or(caPath, local.CertificateFile)
		// A directory's token goes only to the daemon that holds that directory.
		if !hasOwnToken {
			tokenPath = local.TokenFile
			c.isSiteOwner = true
		}
	case hasOwnToken && c.dir == "" && os.Getenv("SLUICE_DIR") == "":
		o.URL = "http://" + string(configs.Defaults().Listen)
	default:
		return o, model.Mark(errNoDaemon,
			model.Invalidf("no daemon serves %s: start one with `sluice serve`, or give --dir or --server", dir))
	}
	var err error
	if o.Token, err = readOr(tokenPath, o.Token); err != nil {
		return o, model.Invalidf("read the token: %w; ask an admin for one, and put it in $SLUICE_TOKEN", err)
	}
	if o.Token == "" || strings.ContainsFunc(o.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return o, model.Invalidf("a token is needed: put it, and nothing else, in $SLUICE_TOKEN or the --token-file")
	}
	if o.CertificatePEM, err = readOr(caPath, ""); err != nil {
		return o, model.Invalidf("read the authorities to trust: %w", err)
	}
	return o, nil
}

// readOr returns a file's text, or otherwise if there is no path.
func readOr(path, otherwise string) (string, error) {
	if path == "" {
		return strings.TrimSpace(otherwise), nil
	}
	text, err := textfile.Read(path)
	return strings.TrimSpace(text), err
}
