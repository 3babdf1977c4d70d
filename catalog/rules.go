package catalog

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice/sluice/model"
)

const (
	// maxOperands is about how many paths a command line can hold.
	maxOperands = 10_000
	// maxTaskFiles also counts sidecars and the files inside directories.
	maxTaskFiles = 100_000
	maxEpochs    = 100_000
	maxWorld     = 1_000_000
)

// rules are a job's Grouping, checked and parsed.
type rules struct {
	model.Grouping
	// pattern is nil without Group, and its submatch number keyMatch is the key.
	pattern  *regexp.Regexp
	keyMatch int
	// shard counts from 0.
	shard, shards uint64
	// windowSize is zero without Window.
	windowSize, windowStep int
}

func newRules(g model.Grouping) (rules, error) {
	r := rules{Grouping: g, shards: 1}
	for _, step := range []func() error{r.checkRanges, r.checkCombinations, r.parseShard, r.parseWindow, r.parseGroup} {
		if err := step(); err != nil {
			return rules{}, err
		}
	}
	return r, nil
}

func (r *rules) checkRanges() error {
	for _, n := range []struct {
		field        string
		value, limit int
	}{
		{"group_size", r.GroupSize, maxOperands},
		{"batch", r.Batch, maxOperands},
		{"epochs", r.Epochs, maxEpochs},
		{"first_epoch", r.FirstEpoch, maxEpochs},
		{"world", r.World, maxWorld},
	} {
		if n.value < 0 || n.value > n.limit {
			return model.FieldErrorf(n.field, "`%s` is %d: it must be from 1 to %d", n.field, n.value, n.limit)
		}
	}
	switch {
	case r.First < 0:
		return model.FieldErrorf("first", "`first` is %d: it must be 1 or more", r.First)
	case r.Skip < 0:
		return model.FieldErrorf("skip", "`skip` is %d: it cannot be negative", r.Skip)
	case r.World > 0 && (r.Rank < 0 || r.Rank >= r.World):
		return model.FieldErrorf("rank", "`rank` is %d: with a `world` of %d, it must be from 0 to %d", r.Rank, r.World, r.World-1)
	}
	return nil
}

func (r *rules) checkCombinations() error {
	switch {
	case r.Group != "" && r.GroupBy != "":
		return model.FieldErrorf("group_by", "`group` and `group_by` each give the key of a group: leave one out")
	case r.GroupSize > 0 && !r.Grouped():
		return model.FieldErrorf("group_size",
			"`group_size` needs `group` or `group_by`; for any files that many at a time, use `batch: %d`", r.GroupSize)
	case r.Window != "" && (r.Grouped() || r.Batch > 0):
		return model.FieldErrorf("window", "`window` chooses each task's files, as `group`, `group_by` and `batch` do: leave one out")
	case r.World == 0 && (r.Rank != 0 || r.DropLast || r.Skip > 0):
		return model.FieldErrorf("world", "`rank`, `drop_last` and `skip` need `world`")
	case r.World > 0 && r.Shard != "":
		return model.FieldErrorf("world", "`world` and `shard` are two ways to share the tasks out: leave one out")
	}
	return nil
}

func (r *rules) parseShard() error {
	if r.Shard == "" {
		return nil
	}
	i, n, _ := strings.Cut(r.Shard, "/")
	shard, errShard := strconv.ParseUint(i, 10, 31)
	shards, errShards := strconv.ParseUint(n, 10, 31)
	if errShard != nil || errShards != nil || shard < 1 || shard > shards {
		return model.FieldErrorf("shard", "`shard` is %q: write I/N with I from 1 to N, as in 1/4", r.Shard)
	}
	r.shard, r.shards = shard-1, shards
	return nil
}

func (r *rules) parseWindow() error {
	if r.Window == "" {
		return nil
	}
	sizeText, stepText, hasStep := strings.Cut(r.Window, ":")
	if !hasStep {
		stepText = "1"
	}
	size, errSize := strconv.Atoi(sizeText)
	step, errStep := strconv.Atoi(stepText)
	if errSize != nil || errStep != nil || size < 1 || size > maxOperands || step < 1 {
		return model.FieldErrorf("window", "`window` is %q: write N or N:STEP, with N from 1 to %d and STEP 1 or more, as in 7:1",
			r.Window, maxOperands)
	}
	r.windowSize, r.windowStep = size, step
	return nil
}

func (r *rules) parseGroup() error {
	if r.Group == "" {
		return nil
	}
	pattern, err := regexp.Compile(r.Group)
	if err != nil {
		return model.FieldErrorf("group", "`group` takes a regular expression, such as '([^/]+)_[12]': %w", err)
	}
	r.pattern, r.keyMatch = pattern, pattern.SubexpIndex("key")
	if r.keyMatch >= 0 {
		return nil
	}
	r.keyMatch = pattern.NumSubexp()
	if r.keyMatch > 1 {
		return model.FieldErrorf("group", "`group` has %d pairs of brackets: write the one that is the key as (?P<key>...)",
			r.keyMatch)
	}
	return nil
}

// inShard says whether a task with a shuffle key falls to this shard.
func (r *rules) inShard(shuffleKey uint64) bool { return shuffleKey%r.shards == r.shard }

// waitsForEnd says whether even the first epoch cannot be planned until the listings have ended.
func (r *rules) waitsForEnd() bool { return r.Shuffle != nil || r.World > 0 || r.FirstEpoch > 0 }

// holdsAll says whether the job goes over all its groups once the listings have ended.
func (r *rules) holdsAll() bool { return r.waitsForEnd() || r.Epochs > 1 }

// needsStableOrder says whether the job's tasks depend on the order of its rows,
// which must then not be left to the servers that list its directories.
func (r *rules) needsStableOrder() bool { return r.windowSize > 0 || r.World > 0 && r.Shuffle == nil }
