package lists

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/model"
)

var (
	md5A, md5B, md5C = strings.Repeat("a", 32), strings.Repeat("b", 32), strings.Repeat("c", 32)
	sha256A          = strings.Repeat("a", 64)
)

func readAll(in io.Reader, mapping map[string]string) (format Format, rows []Row, err error) {
	r, err := Open(in, Options{Columns: mapping})
	if err != nil {
		return "", nil, err
	}
	defer r.Close()
	for {
		row, err := r.Next()
		if errors.Is(err, ErrEnd) {
			return r.Format, rows, nil
		}
		if err != nil {
			return "", rows, err
		}
		rows = append(rows, row)
	}
}

// describe writes a row as "place|mirror size digest + place …" and its columns that are not facts.
func describe(row Row) string {
	if row.Problem != "" {
		return fmt.Sprintf("line %d: %s", row.Line, row.Problem)
	}
	var files []string
	for _, f := range row.Files {
		text := strings.Join(f.Locations, "|")
		if f.Exact {
			text += fmt.Sprintf(" %d", f.Size)
		} else if f.Size >= 0 {
			text += fmt.Sprintf(" ~%d", f.Size)
		}
		if f.Digest != "" {
			text += " " + string(f.Digest[:len(f.Digest.Algorithm())+3])
		}
		if f.Path != "" {
			text += " as " + f.Path
		}
		files = append(files, text)
	}
	text := strings.Join(files, " + ")
	for _, name := range slices.Sorted(maps.Keys(row.Columns)) {
		if name == "run" || name == "note" {
			text += fmt.Sprintf(" %s=%s", name, row.Columns[name])
		}
	}
	return text
}

var esgfSample = `#!/bin/bash
# ESG Federation download script
version=1.3.2
limit=$((1<<4))
download_files="$(cat <<EOF--dataset.file.url.chksum_type.chksum
'tas_1.nc' 'http://h/thredds/tas_1.nc' 'SHA256' '` + sha256A + `'
'tas_2.nc' 'http://h/thredds/tas_2.nc' 'MD5' '` + md5B + `'
'tas_3.nc' 'http://h/thredds/tas_3.nc' '' ''
EOF--dataset.file.url.chksum_type.chksum
)"
usage() { cat <<EOF
'see' http://h/help
EOF
}
`

type sample struct {
	name, text string
	mapping    map[string]string
	format     Format
	// want has a row's description, or the start of it for a rejected row.
	want []string
}

var samples = slices.Concat(lineSamples, columnSamples, downloaderSamples, scriptSamples)

