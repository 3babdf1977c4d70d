package main

import (
	"maps"
	"slices"
	"testing"
)

func TestKeysAreShownAsFlags(t *testing.T) {
	for message, want := range map[string]string{
		"give `group_size` too":                 "give --group-size too",
		"add `on: slurm` or `keep_going: true`": "add --on slurm or --keep-going",
		"add `columns: url=File URL`":           "add --column 'url=File URL'",
		"lower `slots`":                         "lower --jobs",
		"run `md5sum` on it":                    "run `md5sum` on it",
		"\"a `budget` b\" passes `budget`":      "\"a `budget` b\" passes --budget",
	} {
		if got := keysAsFlags(message); got != want {
			t.Errorf("keysAsFlags(%q) = %q, want %q", message, got, want)
		}
	}
}

func TestEveryNameOfAFlagIsThatOfARealOne(t *testing.T) {
	names := slices.Collect(maps.Values(irregularFlags))
	for _, group := range flagGroups {
		names = append(names, group.names...)
	}
	for _, name := range names {
		if !isFlag(name) {
			t.Errorf("no command has --%s", name)
		}
	}
}

func TestBackticksInACommandOrItsOutputAreShownAsTheyAre(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.numbered(5, 1)
	const script = ": {}; echo 'no `budget` here' >&2; false"
	u.run(0, "run", "src", "--dry-run", "--shell", script).shows("no `budget` here")
	u.run(exitFailed, "run", "src", "--shell", script).says("echo 'no `budget` here'", "| no `budget` here", "--keep-going")
}
