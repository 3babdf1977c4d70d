package api

import (
	"maps"
	"net/url"
	"slices"
	"unicode/utf8"
)

// Escape prepares l for JSON, which would change a name that is not UTF-8. If l has such
// a name, all of its names are percent-encoded. Slices and maps are copied, never changed in place.
func (l *Lease) Escape() {
	l.mapNames(func(name string) string {
		l.Escaped = l.Escaped || !utf8.ValidString(name)
		return name
	})
	if l.Escaped {
		l.mapNames(EscapePath)
	}
}

// Unescape undoes Escape.
func (l *Lease) Unescape() {
	if l.Escaped {
		l.Escaped = false
		l.mapNames(func(escaped string) string {
			name, _ := url.PathUnescape(escaped) // Escape wrote it, so it is well formed.
			return name
		})
	}
}

func (l *Lease) mapNames(change func(string) string) {
	l.Paths = slices.Clone(l.Paths)
	l.Task.Files = slices.Clone(l.Task.Files)
	l.With = maps.Clone(l.With)
	l.Downloads = slices.Clone(l.Downloads)

	l.Scratch = change(l.Scratch)
	l.Task.Key = change(l.Task.Key)
	for i, path := range l.Paths {
		l.Paths[i] = change(path)
	}
	for i, file := range l.Task.Files {
		l.Task.Files[i].Path = change(file.Path)
	}
	for i, download := range l.Downloads {
		l.Downloads[i].Path = change(download.Path)
	}
	for name, path := range l.With {
		l.With[name] = change(path)
	}
}
