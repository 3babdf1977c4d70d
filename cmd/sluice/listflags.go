package main

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/model"
)

func addListingFlags(flags *pflag.FlagSet, l *model.Listing) {
	flags.StringArrayVar(&l.Lists, "list", nil,
		"a `FILE`, URL or - that lists files: URLs, paths, checksums, a table, a sample sheet or a download script")
	flags.StringVar(&l.Base, "base", "", "the `URL` that a list's paths start from")
	addHeaderFlag(flags, &l.Headers)
	flags.Var(distinctPairsFlag{pairsFlag{&l.Columns}}, "column",
		"a table's own name for url, size, md5, sha1, sha256, adler32 or mirror, as in url=link")
	flags.StringVar(&l.Checksums, "checksums", "",
		"a `FILE` or URL with a digest for every file, as md5sum or sha256sum writes it")
	flags.StringArrayVar(&l.Include, "include", nil, "take only the files that match a `GLOB`")
	flags.StringArrayVar(&l.Exclude, "exclude", nil, "leave out the files and directories that match a `GLOB`")
	flags.StringSliceVar(&l.Sidecar, "sidecar", nil,
		"stage beside each file the one with this `SUFFIX`: .bai brings x.bam.bai or x.bai with x.bam")
	flags.BoolVar(&l.Dirs, "dirs", false, "make one input of each directory that a source matches or a row names")
	flags.BoolVar(&l.Unpack, "unpack", false, "take the members of zip and tar archives as the files, with {path} as ARCHIVE/MEMBER")
	flags.BoolVar(&l.Follow, "follow", false, "keep watching the sources for new files")
	flags.Var(durationFlag{&l.Settle}, "settle",
		"how long a followed file must stay unchanged before it is taken (default "+model.DefaultSettle.String()+")")
}

func addGroupingFlags(flags *pflag.FlagSet, g *model.Grouping) {
	flags.StringVar(&g.Group, "group", "", "make one task of the files from whose paths a `REGEX` captures the same {key}")
	flags.StringVar(&g.GroupBy, "group-by", "", "make one task of the rows that have the same value in a `COLUMN`")
	flags.Var(countFlag{&g.GroupSize}, "group-size", "start a group once it has this many files, and fail one that never does")
	flags.StringVar(&g.Window, "window", "", "give each task N neighbours, moving on by STEP (default 1), as `N[:STEP]`")
	flags.Var(countFlag{&g.Batch}, "batch", "give each task this many files")
	flags.StringVar(&g.Shard, "shard", "", "take only share `I/N` of the tasks, with I from 1 to N")
	flags.Var(countFlag{&g.World}, "world", "deal each epoch into this many equal shares")
	flags.IntVar(&g.Rank, "rank", 0, "take share `R` of --world, with R from 0")
	flags.BoolVar(&g.DropLast, "drop-last", false, "even the shares by dropping the last few tasks, not by repeating the first")
	flags.Var(countFlag{&g.Epochs}, "epochs", "go over the files this many times")
	flags.IntVar(&g.FirstEpoch, "first-epoch", 0, "number the epochs from `E`")
	flags.Func("shuffle", "give each epoch an order of its own, which depends only on `SEED` and the files' names",
		func(text string) error {
			seed, err := strconv.ParseInt(text, 10, 64)
			if err != nil {
				return errors.New("the seed must be a whole number")
			}
			g.Shuffle = &seed
			return nil
		})
	flags.Int64Var(&g.Skip, "skip", 0, "leave out the first `N` tasks of a rank's share")
	flags.Func("first", "run only the first `N` tasks", func(text string) error {
		var first int
		err := countFlag{&first}.Set(text)
		g.First = int64(first)
		return err
	})
}

// completeLists runs once the flags are parsed. Every location has been made a URL.
func (r *request) completeLists(flags *pflag.FlagSet) error {
	l := &r.dataset.Listing
	for i, list := range l.Lists {
		path, info := localList(list)
		switch {
		case info == nil:
		case isFailedList(flags, info):
			return model.Invalidf("--failed would overwrite the list %s, and an interruption would then lose its rows: "+
				"give it another name", path)
		case info.Mode()&fs.ModeNamedPipe != 0:
			// A pipe, as in --list <(grep …), cannot be fetched as a file can, so it takes the place of standard input.
			if slices.Contains(l.Lists, "-") {
				return model.Invalidf("only one list can come through a pipe: join them with cat, or put one in a file")
			}
			pipe, err := os.Open(path)
			if err != nil {
				return model.Mark(model.ErrInvalid, err)
			}
			os.Stdin = pipe
			l.Lists[i] = "-"
		}
	}
	return catalog.Check(*l, r.job.Grouping)
}

// localList describes a list that is on this machine. For any other, info is nil.
func localList(list string) (path string, info fs.FileInfo) {
	u, err := model.URL(list).Parse()
	if err != nil || u.Scheme != "file" {
		return "", nil
	}
	info, _ = os.Stat(u.Path) // reading it will say what is wrong
	return u.Path, info
}
