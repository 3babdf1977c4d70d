package main

import (
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/textfile"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

func newCredentialCommand() *cobra.Command {
	return commandGroup("credential", "Store, list and delete your own logins on a daemon",
		newCredentialSet(), newCredentialList(), newCredentialDelete())
}

// A secretFlag names a file that holds one value of a credential.
// No flag takes a secret itself, because other users can read a process's arguments.
type secretFlag struct {
	name, holds string
	value       *string
	path        string
}

func newCredentialSet() *cobra.Command {
	var request api.CredentialRequest
	c := newClientCommand("set ORIGIN", "Store a login for one server, in place of any other", cobra.ExactArgs(1))
	c.Example = `  sluice credential set ftps://private.example.org --user ann --password-file ~/archive.password
  sluice credential set https://data.example.org --bearer-file - < token.txt
  sluice credential set s3://bucket --user ACCESS_KEY --password-file secret.key --endpoint https://s3.example.org`
	files := []*secretFlag{
		{name: "password-file", holds: "the password, or S3's secret key", value: &request.Password},
		{name: "bearer-file", holds: "a bearer token for the server", value: &request.Token},
		{name: "cert-file", holds: "a client certificate or a grid proxy", value: &request.Certificate},
		{name: "key-file", holds: "the certificate's key, or an SSH private key", value: &request.Key},
		{name: "server-ca-file", holds: "authorities to trust for the server", value: &request.CA},
		{name: "known-hosts-file", holds: "the SSH server's keys", value: &request.KnownHosts},
	}
	flags := c.Flags()
	flags.StringVar(&request.User, "user", "", "the `NAME` to log in with, or S3's access key")
	for _, file := range files {
		flags.StringVar(&file.path, file.name, "", "a `FILE` that holds "+file.holds+", or - for standard input")
	}
	flags.StringVar(&request.Endpoint, "endpoint", "", "the `URL` of an S3 bucket's service")
	flags.StringVar(&request.Region, "region", "", "the `NAME` of an S3 bucket's region")
	flags.BoolVar(&request.RequesterPays, "requester-pays", false, "agree to be charged for an S3 bucket's requests and data")
	return c.runs(func(daemon *client.Client, args []string) error {
		request.Origin = args[0]
		for _, file := range files {
			if err := file.read(c.InOrStdin()); err != nil {
				return model.Invalidf("--%s: %w", file.name, err)
			}
		}
		stored, err := daemon.PutCredential(c.Context(), request)
		return show(c, stored, err, func(w io.Writer, stored api.Credential) { printCredentials(w, []api.Credential{stored}) })
	})
}

func (f *secretFlag) read(stdin io.Reader) error {
	if f.path == "" {
		return nil
	}
	in, err := openOrStdin(f.path, stdin)
	if err != nil {
		return err
	}
	defer in.Close()
	const limit = 256 << 10 // The daemon refuses anything near this.
	var text strings.Builder
	lines := textfile.Lines(io.LimitReader(in, limit), limit)
	for lines.Scan() {
		text.WriteString(lines.Text() + "\n")
	}
	if err := lines.Err(); err != nil {
		return err
	}
	*f.value = strings.TrimRight(text.String(), "\n")
	if *f.value == "" {
		return model.Invalidf("it is empty")
	}
	return nil
}

// openOrStdin opens a file, or standard input if its path is "-".
func openOrStdin(path string, stdin io.Reader) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(stdin), nil
	}
	return os.Open(path)
}

func newCredentialList() *cobra.Command {
	c := newClientCommand("list", "List your logins, without their secrets", cobra.NoArgs)
	return c.runs(func(daemon *client.Client, _ []string) error {
		credentials, err := daemon.Credentials(c.Context())
		return show(c, credentials, err, printCredentials)
	})
}

func printCredentials(w io.Writer, credentials []api.Credential) {
	printTable(w, "ORIGIN,HAS,STORED", credentials, func(c api.Credential) []string {
		return []string{c.Origin, strings.Join(c.Has, ", "), clockTime(c.Stored)}
	})
}

func newCredentialDelete() *cobra.Command {
	c := newClientCommand("delete ORIGIN", "Delete your login for one server", cobra.ExactArgs(1))
	return c.runs(func(daemon *client.Client, args []string) error { return daemon.DeleteCredential(c.Context(), args[0]) })
}
