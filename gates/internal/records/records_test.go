package records

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/internal/testbed"
)

func readAll(file io.Reader, name string, size int) (records []string, err error) {
	r := Reader{Size: size}
	err = r.Open(file, name)
	out := gates.NewOutput(func(b gates.Batch) int {
		for record := range b.Records() {
			records = append(records, string(record))
		}
		return 0
	})
	for err == nil {
		err = r.Emit(out)
	}
	if err == io.EOF { //nolint:errorlint // as the dataset tells the end
		err = nil
	}
	return records, err
}

func zipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return b.String()
}

func TestLinesAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{
		"a\n\nbé\n", "a\n\nbé", "a\r\n\r\nbé\r\n", "a\r\rbé\r", "\ufeffa\n\nbé\n", "\xff\xfea\x00\n\x00\n\x00b\x00\xe9\x00",
		zipped("a\n\nbé\n"), zipped("a\n") + zipped("\nbé\n"),
	} {
		if got, err := readAll(iotest.OneByteReader(strings.NewReader(text)), "f", 0); err != nil ||
			!slices.Equal(got, []string{"a", "", "bé"}) {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}

func TestEveryCompression(t *testing.T) {
	for _, extension := range testbed.Compressions {
		// Tools that compress in parallel write several streams, one after another.
		file := append(testbed.Compress(t, extension, []byte("a\n")), testbed.Compress(t, extension, []byte("b\n"))...)
		if got, err := readAll(bytes.NewReader(file), "f", 0); err != nil || !slices.Equal(got, []string{"a", "b"}) {
			t.Errorf("lines in %s gave %q, %v", extension, got, err)
		}
		if got, err := readAll(bytes.NewReader(file), "f"+extension, 2); err != nil || !slices.Equal(got, []string{"a\n", "b\n"}) {
			t.Errorf("records in %s gave %q, %v", extension, got, err)
		}
		if _, err := readAll(bytes.NewReader(file[:len(file)-3]), "f", 0); err == nil {
			t.Errorf("a truncated %s file was read without an error", extension)
		}
	}
	if got, err := readAll(strings.NewReader("BZh9 is text\n"), "f", 0); err != nil || len(got) != 1 {
		t.Errorf("text that begins as bzip2 does gave %q, %v", got, err)
	}
}

func TestRecordsOfOneSize(t *testing.T) {
	const text = "\x1f\x8b\x08\nab\r\n"
	for name, content := range map[string]string{"f.bin": text, "f.bin.gz": zipped(text)} {
		if got, err := readAll(strings.NewReader(content), name, 4); err != nil ||
			!slices.Equal(got, []string{text[:4], text[4:]}) {
			t.Errorf("%s gave %q, %v", name, got, err)
		}
	}
}

func TestDamageIsAnError(t *testing.T) {
	whole := zipped(strings.Repeat("line\n", 100))
	for _, tc := range []struct {
		file io.Reader
		name string
		size int
		want string
	}{
		{strings.NewReader(whole[:len(whole)-3]), "f.gz", 0, "unexpected EOF"},
		{strings.NewReader(whole[:5]), "f.gz", 0, "unexpected EOF"},
		{strings.NewReader("12345"), "f", 4, "last record has 1 bytes of 4"},
		{strings.NewReader(whole), "F.TAR.GZ", 0, "add `unpack`"},
		{strings.NewReader("7z"), "f.7z", 0, "pack its files with zip or tar"},
		{io.MultiReader(strings.NewReader("a\nbcd"), iotest.ErrReader(errors.New("bad disk"))), "f", 0, "bad disk"},
		{strings.NewReader(strings.Repeat("\r", gates.MaxRecord+3)), "f", 0, "longer than 64MiB"},
	} {
		if _, err := readAll(tc.file, tc.name, tc.size); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want %q", err, tc.want)
		}
	}
}

func TestProgressFollowsTheRecords(t *testing.T) {
	const lines = 200_000
	var text strings.Builder
	for random := rand.New(rand.NewPCG(1, 1)); text.Len() < 7*lines; {
		text.WriteString(strconv.Itoa(100000+random.IntN(900000)) + "\n")
	}
	var r Reader
	for _, content := range []string{text.String(), zipped(text.String())} {
		err, sent := r.Open(strings.NewReader(content), "f"), 0
		seen, worst := 0, 0.0
		out := gates.NewOutput(func(b gates.Batch) int {
			seen, sent = seen+b.Len(), sent+len(b.Bytes())
			worst = max(worst, math.Abs(float64(r.Progress(int64(sent)))/float64(len(content))-float64(seen)/lines))
			return 1000
		})
		for err == nil {
			sent, err = 0, r.Emit(out)
		}
		if worst > 0.03 || seen < lines-200 {
			t.Errorf("over %d lines, progress was off by up to %.3f", seen, worst)
		}
	}
}

func FuzzLines(f *testing.F) {
	f.Add("a\r\nb\n\nc", 1)
	f.Add("some line\n", 20000)
	f.Add(zipped("a\n"), 1)
	f.Fuzz(func(t *testing.T, text string, times int) {
		if times < 1 || times > 1<<20/(len(text)+1) {
			return
		}
		text = strings.Repeat(text, times)
		got, err := readAll(strings.NewReader(text), "f", 0)
		if text == "" || text[0] < '\n' || text[0] == 0x1f || text[0] > '~' || strings.Contains(text, "\r") {
			return // decoding has its own tests; here it only must not crash
		}
		if want := strings.Split(strings.TrimSuffix(text, "\n"), "\n"); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %d lines, %v; want %d", len(got), err, len(want))
		}
	})
}
