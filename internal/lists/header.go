package lists

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/model"
)

// maxColumns is more than a spreadsheet can have.
const maxColumns = 20_000

// algorithms are the digests that a table may have, the strongest first.
var algorithms = []model.Algorithm{model.SHA512, model.SHA256, model.SHA1, model.MD5, model.Adler32}

// Meanings are what a column can stand for.
var Meanings = []string{"url", "mirror", "size", "md5", "sha1", "sha256", "sha512", "adler32", "path", "key"}

// Only a Writer makes these columns. A user's own "path" or "key" could mean anything.
const (
	pathColumn  = "sluice_path"
	keyColumn   = "sluice_key"
	roleColumn  = "sluice_role"
	causeColumn = "sluice_cause"
)

// noColumn stands for a column that one of a row's files does not have.
const noColumn = -1

// enaSets are the sibling sets of columns in an ENA report, in order of preference.
var enaSets = []string{"fastq", "submitted", "sra", "bam"}

// A header is the line that names a table's columns.
type header struct {
	line
	delimiter byte
	cells     []string
	mapping   map[string]string
	// sheetFiles has the columns that hold files, if this is a sample sheet.
	sheetFiles []int
}

// findHeader returns the header that l is, or nil if it names no url column.
func findHeader(l line, mapping map[string]string) *header {
	if strings.Contains(l.text, "://") {
		return nil
	}
	var best *header
	for _, delimiter := range []byte(delimiters) {
		h := &header{line: l, delimiter: delimiter, cells: splitLine(l.text, delimiter), mapping: mapping}
		if h.index(causeColumn) != noColumn {
			h.mapping = nil // a Writer's columns are its own, whatever those of its source were called
		}
		if h.find("url", "") != nil && (best == nil || len(h.cells) > len(best.cells)) {
			best = h
		}
	}
	return best
}

var separators = strings.NewReplacer("-", "", " ", "_")

// normalName makes "SHA-256" into "sha256", and "Fastq FTP" into "fastq_ftp".
func normalName(name string) string { return separators.Replace(strings.ToLower(trim(name))) }

// index returns the column with a name, or noColumn. It prefers one that is spelt exactly so.
func (h *header) index(name string) int {
	if i := slices.Index(h.cells, name); i >= 0 {
		return i
	}
	return slices.IndexFunc(h.cells, func(cell string) bool { return normalName(cell) == normalName(name) })
}

func (h *header) quoteNames() string { return Quote(strings.Join(h.cells, ", ")) }

// find returns the columns that have a meaning. enaSet is the set that the url column is from, if any.
func (h *header) find(meaning, enaSet string) []int {
	if names, mapped := h.mapping[meaning]; mapped {
		return h.findMapped(names, meaning != "url")
	}
	usual := []string{meaning}
	switch meaning {
	case "url":
		if h.sheetFiles != nil {
			return h.sheetFiles
		}
		for _, set := range enaSets {
			usual = append(usual, set+"_ftp")
		}
	case "size":
		if h.sheetFiles != nil {
			return nil // it is as likely to be that of a genome or a library
		}
		usual = []string{enaSet + "_bytes", meaning}
	case "md5":
		usual = []string{enaSet + "_md5", meaning}
	case "path":
		usual = []string{pathColumn}
	case "key":
		usual = []string{keyColumn}
	}
	for _, name := range usual {
		if i := h.index(name); i != noColumn {
			return []int{i}
		}
	}
	return nil
}

// findMapped reads "NAME", or "NAME,NAME" for a row with a column for each file.
// With allowGaps, a name may be left out for a file that has no such column.
func (h *header) findMapped(names string, allowGaps bool) []int {
	if names == "" {
		return nil
	}
	if i := h.index(names); i != noColumn {
		return []int{i}
	}
	var columns []int
	for name := range strings.SplitSeq(names, ",") {
		i := h.index(name)
		if name == "" && allowGaps {
			i = noColumn
		} else if i == noColumn {
			return nil
		}
		columns = append(columns, i)
	}
	return columns
}

func newTable(h *header) (*table, error) {
	if !utf8.ValidString(h.text) {
		return nil, h.errorf(notUTF8)
	}
	if len(h.cells) > maxColumns {
		return nil, h.errorf("it has %d columns, and the limit is %d: leave out those that the command does not use",
			len(h.cells), maxColumns)
	}
	t := &table{header: h, format: Table, columns: map[string][]int{}, fromWriter: h.index(causeColumn) != noColumn}
	if t.fromWriter {
		for i, name := range h.cells {
			h.cells[i] = unescapeFormula(name)
		}
	}
	enaSet := h.enaSet()
	if enaSet != "" {
		t.format = ENA
	} else if h.sheetFiles != nil {
		t.format = SampleSheet
	}
	for _, meaning := range Meanings {
		if err := t.assign(meaning, h.find(meaning, enaSet)); err != nil {
			return nil, err
		}
	}
	if err := h.checkDistinct(); err != nil {
		return nil, err
	}
	t.placeholders = slices.DeleteFunc(slices.Clone(h.cells), isReserved)
	if t.fromWriter {
		return t, nil
	}
	return t, t.inferColumns()
}

// enaSet returns the set of an ENA report that the url column is from, or nothing for any other table.
func (h *header) enaSet() string {
	urls := h.find("url", "")
	set, isFTP := strings.CutSuffix(normalName(h.cells[urls[0]]), "_ftp")
	if isFTP && len(urls) == 1 && slices.Contains(enaSets, set) {
		return set
	}
	return ""
}

// assign gives a meaning to some columns. The url columns come first.
func (t *table) assign(meaning string, columns []int) error {
	if columns == nil {
		if names := t.mapping[meaning]; names != "" {
			return t.errorf("no column is named %s in %s: correct `columns: %s=%s`", names, t.quoteNames(), meaning, names)
		}
		return nil
	}
	files := len(t.columns["url"])
	onePerFile := meaning != "url" && meaning != "key" && (meaning != "mirror" || files > 1)
	if onePerFile && len(columns) != files {
		return t.unpairedError(meaning, len(columns))
	}
	t.columns[meaning] = columns
	for _, i := range columns {
		if i != noColumn {
			t.metadata = append(t.metadata, t.cells[i])
		}
	}
	return nil
}

func (t *table) unpairedError(meaning string, columns int) error {
	return t.errorf("files are in %d columns and %s in %d: name one for each with `columns: %[2]s=A,B`, "+
		"leaving out the name for a file that has none, or ignore it with `columns: %[2]s=`",
		len(t.columns["url"]), meaning, columns)
}

func (h *header) checkDistinct() error {
	seen := map[string]bool{}
	for _, name := range h.cells {
		// Beside "URL", "url" is a second url column, unless the mapping chooses between them.
		if normal := normalName(name); slices.Contains(Meanings, normal) && h.mapping[normal] == "" {
			name = normal
		}
		if name != "" && seen[name] {
			return h.errorf("two columns are named %s: rename one", Quote(name))
		}
		seen[name] = true
	}
	return nil
}

// isReserved says whether a column's name is one that is no placeholder.
func isReserved(name string) bool {
	return name == "" || name == pathColumn || name == keyColumn || name == roleColumn || name == causeColumn
}
