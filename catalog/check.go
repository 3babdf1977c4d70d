package catalog

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice/sluice/internal/lists"
	"github.com/sluice/sluice/model"
)

const (
	// maxTaskFiles is about what a command line can hold.
	maxTaskFiles = 10_000
	maxEpochs    = 100_000
)

// Check refuses options that are wrong, or cannot work together, with an error
// that matches model.ErrInvalid. Either argument may be zero.
func Check(l model.Listing, g model.Grouping) error {
	_, err := newRules(g)
	if err = cmp.Or(checkListing(l), err); err != nil || !l.Follow {
		return err
	}
	switch {
	case g.Shuffle != nil || g.Epochs > 1:
		return model.Invalidf("--shuffle and --epochs wait for the last file, and with --follow there is none: leave one out")
	case g.Group != "" && g.GroupSize == 0:
		return model.Invalidf("with --follow, only its size can show that a group is whole: add --group-size")
	}
	return nil
}

func checkListing(l model.Listing) error {
	for _, meaning := range slices.Sorted(maps.Keys(l.Columns)) {
		if !slices.Contains(lists.Meanings, meaning) {
			return model.Invalidf("--column %s: a column can stand for %s, as in --column url=link", meaning, strings.Join(lists.Meanings, ", "))
		}
	}
	for _, pattern := range slices.Concat(l.Include, l.Exclude) {
		if pattern == "" || !doublestar.ValidatePattern(pattern) {
			return model.Invalidf(`%q is not a glob such as '*.fits': put \ before a [ or { that is part of a name`, pattern)
		}
	}
	if name, mapped := l.Columns["url"]; mapped && name == "" {
		return model.Invalidf("--column url= needs the name of a column")
	}
	fromStdin := slices.DeleteFunc(append([]string{l.Checksums}, l.Lists...), func(name string) bool { return name != "-" })
	switch {
	case len(fromStdin) > 1:
		return model.Invalidf("standard input can be read only once: put the other list in a file")
	case l.Base != "" && len(l.Lists) == 0:
		return model.Invalidf("--base is for the paths in a --list, and there is none")
	case l.Follow && len(l.Lists) > 0:
		return model.Invalidf("--follow watches directories; for a list that grows, use: tail -n +1 -f LIST | sluice run --list -")
	case l.Follow && l.Checksums != "":
		return model.Invalidf("--checksums is read once, so it cannot cover the files that --follow finds later: leave one out")
	case l.Settle != 0 && !l.Follow:
		return model.Invalidf("--settle needs --follow")
	}
	return nil
}

// rules are a job's Grouping, checked and parsed.
type rules struct {
	model.Grouping
	pattern       *regexp.Regexp // nil without Group
	capture       int            // which of its submatches is the key
	shard, shards uint64         // from 0
}

func newRules(g model.Grouping) (r rules, err error) {
	r = rules{Grouping: g, shards: 1}
	for _, n := range []struct {
		flag        string
		value, most int
	}{{"group-size", g.GroupSize, maxTaskFiles}, {"batch", g.Batch, maxTaskFiles}, {"epochs", g.Epochs, maxEpochs}} {
		if n.value < 0 || n.value > n.most {
			return r, model.Invalidf("--%s is %d: it must be from 1 to %d", n.flag, n.value, n.most)
		}
	}
	switch {
	case g.First < 0:
		return r, model.Invalidf("--first is %d: it must be 1 or more", g.First)
	case g.GroupSize > 0 && g.Group == "":
		return r, model.Invalidf("--group-size needs --group; for any %d files at a time, use --batch", g.GroupSize)
	}
	if g.Shard != "" {
		// A number that does not parse comes out as 0, or as the largest.
		i, n, _ := strings.Cut(g.Shard, "/")
		r.shard, _ = strconv.ParseUint(i, 10, 32)
		if r.shards, err = strconv.ParseUint(n, 10, 31); err != nil || r.shard < 1 || r.shard > r.shards {
			return r, model.Invalidf("--shard is %q: write I/N with I from 1 to N, as in 1/4", g.Shard)
		}
		r.shard--
	}
	if g.Group == "" {
		return r, nil
	}
	if r.pattern, err = regexp.Compile(g.Group); err != nil {
		return r, model.FieldErrorf("group", "`group` takes a regular expression, such as '([^/]+)_[12]': %w", err)
	}
	if r.capture = r.pattern.SubexpIndex("key"); r.capture < 0 {
		if r.capture = r.pattern.NumSubexp(); r.capture > 1 {
			return r, model.Invalidf("--group has %d pairs of brackets: write the one that is the key as (?P<key>...)", r.capture)
		}
	}
	return r, nil
}

// owns says whether a lot falls to this shard.
func (r rules) owns(lot uint64) bool { return lot%r.shards == r.shard }

// repeats says whether the job goes over all its units once the listings have ended.
func (r rules) repeats() bool { return r.Shuffle != nil || r.Epochs > 1 }