var lineSamples = []sample{
	{"urls", "# survey\nhttp://h/a#1.cram\n\nftp://h/b c,d.txt  # old\n\"http://h/e,f\"\nhttp://h/g,,\n", nil, URLs,
		[]string{"http://h/a#1.cram", "ftp://h/b c,d.txt", "http://h/e,f", "http://h/g"}},
	{"several urls on a line", "http://h/x_1 http://h/x_2\nhttp://h/y\tftp://m/pub/y\nhttp://h/get?u=a,http://o/b\nhttp://h/z\t12\n", nil, URLs,
		[]string{"http://h/x_1 + http://h/x_2", "http://h/y|ftp://m/pub/y", "http://h/get?u=a,http://o/b", "line 4: it has columns"}},
	{"paths", "crawl-data/0.wet.gz\ncrawl-data/1.wet.gz\n", nil, Paths, []string{"crawl-data/0.wet.gz", "crawl-data/1.wet.gz"}},
	{"bare names", "a b.txt\nMakefile\n", nil, Paths, []string{"a b.txt", "Makefile"}},
	{"md5sum", md5A + "  ./a/b c.gz\n" + md5B + " *d\n\\" + md5C + "  e\\nf\n" + md5A[1:] + "  short\nMD5 (g (1)) = " + md5A + "\n" + sha256A + "  h\nend\n", nil, Checksums,
		[]string{"./a/b c.gz md5:aa", "d md5:bb", "e\nf md5:cc", `line 4: the digest of "short" has 31 digits`, "g (1) md5:aa", "h sha256:aa", `line 7: "end" is not a digest`}},
	{"csv", "note,URL,Size,MD5,SHA-256\n\"a, \"\"b\"\"\",http://h/a,12," + md5A + "," + sha256A + "\n\"two\nlines\",http://h/b,\"1,234\"," + md5B + "\n5\" disk,http://h/c;v=1,1.2E+03,NA,\n", nil, Table,
		[]string{`http://h/a 12 sha256:aa note=a, "b"`, "http://h/b 1234 md5:bb note=two\nlines", `http://h/c;v=1 ~1200 note=5" disk`}},
	{"bad rows", "note,url,size,md5\nx,,1,\nx,http://h/a,1.5,\nx,http://h/a,1," + md5A[1:] + "\nx,y,http://h/a,1,z\n#1,http://h/a,1,\n# a remark\nx,http://h/ok,,\n", nil, Table,
		[]string{"line 2: it names no file", `line 3: size: "1.5" is not a number of bytes`, "line 4: md5: ", "line 5: it has 5 cells", "line 6: it could be a comment", "http://h/ok note=x"}},
	{"title and semicolons", "sep=;\nMy files, 2024;;\nMade by;me;\n;;\nurl;size;note\nhttp://h/a;3;1,5\n", nil, Table, []string{"http://h/a 3 note=1,5"}},
	{"header as a comment", "#url\tsize\nhttp://h/a\t3\n", nil, Table, []string{"http://h/a 3"}},
	{"joined tables", "url,size\nhttp://h/a,1\nurl,size\nsize,url\n2,http://h/b\n", nil, Table, []string{"http://h/a 1", "http://h/b 2"}},
	{"one column", "url\nhttp://h/a,b\nurl\nc,d\n", nil, Table, []string{"http://h/a,b", "c,d"}},
	{"mapped columns", "run,r1,r2,sum1,sum2,size\nA,http://h/a,http://h/b," + md5A + "," + md5B + ",big\nB,http://h/c,,,,\nC,,http://h/d,,,\n",
		map[string]string{"url": "r1,R2", "md5": "sum1,sum2", "size": ""}, Table,
		[]string{"http://h/a md5:aa + http://h/b md5:bb run=A", "http://h/c run=B", "line 4: its r1 is empty"}},
	{"mirrors", "url,mirror,adler32\nhttp://h/a,http://m/a ftp://n/a,1f\n", nil, Table, []string{"http://h/a|http://m/a|ftp://n/a adler32:00"}},
	{"ena", "fastq_md5\trun\tsubmitted_ftp\tfastq_ftp\tfastq_bytes\n" +
		md5A + ";" + md5B + "\tA\t\th/A_1.fastq.gz;h/A_2.fastq.gz\t1;2\n\tB\th/B#1.cram\t\t\n" + md5A + "\tC\t\th/C_1.fastq.gz;h/C_2.fastq.gz\t\n\tD\t\th/D.fastq.gz\t\n", nil, ENA,
		[]string{"h/A_1.fastq.gz 1 md5:aa + h/A_2.fastq.gz 2 md5:bb run=A",
			"line 3: it names no file, as its fastq_ftp is empty: move it to a list of its own, and run that with `columns: url=submitted_ftp`",
			"line 4: fastq_md5: it has 1 values for 2 files", "h/D.fastq.gz run=D"}},
	{"ena sibling set", "fastq_ftp\tfastq_md5\tSubmitted FTP\tSubmitted MD5\nh/a\t" + md5A + "\th/b#1.cram\t" + md5B + "\n", map[string]string{"url": "submitted_ftp"}, ENA,
		[]string{"h/b#1.cram md5:bb"}},
	{"esgf", esgfSample, nil, ESGF,
		[]string{"http://h/thredds/tas_1.nc sha256:aa as tas_1.nc", "http://h/thredds/tas_2.nc md5:bb as tas_2.nc", "http://h/thredds/tas_3.nc as tas_3.nc"}},
	{"esgf rows alone", "'a' 'http://h/a' 'MD5' '" + md5A + "'\n'b' 'http://h/b' 'MD5'\n'c' 'http://h/c' 'MD5' 'abc'\n", nil, ESGF,
		[]string{"http://h/a md5:aa as a", "line 2: ", `line 3: "abc" is not an md5 digest`}},
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

func utf16(order unicode.Endianness) func(string) string {
	return func(text string) string {
		encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		return encoded
	}
}

// savings are ways to save a list that move no row to another line.
var savings = map[string]func(string) string{
	"clean":            func(text string) string { return text },
	"byte-order mark":  func(text string) string { return "\uFEFF" + text },
	"UTF-16 LE":        utf16(unicode.LittleEndian),
	"UTF-16 BE":        utf16(unicode.BigEndian),
	"CRLF":             strings.NewReplacer("\n", "\r\n").Replace,
	"CR":               strings.NewReplacer("\n", "\r").Replace,
	"no last newline":  func(text string) string { return strings.TrimSuffix(text, "\n") },
	"blank rows after": func(text string) string { return text + "\n \n" },
	"gzip":             gzipped,
	"gzip in parts":    func(text string) string { return gzipped(text[:9]) + gzipped(text[9:]) },
}

func TestEveryFormatHoweverSaved(t *testing.T) {
	for _, s := range samples {
		for how, save := range savings {
			t.Run(s.name+"/"+how, func(t *testing.T) {
				format, rows, err := readAll(iotest.OneByteReader(strings.NewReader(save(s.text))), s.mapping)
				if format == URLs && s.format == Aria2 {
					format = Aria2 // only its first bytes name it so, and here there are two
				}
				if err != nil || format != s.format || len(rows) != len(s.want) {
					t.Fatalf("read a %s of %d rows, %v; want a %s of %d\n%v", format, len(rows), err, s.format, len(s.want), rows)
				}
				for i, row := range rows {
					if got := describe(row); got != s.want[i] && (row.Problem == "" || !strings.HasPrefix(got, s.want[i])) {
						t.Errorf("row %d = %q, want %q", i, got, s.want[i])
					}
				}
			})
		}
	}
}

func TestRefusals(t *testing.T) {
	packed := gzipped(strings.Repeat("http://h/a\n", 1000))
	for _, tc := range []struct {
		name, text string
		mapping    map[string]string
		want       string
	}{
		{"web page", "\n<!DOCTYPE html>\n<html>", nil, "line 2: this is a web page"},
		{"json", `[{"url": "http://h/a"}]`, nil, "this is JSON"},
		{"workbook", "PK\x03\x04\x14\x00", nil, "save a list or a spreadsheet as UTF-8 text or CSV"},
		{"UTF-16 without its mark", "h\x00t\x00t\x00p\x00", nil, "line 1: this is not text"},
		{"no url column", "Title\nrun,r1,r2\nA,http://h/a,http://h/b\n", nil,
			"line 2: no column is named url in \"run, r1, r2\": say which has the files with `columns: url=r1,r2`"},
		{"no url column, and paths", "file\tsize\na.txt\t1\n", nil, "`columns: url=file`"},
		{"no url column, and no files", "what\tsize\na\t1\n", nil, "`columns: url=NAME`"},
		{"a second file only in later rows", "left,right\n" + strings.Repeat("http://h/a,\n", 500) + "http://h/b,http://h/c\n",
			nil, "`columns: url=left,right`"},
		{"copies of one file", "Accession\tFile URL\tS3 URL\nA\thttp://h/a.bw\ts3://b/x/a.bw\n", nil, "`columns: url=File URL`"},
		{"an unknown header in a comment", "# notes\n# accession\tftp_path\tnote\nA.1\thttp://h/A.1_v1\t\n", nil,
			"line 2: no column is named url in \"accession, ftp_path, note\": say which has the files with `columns: url=ftp_path`"},
		{"one md5sum for two files", "a,b,md5sum\n", map[string]string{"url": "a,b"}, "files are in 2 columns and md5 in 1"},
		{"half a Metalink", strings.Split(metalinkSample, "</file>")[0], nil, "cut short or damaged"},
		{"other XML", "<?xml version=\"1.0\"?>\n<Error><Code>AccessDenied</Code></Error>", nil, "line 1: this is a web page or XML"},
		{"no header", "A,http://h/a\nB,http://h/b\n", nil, "line 1: it has columns but no header"},
		{"a mapped column is absent", "url,sum\nhttp://h/a,1\n", map[string]string{"md5": "hash"}, "no column is named hash"},
		{"two url columns", "URL,url\nhttp://h/a,http://h/b\n", nil, "two columns are named"},
		{"one digest for two files", "a,b,md5\n", map[string]string{"url": "a,b"}, "files are in 2 columns and md5 in 1"},
		{"an open quote", "url,note\nhttp://h/a,\"oops\n", nil, "line 2: a quote"},
		{"a quote that would swallow rows", "url,note\nhttp://h/a,\"oops\nhttp://h/b,x\nhttp://h/c,5\"\n", nil, "line 2: a quote"},
		{"a quote that would swallow one row", "note,url\n\"oops,http://h/a\n5\",http://h/b\n", nil, "line 2: a quote"},
		{"a header in another encoding", "url,gr\xf6\xdfe\n", nil, "line 1: it is not in UTF-8"},
		{"half a loop", "#!/bin/sh\nfor u in http://h/a; do\nwget $u\n", nil, "not a script that bash could read"},
		{"a script that never ends", "#!/bin/sh\nf() { f; }\nf\n", nil, "passes the limit"},
		{"half a script", strings.Split(esgfSample, "'tas_3")[0], nil, "the script ends before"},
		{"half a gzip", packed[:len(packed)-12], nil, "cut short or damaged"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, _, err := readAll(strings.NewReader(tc.text), tc.mapping)
			if !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("error = %v, want a wrong request that says %q", err, tc.want)
			}
		})
	}
}

