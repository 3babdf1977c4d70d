package lists

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/model"
)

// This file finds digests and sizes under the names that archives give them, such as
// md5sum, PAIRED_FASTQ_MD5 and file_size, and works out which file each belongs to.

// anyDigest is the meaning of a column such as "checksum", whose cells show the algorithm.
const anyDigest = "checksum"

// A meaningPattern finds a meaning in the normal name of a column.
type meaningPattern struct {
	meaning string
	pattern *regexp.Regexp
}

// meaningPatterns has the strongest digest first.
var meaningPatterns = []meaningPattern{
	{"sha512", regexp.MustCompile(`sha_?512`)},
	{"sha256", regexp.MustCompile(`sha_?256`)},
	{"sha1", regexp.MustCompile(`sha_?1`)},
	{"md5", regexp.MustCompile(`md5`)},
	{"adler32", regexp.MustCompile(`adler_?32`)},
	{anyDigest, regexp.MustCompile(`checksum|digest`)},
	{"size", regexp.MustCompile(`(^|[^a-z])(in_?)?bytes|file_?size|content_?length`)},
}

var (
	wordPattern = regexp.MustCompile(`[a-z]+|\d+`)
	// fillerWords tell no column from another of its kind.
	fillerWords = strings.Fields("file files filename r read reads of in " +
		"sum sums checksum hash digest hex value size bytes")
	// locationWords say only that a column holds a location.
	locationWords = strings.Fields("url urls uri link ftp http https path location download name")
	// formatWords may qualify a digest without naming another file than the row's.
	formatWords = strings.Fields("fastq fq bam cram vcf fasta data object archive zip gz tar")
)

// An inferredColumn describes the files of one url column.
type inferredColumn struct {
	meaning string
	index   int
}

// A candidate is a column whose name has a meaning in it.
type candidate struct {
	inferredColumn
	// qualifier has the other words of its name, which say whose it is.
	qualifier []string
}

// inferColumns fills in t.inferred, for the meanings that have no column and that the user has not mapped.
func (t *table) inferColumns() error {
	candidates, subjects := t.classifyColumns()
	urls := t.columns["url"]
	t.inferred = make([][]inferredColumn, len(urls))
	for _, p := range meaningPatterns {
		if t.isSettled(p.meaning) {
			continue
		}
		for n, url := range urls {
			column, err := t.pickCandidate(candidates[p.meaning], url, subjects)
			if err != nil {
				return err
			}
			if column != noColumn {
				t.inferred[n] = append(t.inferred[n], inferredColumn{p.meaning, column})
			}
		}
	}
	return nil
}

// isSettled says whether a meaning needs no inferring.
func (t *table) isSettled(meaning string) bool {
	if meaning == anyDigest {
		return slices.ContainsFunc(algorithms, func(a model.Algorithm) bool { return t.isSettled(string(a)) })
	}
	_, mapped := t.mapping[meaning]
	return mapped || t.columns[meaning] != nil
}

// classifyColumns returns the candidates for each meaning. Every other column may be
// what a candidate describes, and subjects has the words that matter in its name.
func (t *table) classifyColumns() (candidates map[string][]candidate, subjects map[int][]string) {
	candidates, subjects = map[string][]candidate{}, map[int][]string{}
	for i, name := range t.cells {
		name = normalName(name)
		at := slices.IndexFunc(meaningPatterns, func(p meaningPattern) bool { return p.pattern.MatchString(name) })
		if at < 0 || slices.Contains(t.columns["url"], i) {
			subjects[i] = without(significantWords(name), locationWords)
			continue
		}
		p := meaningPatterns[at]
		qualifier := significantWords(p.pattern.ReplaceAllString(name, "_"))
		candidates[p.meaning] = append(candidates[p.meaning], candidate{inferredColumn{p.meaning, i}, qualifier})
	}
	return candidates, subjects
}

// pickCandidate returns the column that describes the files of a url column, or noColumn.
func (t *table) pickCandidate(candidates []candidate, url int, subjects map[int][]string) (int, error) {
	best := noColumn
	bestDistance := math.MaxInt
	unqualified := noColumn
	for _, c := range candidates {
		if len(c.qualifier) == 0 {
			unqualified = c.index
			continue
		}
		d := distance(c.qualifier, subjects[url])
		switch {
		case d > bestDistance || d == math.MaxInt || t.fitsAnother(c, url, subjects):
		case d == bestDistance:
			best = noColumn // two fit equally well, so neither can be trusted
		default:
			best, bestDistance = c.index, d
		}
	}
	switch {
	case unqualified == noColumn || best != noColumn && bestDistance == 0:
		return best, nil
	case len(t.columns["url"]) == 1:
		return unqualified, nil
	case best != noColumn || candidates[0].meaning == "size":
		return best, nil
	}
	// A digest must not go unchecked in silence.
	return noColumn, t.unpairedError(strings.Replace(candidates[0].meaning, anyDigest, "md5", 1), 1)
}

// fitsAnother says whether c is better taken to describe another column than url.
func (t *table) fitsAnother(c candidate, url int, subjects map[int][]string) bool {
	own := distance(c.qualifier, subjects[url])
	for other, words := range subjects {
		order := cmp.Compare(distance(c.qualifier, words), own)
		if order < 0 || order == 0 && other != url && slices.Contains(t.columns["url"], other) {
			return true
		}
	}
	return false
}

// distance counts the words by which a qualifier differs from the name of its subject.
// It is math.MaxInt if the two cannot be of one file, as with "uncompressed" and "fastq".
func distance(qualifier, subject []string) int {
	extra, lacking := without(qualifier, subject), without(subject, qualifier)
	switch {
	case len(extra) == 0:
		return len(lacking)
	case len(lacking) == 0 && len(without(extra, formatWords)) == 0:
		return len(extra)
	}
	return math.MaxInt
}

func significantWords(name string) []string {
	return without(wordPattern.FindAllString(name, -1), fillerWords)
}

func without(words, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(words), func(word string) bool { return slices.Contains(unwanted, word) })
}

// describe adds to f what a cell of the column says, unless f has that already.
// Nobody asked for the column to be read, so a cell that plainly holds something else is passed over.
func (c inferredColumn) describe(f *File, text string) error {
	if c.meaning == "size" {
		if size, exact, err := parseSize(text); err == nil {
			f.Size, f.Exact = size, exact
		}
		return nil
	}
	algorithm := model.Algorithm(c.meaning)
	if c.meaning == anyDigest {
		algorithm = guessAlgorithm(text)
	}
	if f.Digest != "" || algorithm == "" {
		return nil
	}
	digest, err := parseDigest(algorithm, text)
	// A column such as md5_file may hold the place of a digest, and not a digest.
	if err != nil && !IsURL(text) && !HasExtension(text) {
		return err
	}
	f.Digest = digest
	return nil
}
