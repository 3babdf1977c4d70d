package main

import (
	"errors"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/model"
)

// explainFlagError allows for a flag that is really the command's.
func explainFlagError(cmd *cobra.Command, err error) error {
	if mistake := valueLeftOut(cmd.Flags()); mistake != nil {
		return mistake
	}
	if _, unknown := errors.AsType[*pflag.NotExistError](err); unknown {
		return model.Invalidf("%w; if it is the command's own, put the command after --, or else see %s --help", err, cmd.CommandPath())
	}
	return usageError(cmd, err)
}

// valueLeftOut finds a flag that has taken "--" for its value.
func valueLeftOut(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(f *pflag.Flag) {
		switch value := f.Value.String(); {
		case value != "--" && value != "[--]":
		case f.Name == "shell":
			err = model.Invalidf("put the script straight after --shell, as in --shell 'zcat {} | wc -l'")
		default:
			err = model.Invalidf("--%s needs a value before --", f.Name)
		}
	})
	return err
}

var serverFirst = regexp.MustCompile(`^((?:[\w.-]+@)?[\w-]+(?:\.[\w-]+){2,})[:/]`)

// schemeLeftOut refuses what begins with the name of a server, unless a folder here has that name.
func schemeLeftOut(source string) error {
	start := serverFirst.FindStringSubmatch(source)
	if start == nil {
		return nil
	}
	folder, _, _ := strings.Cut(source, "/")
	if _, err := os.Lstat(folder); err == nil {
		return nil
	}
	return model.Invalidf("there is no %s here: if it is a server, write a URL, which begins with https://, ftp:// or sftp://", start[1])
}

// fromHome does for "~/" what the shell would have, but for the quotes that globs and placeholders need.
func fromHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return home + path[1:]
	}
	return path
}
