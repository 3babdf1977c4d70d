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

// The columns that only a Writer makes. A user's own "path" or "key" could mean anything.
const pathColumn, keyColumn, causeColumn = "sluice_path", "sluice_key", "sluice_cause"

// enaSets are the sibling sets of columns in an ENA report, in order of preference.
var enaSets = []string{"fastq", "submitted", "sra", "bam"}

// A header is a line that names a url column.
type header struct {
	line
	delimiter byte
	cells     []string
	mapping   map[string]string
}

// findHeader returns nil if l is not a header.
func findHeader(l line, mapping map[string]string) (best *header) {
	if strings.Contains(l.text, "://") {
		return nil
	}
	for _, delimiter := range []byte(delimiters) {
		h := &header{l, delimiter, splitLine(l.text, delimiter), mapping}
		if h.index(causeColumn) >= 0 {
			h.mapping = nil // a Writer's columns are its own, whatever those of its source were called
		}
		if h.find("url", "") != nil && (best == nil || len(h.cells) > len(best.cells)) {
			best = h
		}
	}
	return best
}

// normalName makes "SHA-256" into "sha256", and "Fastq FTP" into "fastq_ftp".
func normalName(name string) string { return separators.Replace(strings.ToLower(trim(name))) }

var separators = strings.NewReplacer("-", "", " ", "_")

// index prefers the column with exactly that name, and is -1 if there is none.
func (h *header) index(name string) int {
	if i := slices.Index(h.cells, name); i >= 0 {
		return i
	}
	return slices.IndexFunc(h.cells, func(cell string) bool { return normalName(cell) == normalName(name) })
}

// find returns the columns that have a meaning. enaSet is the set that the url column is from, if any.
func (h *header) find(meaning, enaSet string) (columns []int) {
	if names, mapped := h.mapping[meaning]; mapped {
		return h.findMapped(names)
	}
	usual := []string{meaning}
	switch meaning {
	case "url":
		for _, set := range enaSets {
			usual = append(usual, set+"_ftp")
		}
	case "size":
		usual = []string{enaSet + "_bytes", meaning}
	case "md5":
		usual = []string{enaSet + "_md5", meaning}
	case "path":
		usual = []string{pathColumn}
	case "key":
		usual = []string{keyColumn}
	}
	for _, name := range usual {
		if i := h.index(name); i >= 0 {
			return []int{i}
		}
	}
	return nil
}

// findMapped reads "NAME", or "NAME,NAME" for a row with a column for each file.
func (h *header) findMapped(names string) (columns []int) {
	if names == "" {
		return nil
	}
	if i := h.index(names); i >= 0 {
		return []int{i}
	}
	for name := range strings.SplitSeq(names, ",") {
		columns = append(columns, h.index(name))
	}
	if slices.Contains(columns, -1) {
		return nil
	}
	return columns
}

func newTable(h *header) (*table, error) {
	if !utf8.ValidString(h.text) {
		return nil, h.errorf(notUTF8)
	}
	if len(h.cells) > maxColumns {
		return nil, h.errorf("it has %d columns, and the limit is %d: leave out those that the command does not use", len(h.cells), maxColumns)
	}
	t := &table{header: h, columns: map[string][]int{}, written: h.index(causeColumn) >= 0}
	if t.written {
		for i, name := range h.cells {
			h.cells[i] = unguard(name)
		}
	}
	urls := h.find("url", "")
	set, isFTP := strings.CutSuffix(normalName(h.cells[urls[0]]), "_ftp")
	if t.ena = isFTP && len(urls) == 1 && slices.Contains(enaSets, set); !t.ena {
		set = ""
	}
	for _, meaning := range Meanings {
		columns := h.find(meaning, set)
		switch names := h.mapping[meaning]; {
		case columns == nil && names != "":
			return nil, h.errorf("no column is named %s in %s: correct --column %s=%s", names, Quote(strings.Join(h.cells, ", ")), meaning, names)
		case columns == nil:
			continue
		case len(columns) != len(urls) && meaning != "key" && (meaning != "mirror" || len(urls) > 1):
			return nil, h.errorf("files are in %d columns and %s in %d: name one for each with --column %[2]s=A,B, or none with --column %[2]s=",
				len(urls), meaning, len(columns))
		}
		t.columns[meaning] = columns
		for _, i := range columns {
			t.facts = append(t.facts, h.cells[i])
		}
	}
	seen := map[string]bool{}
	for _, name := range h.cells {
		// Beside "URL", "url" is a second url column unless --column chooses between them.
		if normal := normalName(name); slices.Contains(Meanings, normal) && h.mapping[normal] == "" {
			name = normal
		}
		if name != "" && seen[name] {
			return nil, h.errorf("two columns are named %s: rename one", Quote(name))
		}
		seen[name] = true
	}
	t.named = slices.DeleteFunc(slices.Clone(h.cells), t.unnamed)
	return t, nil
}
