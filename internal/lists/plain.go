package lists

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/model"
)

var (
	urlStart = regexp.MustCompile(`[A-Za-z][A-Za-z0-9+-]*://`)
	// A "#" with no space on both sides is part of a name.
	trailingComment = regexp.MustCompile(`\s+#\s.*$`)
)

// plainRow reads a line that is a path, a URL or several URLs.
func plainRow(l line, text string) Row {
	// A spreadsheet pads a lone column with empty cells, and may quote it.
	text = trim(strings.TrimRight(text, delimiters+" "))
	if text == "" {
		return rejectf(l, "it names no file: remove the line")
	}
	if n := len(text); n > 2 && text[0] == text[n-1] && (text[0] == '"' || text[0] == '\'') && strings.Count(text, "://") < 2 {
		text = trim(strings.ReplaceAll(text[1:n-1], `""`, `"`))
	}
	if strings.Contains(text, "#") && IsURL(text) {
		text = trailingComment.ReplaceAllString(text, "")
	}
	locations := splitURLs(text)
	if slices.ContainsFunc(locations, func(location string) bool { return strings.Contains(location, "\t") }) {
		return rejectf(l, "it has columns but the list has no header: add a first line that names them, with url among them")
	}
	if areMirrors(locations) {
		return Row{Line: l.number, Files: []File{fileAt(locations...)}}
	}
	row := Row{Line: l.number}
	for _, location := range locations {
		row.Files = append(row.Files, fileAt(location))
	}
	return row
}

// splitURLs cuts text before each URL that follows a space or a delimiter. Other
// spaces and delimiters belong to a name, and a comma in a query to the query.
func splitURLs(text string) []string {
	if !IsURL(text) || strings.Count(text, "://") < 2 {
		return []string{text}
	}
	var urls []string
	from := 0
	for _, at := range urlStart.FindAllStringIndex(text, -1) {
		whole := text[from:at[0]]
		before := strings.TrimRight(whole, delimiters+" ")
		if gap := whole[len(before):]; gap != "" && (gap != "," || !strings.Contains(before, "?")) {
			urls, from = append(urls, before), at[0]
		}
	}
	return append(urls, text[from:])
}

// areMirrors says whether the URLs have one file name, each on a server of its own.
func areMirrors(urls []string) bool {
	if len(urls) < 2 {
		return false
	}
	servers, names := map[string]bool{}, map[string]bool{}
	for _, u := range urls {
		address, _, _ := strings.Cut(u, "?")
		servers[model.URL(u).Origin()], names[path.Base(address)] = true, true
	}
	return len(names) == 1 && len(servers) == len(urls)
}
