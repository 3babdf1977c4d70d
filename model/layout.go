package model

import "strings"

// What a site keeps in its directory.
const (
	// BookkeepingPrefix begins the name of each file or folder that lies outside the budget.
	BookkeepingPrefix = "sluice."
	JournalFile       = BookkeepingPrefix + "db"
	LockFile          = BookkeepingPrefix + "lock"
	JobsFolder        = BookkeepingPrefix + "jobs"
	// StagingPrefix is followed by the site's ID.
	StagingPrefix = "staging-"
	// KeptFolder takes the outputs that tasks leave beside their inputs.
	KeptFolder = "kept"
)

// IsSiteEntry says whether a name in a site's directory is one that Sluice gives.
func IsSiteEntry(name string) bool {
	return name == KeptFolder || strings.HasPrefix(name, BookkeepingPrefix) || strings.HasPrefix(name, StagingPrefix)
}

// NeedFolder says whether a task with these files is given a folder that holds them all, each at its path.
// A task of one plain file is given that file where it was staged.
func NeedFolder(files []File) bool { return len(files) > 1 || len(files) == 1 && files[0].Dir != "" }
