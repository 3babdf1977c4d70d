package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/model"
)

func newLsCommand() *cobra.Command {
	var recursive, asJSON, urls bool
	cmd := &cobra.Command{
		Use:   "ls SOURCE...",
		Short: "List a remote directory, or the files that a glob matches",
		Example: `  sluice ls ftp://ftp.example.org/survey/
  sluice ls --urls 'https://data.example.org/survey/**/*.fits' > urls.txt`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, sources []string) error {
			out := bufio.NewWriter(cmd.OutOrStdout())
			write := func(e sluice.Entry) error { return printEntry(out, e) }
			switch {
			case asJSON:
				write = func(e sluice.Entry) error { return json.NewEncoder(out).Encode(e) }
			case urls:
				write = func(e sluice.Entry) error {
					_, err := fmt.Fprintln(out, e.URL)
					return err
				}
			}
			for _, source := range sources {
				if err := missingScheme(source); err != nil {
					return err
				}
				err := sluice.List(cmd.Context(), sluice.Options{}, expandHome(source), recursive, write)
				if err := cmp.Or(model.Mark(model.ErrInvalid, err), out.Flush()); err != nil {
					return err
				}
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&recursive, "recursive", "R", false, "list every file below a directory, as a run would take them")
	flags.BoolVar(&urls, "urls", false, "print only URLs, as --list reads them")
	flags.BoolVar(&asJSON, "json", false, "print a line of JSON for each entry")
	cmd.MarkFlagsMutuallyExclusive("urls", "json")
	return cmd
}

func printEntry(w io.Writer, e sluice.Entry) error {
	size := "-"
	if e.Size != model.UnknownSize {
		size = e.Size.String()
	}
	name := oneLine(e.Path)
	if e.Dir {
		name += "/"
	}
	_, err := fmt.Fprintf(w, "%8s  %-19s  %s\n", size, cmp.Or(clockTime(e.Modified), "-"), name)
	return err
}
