package api

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"
)

// Escape readies l for JSON, which would change a name that is not UTF-8. If
// it has one, all its names are percent-encoded. What l shares is left as it is.
func (l *Lease) Escape() {
	l.rename(func(name string) string {
		l.Escaped = l.Escaped || !utf8.ValidString(name)
		return name
	})
	if l.Escaped {
		l.rename(func(name string) string { return strings.ReplaceAll(url.PathEscape(name), "%2F", "/") })
	}
}

// Unescape undoes Escape.
func (l *Lease) Unescape() {
	if l.Escaped {
		l.Escaped = false
		l.rename(func(escaped string) string {
			name, _ := url.PathUnescape(escaped) // only Escape writes these
			return name
		})
	}
}

func (l *Lease) rename(change func(string) string) {
	l.Paths, l.Task.Files, l.With = slices.Clone(l.Paths), slices.Clone(l.Task.Files), maps.Clone(l.With)
	l.Scratch, l.Task.Key = change(l.Scratch), change(l.Task.Key)
	for i, path := range l.Paths {
		l.Paths[i] = change(path)
	}
	for i, file := range l.Task.Files {
		l.Task.Files[i].Path = change(file.Path)
	}
	for name, path := range l.With {
		l.With[name] = change(path)
	}
}