// The other limits are tried through the binary. This one would take minutes to reach, so the count starts near it.
func TestAListHasALimitOfSize(t *testing.T) {
	near := maxUnpacked - 10
	for text, refused := range map[string]bool{"0123456789": false, "0123456789x": true} {
		_, err := io.ReadAll(&boundedReader{countingReader{strings.NewReader(text), near}, &countingReader{read: near}})
		if refused != errors.Is(err, model.ErrInvalid) || refused && !strings.Contains(err.Error(), "the limit of 20 GB") {
			t.Errorf("%d bytes: got %v", near+model.Bytes(len(text)), err)
		}
	}
}

func TestALineThatIsCutOffIsNoRow(t *testing.T) {
	lost := fmt.Errorf("connection lost: %w", io.EOF)
	_, rows, err := readAll(io.MultiReader(strings.NewReader("http://h/a\nhttp://h/file1"), iotest.ErrReader(lost)), nil)
	if !errors.Is(err, lost) || len(rows) != 1 {
		t.Errorf("got %v, %v; want the first row and then the error", rows, err)
	}
}

func TestARowComesBeforeTheNextLineDoes(t *testing.T) {
	for _, first := range []string{"http://h/a\n", "dir/a.txt\n", md5A + "  a\n", "url,size\nhttp://h/a,1\n"} {
		r, err := Open(io.MultiReader(strings.NewReader(first), iotest.ErrReader(errors.New("read too far"))), Options{Live: true})
		if err == nil {
			_, err = r.Next()
		}
		if err != nil {
			t.Errorf("%q: %v", first, err)
		}
	}
}

