package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	// helpWidth is the column at which --help wraps the descriptions of flags.
	helpWidth = 110
	// maxUngroupedFlags is the most flags that --help shows as one list.
	maxUngroupedFlags = 20
	// otherFlags is the heading of the flags that are in no group.
	otherFlags = "Other flags"
)

// A flagGroup names the flags that serve one purpose.
type flagGroup struct {
	title string
	names []string
}

// flagGroups puts the usual flags first.
var flagGroups = []flagGroup{
	{"The run", []string{
		"budget", "jobs", "shell", "dir", "dry-run", "first", "quiet", "listen",
	}},
	{"The daemon", []string{
		"server", "token-file", "ca-file", "json", "file", "wait", "dataset", "template", "param", "lease", "weight", "paused",
		"workdir", "webhook",
	}},
	{"Choosing files", []string{
		"list", "base", "column", "checksums", "include", "exclude", "follow", "settle", "unpack",
	}},
	{"What each task gets", []string{
		"group", "group-by", "group-size", "batch", "window", "sidecar", "dirs", "with", "scratch", "stream",
	}},
	{"Outputs and records", []string{
		"output", "stdout", "stderr", "keep-order", "upload-to", "overwrite", "joblog", "hash-inputs",
	}},
	{"Failures, and running again", []string{
		"retries", "timeout", "keep-going", "failed", "name", "fresh", "keep-done", "depends",
	}},
	{"Shares and epochs", []string{
		"shard", "epochs", "shuffle", "world", "rank", "drop-last", "first-epoch", "skip",
	}},
	{"Clusters", []string{
		"on", "cpus", "mem", "time", "queue", "submit-arg", "transfer", "pilots", "fetch-on", "node-dir", "node-budget",
	}},
	{"Servers and the network", []string{
		"header", "max-streams", "max-rate", "stall", "give-up", "requester-pays", "restore",
	}},
	{"Fetching ahead", []string{
		"cover", "lower", "upper", "tuner",
	}},
	{"Pipelines", []string{
		"pipeline", "set",
	}},
}

// A flagSection is the flags that are shown under one heading.
type flagSection struct {
	title string
	flags *pflag.FlagSet
}

// groupHelp makes --help list commands in the order that they were added, and long lists of flags by purpose.
func groupHelp(root *cobra.Command) {
	cobra.EnableCommandSorting = false
	cobra.AddTemplateFunc("flagHelp", flagHelp)
	const cobrasFlagList = "Flags:\n{{.LocalFlags.FlagUsages | trimTrailingWhitespaces}}"
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), cobrasFlagList, "{{flagHelp .LocalFlags}}", 1))
}

func flagHelp(flags *pflag.FlagSet) string {
	var paragraphs []string
	for _, section := range flagSections(flags) {
		usages := strings.TrimRight(section.flags.FlagUsagesWrapped(helpWidth), "\n")
		paragraphs = append(paragraphs, section.title+":\n"+usages)
	}
	return strings.Join(paragraphs, "\n\n")
}

// flagSections divides a command's flags by purpose, unless they are few. No section is empty.
func flagSections(flags *pflag.FlagSet) []flagSection {
	var unplaced []*pflag.Flag
	flags.VisitAll(func(flag *pflag.Flag) { unplaced = append(unplaced, flag) })
	if len(unplaced) <= maxUngroupedFlags {
		return []flagSection{{"Flags", flags}}
	}

	var sections []flagSection
	for _, group := range flagGroups {
		section := newFlagSection(group.title)
		for _, name := range group.names {
			if flag := flags.Lookup(name); flag != nil {
				section.flags.AddFlag(flag)
			}
		}
		unplaced = slices.DeleteFunc(unplaced, func(flag *pflag.Flag) bool { return slices.Contains(group.names, flag.Name) })
		sections = append(sections, section)
	}
	other := newFlagSection(otherFlags)
	for _, flag := range unplaced {
		other.flags.AddFlag(flag)
	}
	sections = append(sections, other)
	return slices.DeleteFunc(sections, func(s flagSection) bool { return !s.flags.HasAvailableFlags() })
}

func newFlagSection(title string) flagSection {
	flags := pflag.NewFlagSet(title, pflag.ContinueOnError)
	flags.SortFlags = false
	return flagSection{title, flags}
}
