package lists

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/model"
)

// trailingComment needs a space on both sides of its "#", which is otherwise part of a name.
var trailingComment = regexp.MustCompile(`\s+#\s.*$`)

// plainRow reads a line that is a path, a URL or several URLs.
func plainRow(l line, text string) Row {
	// A spreadsheet pads a lone column with empty cells, and may quote it.
	text = trim(strings.TrimRight(text, delimiters+" "))
	if isQuoted(text) && strings.Count(text, "://") < 2 {
		text = trim(strings.ReplaceAll(text[1:len(text)-1], `""`, `"`))
	}
	if text == "" {
		return rejectf(l, "it names no file: remove the line")
	}
	if strings.Contains(text, "#") && IsURL(text) {
		text = trailingComment.ReplaceAllString(text, "")
	}
	locations := splitURLs(text)
	if slices.ContainsFunc(locations, func(location string) bool { return strings.Contains(location, "\t") }) {
		return rejectf(l, "it has columns but the list has no header: add a first line that names them, with url among them")
	}
	if areMirrors(locations) {
		return rowOf(l, fileAt(locations...))
	}
	row := Row{Line: l.number}
	for _, location := range locations {
		row.Files = append(row.Files, fileAt(location))
	}
	return row
}

func isQuoted(text string) bool {
	return len(text) > 2 && text[0] == text[len(text)-1] && (text[0] == '"' || text[0] == '\'')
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
			urls = append(urls, before)
			from = at[0]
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
		name := baseName(u)
		if _, query, _ := strings.Cut(u, "?"); !HasExtension(name) {
			// The query is all that tells one "download" from another.
			name += "?" + query
		}
		names[name] = true
		servers[model.URL(u).Origin()] = true
	}
	return len(names) == 1 && len(servers) == len(urls)
}
