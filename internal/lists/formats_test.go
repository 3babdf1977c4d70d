package lists

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/sluice/sluice/model"
)

// fill puts whole digests in place of {a}, {b} and {A}.
var fill = strings.NewReplacer("{a}", md5A, "{b}", md5B, "{A}", sha256A).Replace

var columnSamples = []sample{
	{"md5sum", fill("File accession\tSize\tmd5sum\tcontent_md5sum\tFile download URL\nF1\t20\t{a}\t{b}\thttp://h/a\n"),
		map[string]string{"url": "File download URL"}, Table, []string{"http://h/a 20 md5:aa"}},
	{"a digest for each mate", fill("FASTQ\tFASTQ_MD5\tPAIRED_FASTQ\tPAIRED_FASTQ_MD5\nhttp://h/a\t{a}\thttp://h/b\t{b}\n"),
		map[string]string{"url": "PAIRED_FASTQ,FASTQ"}, Table, []string{"http://h/b md5:bb + http://h/a md5:aa"}},
	{"the other mate's digest", fill("FASTQ\tFASTQ_MD5\tPAIRED_FASTQ\nhttp://h/a\t{a}\thttp://h/b\n"),
		map[string]string{"url": "PAIRED_FASTQ"}, Table, []string{"http://h/b"}},
	{"numbered digests", fill("read1,read2,md5_2,R1 md5,read2_bytes\nhttp://h/a,http://h/b,{b},{a},7\n"),
		map[string]string{"url": "read1,read2"}, Table, []string{"http://h/a md5:aa + http://h/b 7 md5:bb"}},
	{"a digest for one file of two", fill("bam,index,md5sum\nhttp://h/a,http://h/b,{a}\n"),
		map[string]string{"url": "bam,index", "md5": "md5sum,"}, Table, []string{"http://h/a md5:aa + http://h/b"}},
	{"checksums of any kind", fill("url,checksum,checksum_type,file_size\n" +
		"http://h/a,{a},MD5,1\nhttp://h/b,{A},SHA256,big\nhttp://h/c,md5:{b},,\nhttp://h/d,pending,,\nhttp://h/e,{a}0,,\n"), nil, Table,
		[]string{"http://h/a 1 md5:aa", "http://h/b sha256:aa", "http://h/c md5:bb", "http://h/d", "line 6: checksum: "}},
	{"qualified digests", fill("url,fastq_md5,uncompressed_sha256,md5_checked,insert_size\nhttp://h/a,{a},{A},yes,300\n"), nil, Table,
		[]string{"http://h/a md5:aa"}},
	{"base64", "url,md5Hash\nhttp://h/a,qqqqqqqqqqqqqqqqqqqqqg==\n", nil, Table, []string{"http://h/a md5:aa"}},
	{"a digest that is turned off", fill("url,md5sum\nhttp://h/a,{a}\n"), map[string]string{"md5": ""}, Table, []string{"http://h/a"}},
	{"sample sheet", "sample,fastq_1,fastq_2,strandedness,note\nA,a_1.fq.gz,a_2.fq.gz,auto,x\nB,s3://b/b.fq.gz,,auto\n" +
		"sample,fastq_1,fastq_2,strandedness,note\nC,,c_2.fq.gz,auto,\nD,d.fq.gz,,,\n", nil, SampleSheet,
		[]string{"a_1.fq.gz + a_2.fq.gz note=x", "s3://b/b.fq.gz note=", "line 5: its fastq_1 is empty", "d.fq.gz note="}},
	{"sample sheet of reads and alignments", fill("patient,sample,reads,size,fastq_1,fastq_2,bam,index,bam_md5\n" +
		"P,A,1000,5,,,/d/a.bam,/d/a.bai,{a}\nP,B,12,6,/d/b_1.fq,/d/b_2.fq,,,\n"), nil, SampleSheet,
		[]string{"/d/a.bam md5:aa + /d/a.bai", "/d/b_1.fq + /d/b_2.fq"}},
	{"sample sheet with its header in a comment", "#sample,fastq_1\nA,a.fq\n", nil, SampleSheet, []string{"a.fq"}},
	{"sample sheet with its mates swapped", "fastq_2,sample,fastq_1\nb.fq,A,a.fq\n", nil, SampleSheet, []string{"a.fq + b.fq"}},
	{"sample sheet with no rows", "sample,fastq_1,fastq_2\n", nil, SampleSheet, nil},
	{"a damaged md5sum", "url,md5sum,sha1_file\nhttp://h/a,see notes,\nhttp://h/b,,b.sha1\n", nil, Table, []string{"line 2: md5sum: ", "http://h/b"}},
	{"a comment with a comma", "# from the survey, by hand\nhttp://h/a,b\n", nil, URLs, []string{"http://h/a,b"}},
}

var metalinkSample = fill(`<?xml version="1.0" encoding="UTF-8"?>
<metalink xmlns="urn:ietf:params:xml:ns:metalink">
  <file name="set/a &amp; b.nc">
    <size>14</size>
    <hash type="sha-256">{A}</hash>
    <hash type="md5">{b}</hash>
    <pieces length="7" type="sha-512"><hash>00</hash></pieces>
    <url>http://last/a</url>
    <url priority="2">ftp://second/a</url>
    <url priority="1">http://first/a?x=1&amp;y=2</url>
    <metaurl mediatype="torrent">http://h/a.torrent</metaurl>
  </file>
  <file name="none"><url>rsync://h/none</url></file>
</metalink>
`)

