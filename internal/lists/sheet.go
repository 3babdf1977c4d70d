package lists

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// These match the normal names of the columns of nf-core's sample sheets and their like.
var (
	sampleColumn = regexp.MustCompile(`^(?:(?:sample|patient|subject)_?(?:id|name)?|id|fastq_?1)$`)
	fileColumn   = regexp.MustCompile(`^(?:\w*(?:fastq|fasta|fast5|reads)|(?:\w+_)?(?:fq|bam|cram|bai|crai|csi|vcf|tbi|read|r))` +
		`(?:_?r?\d)?(?:_(?:file|path|url))?$`)
)

// findSampleSheet returns the header that l is, if it names a sample and columns of sequence data.
// The next row settles which columns hold files. It is left to be read.
func findSampleSheet(l line, in *lines, mapping map[string]string) *header {
	if _, mapped := mapping["url"]; mapped || strings.Contains(l.text, "://") {
		return nil
	}
	for _, delimiter := range []byte(delimiters) {
		h := &header{line: l, delimiter: delimiter, cells: splitLine(l.text, delimiter), mapping: mapping}
		if !h.hasColumn(sampleColumn) || !h.hasColumn(fileColumn) {
			continue
		}
		first, err := in.nextContent()
		if err != nil {
			h.sheetFiles = []int{0} // it has no rows, so any column will do
			return h
		}
		in.unread(first)
		h.sheetFiles = sheetFileColumns(h.cells, splitLine(first.text, delimiter))
		if h.sheetFiles != nil {
			return h
		}
	}
	return nil
}

func (h *header) hasColumn(pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(h.cells, func(name string) bool { return pattern.MatchString(normalName(name)) })
}

// sheetFileColumns returns the columns that are named as files are, unless the first row
// has something else in them, and the columns in which it has a file's URL or absolute path.
func sheetFileColumns(names, firstRow []string) []int {
	var columns []int
	anyFile := false
	for i, name := range names {
		cell := ""
		if i < len(firstRow) {
			cell = firstRow[i]
		}
		isLocated := IsURL(cell) || strings.HasPrefix(cell, "/")
		isFile := isLocated && HasExtension(baseName(cell))
		namedAsFile := fileColumn.MatchString(normalName(name))
		if namedAsFile {
			isFile = isLocated || HasExtension(cell)
		}
		if isFile || namedAsFile && isMissing(cell) {
			columns = append(columns, i)
		}
		anyFile = anyFile || isFile
	}
	if !anyFile {
		return nil
	}
	return matesInOrder(names, columns)
}

// matesInOrder puts the columns of a series, such as fastq_1 and fastq_2, together and in the order of their numbers.
func matesInOrder(names []string, columns []int) []int {
	series := func(column int) string { return strings.TrimRight(normalName(names[column]), "0123456789") }
	firstOfSeries := map[string]int{}
	for _, column := range slices.Backward(columns) {
		firstOfSeries[series(column)] = column
	}
	slices.SortStableFunc(columns, func(a, b int) int {
		return cmp.Or(
			cmp.Compare(firstOfSeries[series(a)], firstOfSeries[series(b)]),
			cmp.Compare(len(names[a]), len(names[b])),
			cmp.Compare(normalName(names[a]), normalName(names[b])))
	})
	return columns
}
