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

// explainFlagError gives advice on the usual mistakes, such as a flag that was meant for the task's command.
func explainFlagError(cmd *cobra.Command, err error) error {
	if mistake := missingValue(cmd.Flags()); mistake != nil {
		return mistake
	}
	if _, unknown := errors.AsType[*pflag.NotExistError](err); unknown {
		return model.Invalidf("%w; if it is the command's own, put the command after --, or else see %s --help", err, cmd.CommandPath())
	}
	return usageError(cmd, err)
}

// missingValue finds a flag that has taken "--" for its value.
func missingValue(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(f *pflag.Flag) {
		value := f.Value.String()
		switch {
		case value != "--" && value != "[--]":
		case f.Name == "shell":
			err = model.Invalidf("put the script straight after --shell, as in --shell 'zcat {} | wc -l'")
		default:
			err = model.Invalidf("--%s needs a value before --", f.Name)
		}
	})
	return err
}

// startsWithHost matches text such as "user@data.example.org:/path", whose host has at least three labels.
var startsWithHost = regexp.MustCompile(`^((?:[\w.-]+@)?[\w-]+(?:\.[\w-]+){2,})[:/]`)

// missingScheme refuses what begins with the name of a server, unless a folder here has that name.
func missingScheme(source string) error {
	start := startsWithHost.FindStringSubmatch(source)
	if start == nil {
		return nil
	}
	folder, _, _ := strings.Cut(source, "/")
	if _, err := os.Lstat(folder); err == nil {
		return nil
	}
	return model.Invalidf("there is no %s here: if it is a server, write a URL, which begins with https://, ftp:// or sftp://", start[1])
}

// expandHome expands a leading "~/". The shell leaves it alone inside the quotes that globs and placeholders need.
func expandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return home + path[1:]
	}
	return path
}
