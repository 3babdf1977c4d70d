package lists

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice/sluice/model"
)

// A describer adds to a file what one value of a cell says of it.
type describer func(f *File, text string) error

// files reads the nth url column, and the columns that run parallel to it.
func (t *table) files(cells []string, n int) ([]File, error) {
	var files []File
	for _, location := range t.locations(t.cell(cells, "url", n)) {
		if location == "" {
			return nil, fmt.Errorf("its %s has a gap between two semicolons: fill it in", t.name("url", n))
		}
		f := fileAt(location)
		f.Role.Column = t.fileColumnName(n)
		files = append(files, f)
	}
	if files == nil {
		return nil, nil
	}
	for _, d := range t.describersOf(n) {
		if cells[d.column] == "" {
			continue
		}
		if err := describeEach(files, cells[d.column], d.describe); err != nil {
			return nil, fmt.Errorf("%s: %w", t.cells[d.column], err)
		}
	}
	return files, t.addMirrors(files, cells, n)
}

// A columnDescriber reads one column that runs parallel to a url column.
type columnDescriber struct {
	column   int
	describe describer
}

// describersOf returns those of the nth url column, in the order in which to apply them.
func (t *table) describersOf(n int) []columnDescriber {
	if known, ok := t.describers[n]; ok {
		return known
	}
	var all []columnDescriber
	add := func(column int, describe describer) {
		if column != noColumn {
			all = append(all, columnDescriber{column, describe})
		}
	}
	add(t.column("size", n), describeSize)
	for _, a := range slices.Backward(algorithms) { // a stronger digest replaces a weaker one
		add(t.column(string(a), n), digestDescriber(a))
	}
	if t.fromWriter {
		add(t.column("path", n), describeEscapedPath)
		add(t.index(roleColumn), describeRole)
	} else {
		add(t.column("path", n), describePath)
		for _, c := range t.inferred[n] {
			add(c.index, c.describe)
		}
	}
	if t.describers == nil {
		t.describers = map[int][]columnDescriber{}
	}
	t.describers[n] = all
	return all
}

func describeSize(f *File, text string) (err error) {
	f.Size, f.Exact, err = parseSize(text)
	return err
}

func digestDescriber(a model.Algorithm) describer {
	return func(f *File, text string) error {
		digest, err := parseDigest(a, text)
		if digest != "" {
			f.Digest = digest
		}
		return err
	}
}

func describePath(f *File, text string) error {
	f.Path = text
	return nil
}

func describeEscapedPath(f *File, text string) (err error) {
	f.Path, err = url.PathUnescape(text)
	return err
}

// locations splits a cell at semicolons, but not at one that is inside a URL.
func (t *table) locations(cell string) []string {
	switch {
	case isMissing(cell):
		return nil
	case IsURL(cell):
		return splitURLs(strings.TrimRight(cell, "; "))
	}
	return splitValues(strings.TrimRight(cell, "; "))
}

func (t *table) addMirrors(files []File, cells []string, n int) error {
	columns := t.columns["mirror"]
	if len(t.columns["url"]) > 1 && columns != nil {
		columns = columns[n : n+1]
	}
	for _, i := range columns {
		if i == noColumn {
			continue
		}
		mirrors := t.locations(cells[i])
		if len(mirrors)%len(files) != 0 {
			return fmt.Errorf("%s has %d mirrors for %d files: give each file as many as the others",
				t.cells[i], len(mirrors), len(files))
		}
		for j, mirror := range mirrors {
			f := &files[j%len(files)]
			f.Locations = append(f.Locations, mirror)
		}
	}
	return nil
}

// describeEach gives each file its own value from a cell that has one for each.
func describeEach(files []File, cell string, describe describer) error {
	if len(files) == 1 && !strings.Contains(cell, ";") {
		return describe(&files[0], cell)
	}
	values := splitValues(cell)
	if len(values) == len(files)+1 && values[len(files)] == "" {
		values = values[:len(files)]
	}
	if len(values) != len(files) && !isMissing(cell) {
		return fmt.Errorf("it has %d values for %d files: give one for each, with ; between them", len(values), len(files))
	}
	for i, text := range values {
		if err := describe(&files[i], text); err != nil {
			return err
		}
	}
	return nil
}

func splitValues(cell string) []string {
	values := strings.Split(cell, ";")
	for i := range values {
		values[i] = trim(values[i])
	}
	return values
}
