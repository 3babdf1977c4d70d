package main

import (
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/internal/textfile"
)

const maxHeaderLine = 64 << 10

// addHeaderFlag adds --header. As for curl, @FILE reads a header from each line
// of a file, which keeps a secret out of the list of processes.
func addHeaderFlag(flags *pflag.FlagSet, headers *[]string) {
	flags.FuncP("header", "H", "send `'NAME: VALUE'`, or each line of @FILE, to the sources' HTTP servers and no others",
		func(text string) error {
			path, fromFile := strings.CutPrefix(text, "@")
			if !fromFile {
				*headers = append(*headers, text)
				return nil
			}
			file, err := os.Open(path)
			if err != nil {
				return err
			}
			defer file.Close()
			lines := textfile.Lines(file, maxHeaderLine)
			for lines.Scan() {
				if line := strings.TrimSpace(lines.Text()); line != "" {
					*headers = append(*headers, line)
				}
			}
			return lines.Err()
		})
}
