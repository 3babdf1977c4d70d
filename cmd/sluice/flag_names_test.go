package main

import "testing"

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
