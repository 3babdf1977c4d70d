package lists

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// files reads the nth url column, and the columns that run parallel to it.
func (t *table) files(cells []string, n int) (files []File, err error) {
	for _, location := range t.locations(t.cell(cells, "url", n)) {
		if location == "" {
			return nil, fmt.Errorf("its %s has a gap between two semicolons: fill it in", t.name("url", n))
		}
		files = append(files, fileAt(location))
	}
	if files == nil {
		return nil, nil
	}
	each := func(meaning string, set func(f *File, text string) error) {
		if cell := t.cell(cells, meaning, n); err == nil && cell != "" {
			if err = setEach(files, cell, set); err != nil {
				err = fmt.Errorf("%s: %w", t.name(meaning, n), err)
			}
		}
	}
	each("size", func(f *File, text string) (err error) {
		f.Size, f.Exact, err = parseSize(text)
		return err
	})
	for _, a := range slices.Backward(algorithms) {
		each(string(a), func(f *File, text string) error {
			digest, err := parseDigest(a, text)
			if digest != "" {
				f.Digest = digest
			}
			return err
		})
	}
	each("path", func(f *File, text string) (err error) {
		if f.Path = text; t.written {
			f.Path, err = url.PathUnescape(text)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return files, t.addMirrors(files, cells, n)
}

// locations splits a cell at semicolons, but not at one that is inside a URL.
func (t *table) locations(cell string) []string {
	switch {
	case missing(cell):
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
		mirrors := t.locations(cells[i])
		if len(mirrors)%len(files) != 0 {
			return fmt.Errorf("%s has %d mirrors for %d files: give each file as many as the others", t.cells[i], len(mirrors), len(files))
		}
		for j, mirror := range mirrors {
			f := &files[j%len(files)]
			f.Locations = append(f.Locations, mirror)
		}
	}
	return nil
}

func setEach(files []File, cell string, set func(f *File, text string) error) error {
	if len(files) == 1 && !strings.Contains(cell, ";") {
		return set(&files[0], cell)
	}
	values := splitValues(cell)
	if len(values) == len(files)+1 && values[len(files)] == "" {
		values = values[:len(files)]
	}
	if len(values) != len(files) && !missing(cell) {
		return fmt.Errorf("it has %d values for %d files: give one for each, with ; between them", len(values), len(files))
	}
	for i, text := range values {
		if err := set(&files[i], text); err != nil {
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
