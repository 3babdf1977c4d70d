package lists

import (
	"bytes"
	"encoding/csv"
	"errors"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/model"
)

// Whatever the bytes, they are refused as wrong or give sound rows, however they arrive.
func FuzzOpen(f *testing.F) {
	for _, s := range samples {
		f.Add(s.text, s.mapping["url"])
	}
	f.Fuzz(func(t *testing.T, text, urlColumn string) {
		var mapping map[string]string
		if urlColumn != "" {
			mapping = map[string]string{"url": urlColumn}
		}
		format, rows, err := readAll(strings.NewReader(text), mapping)
		if err != nil {
			if !errors.Is(err, model.ErrInvalid) {
				t.Fatalf("%v is not marked as a wrong request", err)
			}
			return
		}
		line := 0
		for _, row := range rows {
			empty := func(f File) bool { return len(f.Locations) == 0 || slices.Contains(f.Locations, "") }
			// A script may come back to a line, and XML may have many files on one.
			outOfOrder := row.Line <= line && format != Script && format != Metalink
			if outOfOrder || (row.Problem == "") == (len(row.Files) == 0) || slices.ContainsFunc(row.Files, empty) {
				t.Fatalf("unsound row %+v after line %d", row, line)
			}
			line = row.Line
		}
		if format == Aria2 {
			return // only its first bytes name it so
		}
		slowFormat, slowRows, err := readAll(iotest.OneByteReader(strings.NewReader(text)), mapping)
		if err != nil || slowFormat != format || !reflect.DeepEqual(slowRows, rows) {
			t.Fatalf("a byte at a time it is %s %v, %v; whole, %s %v", slowFormat, slowRows, err, format, rows)
		}
	})
}

// Whatever a script says, following it ends, and gives rows that are files or problems.
func FuzzScript(f *testing.F) {
	for _, s := range scriptSamples {
		f.Add(s.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, rows, err := readAll(strings.NewReader("#!/bin/bash\n"+text), nil)
		if err != nil && !errors.Is(err, model.ErrInvalid) {
			t.Fatalf("%v is not marked as a wrong request", err)
		}
		for _, row := range rows {
			if (row.Problem == "") == (len(row.Files) == 0) {
				t.Fatalf("unsound row %+v", row)
			}
		}
	})
}

// No line that could name a file goes without a row.
func FuzzLineFormats(f *testing.F) {
	for _, s := range samples {
		f.Add(s.text)
	}
	f.Add("0://0://0")
	f.Fuzz(func(t *testing.T, text string) {
		for _, first := range []string{"http://h/a\n", "a/b.c\n", md5A + "  a\n", "'a' 'http://h/a' '' ''\n"} {
			_, rows, err := readAll(strings.NewReader(first+text), nil)
			want := 1
			for l := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
				if !isBlankOrComment(trim(l)) && !aria2Option.MatchString(l) {
					want++
				}
			}
			if err == nil && len(rows) < want {
				t.Fatalf("after %q there are %d rows for %d lines", first, len(rows), want)
			}
		}
	})
}

// What encoding/csv writes, splitCells reads.
func FuzzCells(f *testing.F) {
	f.Add(`a,"b"`, " c\n;", "", uint8(1))
	f.Fuzz(func(t *testing.T, a, b, c string, choice uint8) {
		var text strings.Builder
		w := csv.NewWriter(&text)
		delimiter := delimiters[int(choice)%len(delimiters)]
		w.Comma = rune(delimiter)
		if err := w.WriteAll([][]string{{a, b, c}}); err != nil {
			t.Fatal(err)
		}
		got, open := splitCells(strings.TrimSuffix(text.String(), "\n"), delimiter)
		if want := []string{trim(a), trim(b), trim(c)}; open || !slices.Equal(got, want) {
			t.Fatalf("%q splits into %q, want %q", &text, got, want)
		}
	})
}

// A written task reads back as itself, and no cell of it is a formula.
func FuzzWriter(f *testing.F) {
	f.Add("-a;b%.txt", "=cmd()", "+1", "@key", "exit status 1\nhttp://h/a,b")
	f.Add("d/\xff", "Sample", "'-quoted", "'", "\x00")
	f.Fuzz(func(t *testing.T, name, column, cell, key, cause string) {
		plain := func(text string) bool {
			return utf8.ValidString(text) && trim(text) == text && !strings.ContainsFunc(text, unicode.IsControl) && !strings.Contains(text, "://")
		}
		if name = path.Clean("d/" + name); !plain(column) || !plain(cell) || !plain(key) || column == "" ||
			slices.Contains(Meanings, normalName(column)) || strings.HasPrefix(normalName(column), "sluice_") {
			return
		}
		task := model.TaskRecord{Cause: cause, Task: model.Task{Key: key, Columns: map[string]string{column: cell}, Files: []model.File{
			{URLs: []model.URL{"http://h/a;b", "ftp://m/a"}, Path: name, Size: 5, Declared: true, Role: model.Role{Column: column}},
			{URLs: []model.URL{"file:///c", "ftp://m/c"}, Path: "c", Size: 7, Digest: model.Digest("md5:" + md5A)},
		}}}
		var out bytes.Buffer
		w, err := NewWriter(&out, []string{"URL", column})
		if err = errors.Join(err, w.Write(task), w.Flush()); err != nil {
			t.Fatal(err)
		}
		table, err := csv.NewReader(bytes.NewReader(out.Bytes())).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		for _, cell := range slices.Concat(table...) {
			if cell != "" && strings.ContainsAny(cell[:1], "=+-@") {
				t.Fatalf("a spreadsheet would run %q", cell)
			}
		}
		_, rows, err := readAll(&out, map[string]string{"url": "link"})
		want := []File{
			{Locations: []string{"http://h/a;b", "ftp://m/a"}, Path: name, Size: 5, Exact: true, Role: model.Role{Column: column}},
			{Locations: []string{"file:///c", "ftp://m/c"}, Path: "c", Size: model.UnknownSize, Digest: model.Digest("md5:" + md5A)},
		}
		if err != nil || len(rows) != 1 || !reflect.DeepEqual(rows[0].Files, want) || rows[0].Key != key || rows[0].Columns[column] != cell {
			t.Fatalf("%q reads back as %+v, %v", table, rows, err)
		}
	})
}
