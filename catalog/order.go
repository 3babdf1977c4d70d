package catalog

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// mateName finds the last mark of a mate in X_1.fastq.gz, X.R2.fq or X_L001_R1_001.fastq.gz.
	mateName  = regexp.MustCompile(`^(.*)([._-](?i:r|read)?)([12])([._-].*)?$`)
	fastqName = regexp.MustCompile(`(?i)\.f(ast)?q(\.\w+)?$`)
)

// mateNumber returns 1 or 2 for a file that is named like a mate, and otherwise 0.
// Stem is the name without that mark, which is what an unpaired file is called.
func mateNumber(file string) (n int, stem string) {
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
	type pair struct {
		firstIndex int
		// mates has the bits 1 and 2, for the mates that are there.
		mates int
	}
	type ranked struct {
		file T
		mate int
		pair *pair
	}
	pairs := map[string]*pair{}
	all := make([]ranked, len(files))
	for i, f := range files {
		n, stem := mateNumber(pathOf(f))
		if pairs[stem] == nil {
			pairs[stem] = &pair{firstIndex: i}
		}
		pairs[stem].mates |= n
		all[i] = ranked{f, n, pairs[stem]}
	}
	if len(pairs) > 1 && slices.ContainsFunc(files, func(f T) bool { return !fastqName.MatchString(pathOf(f)) }) {
		return
	}
	rank := func(r ranked) int {
		if r.mate == 0 || r.pair.mates != 1|2 {
			return 2*len(files) + 1
		}
		return 2*r.pair.firstIndex + r.mate
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Compare(rank(a), rank(b)) })
	for i, r := range all {
		files[i] = r.file
	}
}

// isUnpaired says whether a file holds the reads that are left over from the mates beside it.
func isUnpaired(file string, all []string) bool {
	n, stem := mateNumber(file)
	return n == 0 && fastqName.MatchString(file) && slices.ContainsFunc(all, func(other string) bool {
		n, otherStem := mateNumber(other)
		return n > 0 && otherStem == stem
	})
}

// compareNames puts part9 before part10.
func compareNames(a, b string) int {
	for a != "" && b != "" {
		if !isDigit(a[0]) || !isDigit(b[0]) {
			if a[0] != b[0] {
				return cmp.Compare(a[0], b[0])
			}
			a, b = a[1:], b[1:]
			continue
		}
		var digitsA, digitsB string
		digitsA, a = cutDigits(a)
		digitsB, b = cutDigits(b)
		if order := compareNumbers(digitsA, digitsB); order != 0 {
			return order
		}
	}
	return cmp.Compare(a, b)
}

func cutDigits(text string) (digits, rest string) {
	rest = strings.TrimLeft(text, "0123456789")
	return text[:len(text)-len(rest)], rest
}

// compareNumbers orders numbers of any length by their values, and then by their leading zeros.
func compareNumbers(a, b string) int {
	shortA, shortB := strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(shortA), len(shortB)), cmp.Compare(shortA, shortB), cmp.Compare(len(a), len(b)))
}
