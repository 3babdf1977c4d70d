package catalog

import (
	"cmp"
	"path"
	"regexp"
	"slices"
)

var (
	// mateName finds the last mark of a mate in X_1.fastq.gz, X.R2.fq or X_L001_R1_001.fastq.gz.
	mateName = regexp.MustCompile(`^(.*)([._-](?i:r|read)?)([12])([._-].*)?$`)
	reads    = regexp.MustCompile(`(?i)\.f(ast)?q(\.\w+)?$`)
)

// mate returns 1 or 2 for a file that is named like a mate, and otherwise 0.
// Stem is the name without that mark, which is what an unpaired file is called.
func mate(file string) (n int, stem string) {
	name := path.Base(file)
	parts := mateName.FindStringSubmatch(name)
	if parts == nil {
		return 0, name
	}
	return int(parts[3][0] - '0'), parts[1] + parts[4]
}

// sortMates moves each pair of mates to the front, first mate first. It leaves
// files alone whose numbers may mean something else, such as t_3, t_2 and t_1.
func sortMates[T any](files []T, pathOf func(T) string) {
	if len(files) < 2 {
		return
	}
	type pair struct{ place, mates int }
	type ranked struct {
		file T
		mate int
		pair *pair
	}
	pairs := map[string]*pair{}
	all := make([]ranked, len(files))
	for i, f := range files {
		n, stem := mate(pathOf(f))
		if pairs[stem] == nil {
			pairs[stem] = &pair{place: i}
		}
		pairs[stem].mates |= n
		all[i] = ranked{f, n, pairs[stem]}
	}
	if len(pairs) > 1 && slices.ContainsFunc(files, func(f T) bool { return !reads.MatchString(pathOf(f)) }) {
		return
	}
	rank := func(r ranked) int {
		if r.mate == 0 || r.pair.mates != 1|2 {
			return 2*len(files) + 1
		}
		return 2*r.pair.place + r.mate
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Compare(rank(a), rank(b)) })
	for i, r := range all {
		files[i] = r.file
	}
}

// unpaired says whether a file holds the reads that are left over from the mates beside it.
func unpaired(file string, all []string) bool {
	n, stem := mate(file)
	return n == 0 && reads.MatchString(file) && slices.ContainsFunc(all, func(other string) bool {
		n, otherStem := mate(other)
		return n > 0 && otherStem == stem
	})
}
