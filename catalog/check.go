package catalog

import (
	"maps"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice/sluice/internal/lists"
	"github.com/sluice/sluice/model"
)

// Check refuses options that are wrong, or cannot work together,
// with a *model.FieldError. Either argument may be zero.
func Check(l model.Listing, g model.Grouping) error {
	if err := checkListing(l); err != nil {
		return err
	}
	if _, err := newRules(g); err != nil {
		return err
	}
	if l.Follow {
		return checkFollowed(g)
	}
	return nil
}

func checkListing(l model.Listing) error {
	for _, meaning := range slices.Sorted(maps.Keys(l.Columns)) {
		if !slices.Contains(lists.Meanings, meaning) {
			return model.FieldErrorf("columns", "%q is no meaning: a column can stand for %s, as in `columns: url=link`",
				meaning, strings.Join(lists.Meanings, ", "))
		}
	}
	if name, mapped := l.Columns["url"]; mapped && name == "" {
		return model.FieldErrorf("columns", "`columns: url=` needs the name of a column")
	}
	if err := checkGlobs("include", l.Include); err != nil {
		return err
	}
	if err := checkGlobs("exclude", l.Exclude); err != nil {
		return err
	}
	for _, suffix := range l.Sidecar {
		if strings.Trim(suffix, ".") == "" || strings.ContainsAny(suffix, "/*\x00") {
			return model.FieldErrorf("sidecar", "%q is not the ending of a name: give one such as `sidecar: .bai`", suffix)
		}
	}
	fromStdin := slices.DeleteFunc(append([]string{l.Checksums}, l.Lists...), func(name string) bool { return name != "-" })
	switch {
	case len(fromStdin) > 1:
		return model.FieldErrorf("lists", "standard input can be read only once: put the other list in a file")
	case l.Base != "" && len(l.Lists) == 0:
		return model.FieldErrorf("base", "`base` is for the paths in a list, and `lists` is not given")
	case l.Follow && len(l.Lists) > 0:
		return model.FieldErrorf("follow",
			"`follow` watches directories; for a list that grows, pipe tail -n +1 -f LIST into `lists: -`")
	case l.Follow && l.Checksums != "":
		return model.FieldErrorf("checksums",
			"`checksums` is read once, so it cannot cover the files that `follow` finds later: leave one out")
	case l.Unpack && l.Dirs:
		return model.FieldErrorf("unpack",
			"`unpack` makes a file of each member, so it cannot go with `dirs`: gather a folder's members with `group`")
	case l.Settle != 0 && !l.Follow:
		return model.FieldErrorf("settle", "`settle` needs `follow`")
	}
	return nil
}

func checkGlobs(field string, patterns []string) error {
	for _, pattern := range patterns {
		if pattern == "" || !doublestar.ValidatePattern(pattern) {
			return model.FieldErrorf(field, `%q is not a glob such as '*.fits': put \ before a [ or { that is part of a name`, pattern)
		}
	}
	return nil
}

// checkFollowed refuses the ways of grouping that need a listing to end.
func checkFollowed(g model.Grouping) error {
	field := ""
	switch {
	case g.Shuffle != nil:
		field = "shuffle"
	case g.Epochs > 1:
		field = "epochs"
	case g.FirstEpoch > 0:
		field = "first_epoch"
	case g.World > 0:
		field = "world"
	case g.Window != "":
		field = "window"
	case g.Grouped() && g.GroupSize == 0:
		return model.FieldErrorf("group_size", "with `follow`, only its size can show that a group is whole: add `group_size`")
	default:
		return nil
	}
	return model.FieldErrorf(field, "`%s` waits for the last file, and with `follow` there is none: leave one out", field)
}