func TestNoSecretReachesAColumnOrAMessage(t *testing.T) {
	const secret = "ftp://ann:hunter2@h/a;https://h/b?X-Amz-Signature=hunter2"
	for _, text := range []string{
		"url,note\n" + secret + ",see " + secret + "\n",
		"url,size\nhttp://h/a," + secret[:21] + "\n",
		"url,md5\nhttp://h/a," + secret[:21] + "\n",
		"url\n" + secret + "\n",
		md5A + "  a\n" + secret + "\n",
		"'a' 'http://h/a' '' ''\n'a' '" + secret + "'\n",
	} {
		_, rows, err := readAll(strings.NewReader(text), nil)
		if err != nil {
			t.Fatal(err)
		}
		last := rows[len(rows)-1]
		if shown := fmt.Sprint(last.Columns, last.Problem); strings.Contains(shown, "hunter2") || !strings.Contains(shown, "ann@h") {
			t.Errorf("%q shows as %s", text, shown)
		}
	}
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0", "1234.0": "1234", "1,234,567": "1234567", "1.234.567": "1234567", "1 234": "1234", "12,34,567": "1234567",
		"1.5 GB": "~1500000000", "1,23E+5": "~123000", "N/A": "~-1", "-5": "refused", "12.5": "refused", "1,5GB": "refused", "9e99": "refused",
	} {
		size, exact, err := parseSize(text)
		got := fmt.Sprintf("~%d", size)
		if exact {
			got = got[1:]
		}
		if err != nil {
			got = "refused"
		}
		if got != want {
			t.Errorf("%q reads as %s, want %s", text, got, want)
		}
	}
}