var downloaderSamples = []sample{
	{"metalink 4", metalinkSample, nil, Metalink, []string{
		"http://first/a?x=1&y=2|ftp://second/a|http://last/a 14 sha256:aa as set/a & b.nc", `line 13: "none" has no URL`}},
	{"metalink 3", fill(`<metalink version="3.0"><files><file name="a"><verification><hash type="md5">{a}</hash></verification>` +
		`<resources><url type="bittorrent" preference="100">http://h/a.torrent</url><url preference="9">http://m/a</url>` +
		`<url preference="90">http://h/a</url></resources></file></files></metalink>`), nil, Metalink,
		[]string{"http://h/a|http://m/a md5:aa as a"}},
	{"fetch.txt", "http://h/f/1\t0\tdata/a.fna\nhttp://h/f/2 12 data/b c%25%0A.fna\nhttp://h/f/3\t-\tdata/d\nhttp://h/f/4\n", nil, BagIt,
		[]string{"http://h/f/1 as data/a.fna", "http://h/f/2 12 as data/b c%\n.fna", "http://h/f/3 as data/d", `line 4: "http://h/f/4" is not`}},
	{"a name that is like a fetch.txt", "http://h/Track 01 intro.mp3\n", nil, URLs, []string{"http://h/Track 01 intro.mp3"}},
	{"aria2", fill("http://h/0\nhttp://h/1\thttp://m/one\n  out=one.bin\n# why\n\tdir=set\n  checksum=sha-256={A}\n  split=4\n" +
		"http://h/a%20b.nc\n dir=d\nhttp://h/3\n checksum=md5=abc\n"), nil, Aria2,
		[]string{"http://h/0", "http://h/1|http://m/one sha256:aa as set/one.bin", "http://h/a%20b.nc as d/a b.nc", "line 10: "}},
	{"one name in two queries", "http://h/get?id=1 http://m/get?id=2\n", nil, URLs, []string{"http://h/get?id=1 + http://m/get?id=2"}},
}

func TestAScriptThatSaysItIsIncompleteIsRefused(t *testing.T) {
	row := "'x.nc' 'http://h/x.nc' '' ''\n"
	for name, tc := range map[string]struct {
		script      string
		rowsAllowed bool
	}{
		"ESGF":         {script: esgfSample},
		"an array":     {script: "#!/bin/bash\nfiles=('http://h/a' 'http://h/b')\n"},
		"a large ESGF": {strings.Replace(esgfSample, "'tas_1", strings.Repeat(row, scriptLookahead)+"'tas_1", 1), true},
		"many lines":   {strings.Repeat("wget http://h/a\n", scriptLookahead), true},
	} {
		for _, warning := range []string{
			"Warning! The total number of files was 2338 but this script will only process 1000.",
			"There were files with the same name which were requested to be download to the same directory.",
		} {
			_, rows, err := readAll(strings.NewReader(tc.script+"cat <<'END'\n"+warning+"\nEND\n"), nil)
			if !errors.Is(err, ErrIncomplete) || !errors.Is(err, model.ErrInvalid) || len(rows) > 0 && !tc.rowsAllowed {
				t.Errorf("%s: %d rows and %v, want a refusal", name, len(rows), err)
			}
		}
	}
}

func TestOptionsThroughAPipeAreNeverIgnored(t *testing.T) {
	url, option := "http://h/a\n", "  checksum=md5="+md5A+"\n"
	read := func(in io.Reader) (Row, error) {
		r, err := Open(in, Options{Live: true})
		if err != nil {
			t.Fatal(err)
		}
		first, _ := r.Next()
		_, err = r.Next()
		return first, err
	}
	if row, err := read(strings.NewReader(url + option)); row.Files[0].Digest == "" || !errors.Is(err, ErrEnd) {
		t.Errorf("written at once, it gives %+v and %v", row, err)
	}
	if _, err := read(iotest.OneByteReader(strings.NewReader(url + option))); !errors.Is(err, model.ErrInvalid) {
		t.Errorf("written slowly, it ends with %v, want a refusal", err)
	}
}

func TestAWrittenTaskKeepsItsDirectoriesAndSidecars(t *testing.T) {
	file := func(path string, role model.Role) model.File {
		return model.File{URLs: []model.URL{model.URL("http://h/" + path)}, Path: path, Role: role}
	}
	store := model.Role{Dir: "t.zarr", Column: "the store"}
	task := model.Task{Files: []model.File{
		file("t.zarr/v/0", store), file("t.zarr/v/1", store), file("x.bam", model.Role{}), file("x.bai", model.Role{Sidecar: true}),
	}}
	var out strings.Builder
	w, err := NewWriter(&out, nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(w.Write(model.TaskRecord{Task: task}), w.Flush()); err != nil {
		t.Fatal(err)
	}
	_, rows, err := readAll(strings.NewReader(out.String()), nil)
	if err != nil || describe(rows[0]) != "http://h/t.zarr/ as t.zarr + http://h/x.bam as x.bam + http://h/x.bai as x.bai" {
		t.Fatalf("it reads back as %+v, %v", rows, err)
	}
	for i, want := range []model.Role{store, {}, {Sidecar: true}} {
		if got := rows[0].Files[i].Role; got != want {
			t.Errorf("file %d has the role %+v, want %+v", i, got, want)
		}
	}
}
