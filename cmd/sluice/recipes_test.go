package main

import (
	"bytes"
	"compress/gzip"
	"crypto/md5"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
)

func TestRecipes(t *testing.T) {
	t.Parallel()
	testExamples(t, "docs/recipes.md", exampleTests{
		"Paired reads from ENA":            cookENA,
		"Common Crawl":                     cookCommonCrawl,
		"Climate model output from ESGF":   cookESGF,
		"Two gravitational-wave detectors": cookDetectors,
		"A mirror with a checksum file":    cookMirror,
		"A BAM file with its index":        cookBAM,
		"A Zarr store":                     cookZarr,
		"A moving window":                  cookWindow,
		"A sample sheet":                   cookSampleSheet,
		"A download script":                cookScript,
		"An instrument's directory":        cookInstrument,
	})
}

// wantFiles checks what each file that matches a glob holds, and that there are no others.
func (u *user) wantFiles(glob string, want map[string]string) {
	u.t.Helper()
	found, _ := filepath.Glob(u.path(glob))
	if len(found) != len(want) {
		u.t.Errorf("%s matches %q, want %d files", glob, found, len(want))
	}
	for name, text := range want {
		if got := u.read(name); got != text {
			u.t.Errorf("%s holds %q, want %q", name, got, text)
		}
	}
}

func packed(text string) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.Bytes()
}

func cookENA(t *testing.T, u *user, recipe []example) {
	ftp, web := testbed.Vsftpd(t, testbed.VsftpdOptions{}), testbed.Nginx(t)
	web.Write(t, "genomes/GRCh38/genome.fa", []byte("genome "))
	web.Write(t, "genomes/GRCh38/genome.fa.bwt", []byte("index "))
	report := "fastq_bytes\trun_accession\tfastq_md5\tfastq_ftp\n"
	for run, suffixes := range map[string][]string{"ERR1": {"_1", "_2"}, "ERR#2": {"", "_1", "_2"}, "ERR3": {""}} {
		var sizes, sums, urls []string
		for _, suffix := range suffixes {
			name, content := "vol1/"+run+suffix+".fastq.gz", []byte(run+suffix+" ")
			ftp.Write(t, name, content)
			sizes, sums = append(sizes, fmt.Sprint(len(content))), append(sums, fmt.Sprintf("%x", md5.Sum(content)))
			urls = append(urls, strings.TrimPrefix(ftp.URL, "ftp://")+name)
		}
		report += strings.Join([]string{strings.Join(sizes, ";"), run, strings.Join(sums, ";"), strings.Join(urls, ";")}, "\t") + "\n"
	}
	u.write("filereport.tsv", report)
	u.program("bwa", `shift; cat "$1.bwt" "$@"`)
	want := map[string]string{"aligned/ERR1.sam": "index genome ERR1_1 ERR1_2 ", "aligned/ERR#2.sam": "index genome ERR#2_1 ERR#2_2 "}
	u.follow(recipe[0].at(web.URL)).wait(1).says("filereport.tsv, line ", "ERR3.fastq.gz")
	u.wantFiles("aligned/*", want)
	u.follow(recipe[1].at(web.URL)).wait(0)
	want["aligned/ERR3.sam"] = "index genome ERR3 "
	u.wantFiles("aligned/*", want)
}

func cookCommonCrawl(t *testing.T, u *user, recipe []example) {
	web := testbed.Nginx(t)
	var paths strings.Builder
	want := map[string]string{}
	for i := 1; i <= 24; i++ {
		name := fmt.Sprintf("crawl-data/CC-MAIN-2026-30/segments/%d/wet/CC-%05d.warc.wet.gz", i%3, i)
		web.Write(t, name, packed(strings.Repeat("WARC-Type: conversion\ntext\n", i)))
		fmt.Fprintln(&paths, name)
		want[fmt.Sprintf("pages/CC-%05d.warc.wet.txt", i)] = fmt.Sprintln(i)
	}
	web.Write(t, "crawl-data/CC-MAIN-2026-30/wet.paths.gz", packed(paths.String()))
	for i := 1; i <= 4; i++ {
		before, _ := filepath.Glob(u.path("pages/*"))
		u.follow(recipe[0].line("--shard").at(web.URL).with("1/4", fmt.Sprintf("%d/4", i))).wait(0)
		if after, _ := filepath.Glob(u.path("pages/*")); len(after) == len(before) {
			t.Errorf("shard %d did nothing", i)
		}
	}
	u.wantFiles("pages/*", want)
}

func cookESGF(t *testing.T, u *user, recipe []example) {
	web := testbed.Nginx(t)
	const marker = "EOF--dataset.file.url.chksum_type.chksum"
	script := "#!/bin/bash\ntouch was-run\ndownload_files=\"$(cat <<" + marker + "\n"
	for _, name := range []string{"tas_Amon_190001-194912.nc", "pr_Amon_185001-189912.nc", "tas_Amon_185001-189912.nc"} {
		web.Write(t, "thredds/"+name, []byte(name+"\n"))
		script += fmt.Sprintf("'%s' '%sthredds/%[1]s' 'SHA256' '%[3]x'\n", name, web.URL, sha256.Sum256([]byte(name+"\n")))
	}
	u.write("wget-20260702.sh", script+marker+"\n)\"\n")
	u.program("cdo", `shift; for last; do :; done; while [ $# -gt 1 ]; do cat "$1"; shift; done > "$last"`)
	u.follow(recipe[0].at(web.URL)).wait(0)
	u.wantFiles("*.nc", map[string]string{"tas_Amon.nc": "tas_Amon_185001-189912.nc\ntas_Amon_190001-194912.nc\n", "pr_Amon.nc": "pr_Amon_185001-189912.nc\n"})
	u.wantFiles("was-run", nil)
}

func cookDetectors(t *testing.T, u *user, recipe []example) {
	web := testbed.Nginx(t)
	for detector, times := range map[string][]int{"H1": {1000, 5096, 9192}, "L1": {13288, 9192, 1000}} {
		var list strings.Builder
		for _, start := range times {
			name := fmt.Sprintf("%c-%s_GWOSC_O3a_4KHZ_R1-%d-4096.hdf5", detector[0], detector, start)
			web.Write(t, name, fmt.Append(nil, detector, "@", start, " "))
			fmt.Fprintln(&list, web.URL+name)
		}
		u.write(detector+".txt", list.String())
	}
	u.program("coincide", `cat "$2" "$4"`)
	u.follow(recipe[0].at(web.URL)).wait(1).says(`group "5096" is incomplete`, `group "13288" is incomplete`)
	u.wantFiles("triggers/*", map[string]string{"triggers/1000.txt": "H1@1000 L1@1000 ", "triggers/9192.txt": "H1@9192 L1@9192 "})
	if gaps := u.read("gaps.csv"); strings.Count(gaps, "\n") != 3 || !strings.Contains(gaps, "R1-13288-4096") {
		t.Errorf("gaps.csv holds:\n%s", gaps)
	}
}

func cookMirror(t *testing.T, u *user, recipe []example) {
	ftp := testbed.Vsftpd(t, testbed.VsftpdOptions{})
	var sums []byte
	for name, text := range map[string]string{"a/x.fna.gz": ">1\n", "b/x.fna.gz": ">1\n>2\n", "b/stale.fna.gz": ">1\n"} {
		ftp.Write(t, "genomes/all/"+name, packed(text))
		sums = fmt.Appendf(sums, "%x  ./%s\n", md5.Sum(packed(text)), name)
	}
	ftp.Write(t, "genomes/all/md5checksums.txt", sums)
	ftp.Write(t, "genomes/all/README", []byte("no digest"))
	ftp.Write(t, "genomes/all/b/stale.fna.gz", packed(">9\n"))
	u.follow(recipe[0].at(ftp.URL)).wait(1).says("stale.fna.gz", "1 failed")
	u.wantFiles("contigs/*/*", map[string]string{"contigs/a/x.fna.gz.txt": "1\n", "contigs/b/x.fna.gz.txt": "2\n"})
}

func cookInstrument(t *testing.T, u *user, recipe []example) {
	ftp := testbed.Vsftpd(t, testbed.VsftpdOptions{})
	ftp.Write(t, "tonight/log.txt", []byte("dome open"))
	u.program("reduce", `basename "$1" >> calls; cat "$1"`)
	for _, frame := range []string{"f1", "f2"} {
		p := u.follow(recipe[0].at(ftp.URL))
		testbed.Await(t, "the run has begun", func() bool { return strings.Contains(p.stderr.String(), "done already") })
		ftp.Write(t, "tonight/"+frame+".fits", []byte(frame))
		testbed.Await(t, frame+" is reduced", func() bool { return u.read("reduced/"+frame+".csv") == frame })
		p.signal(syscall.SIGINT)
		p.wait(130)
	}
	u.wantFiles("calls", map[string]string{"calls": "f1.fits\nf2.fits\n"})
}

// runTool runs a real program in the user's directory.
func (u *user) runTool(program string, args ...string) {
	u.t.Helper()
	u.startProgram(testbed.Program(u.t, program), args, func(*exec.Cmd) {}).wait(0)
}

// A query by region fails unless samtools finds the index beside the file.
func cookBAM(t *testing.T, u *user, recipe []example) {
	web := testbed.Nginx(t)
	for sample, tc := range map[string]struct {
		reads int
		index string
	}{"a": {1, "a.bam.bai"}, "b": {3, "b.bai"}} {
		sam := "@SQ\tSN:chr20\tLN:9000000\n"
		for i := range tc.reads {
			sam += fmt.Sprintf("in%d\t0\tchr20\t%d\t60\t4M\t*\t0\t0\tACGT\t*\n", i, 1_500_000+i)
		}
		u.write(sample+".sam", sam+"out\t0\tchr20\t5000000\t60\t4M\t*\t0\t0\tACGT\t*\n")
		u.runTool("samtools", "view", "-o", sample+".bam", sample+".sam")
		u.runTool("samtools", "index", sample+".bam", tc.index)
		for _, name := range []string{sample + ".bam", tc.index} {
			web.Write(t, "alignments/"+name, []byte(u.read(name)))
		}
	}
	u.follow(recipe[0].at(web.URL)).wait(0)
	u.wantFiles("counts/*", map[string]string{"counts/a.txt": "1\n", "counts/b.txt": "3\n"})
}

// Zarr reads a chunk that is missing as zeros, so the means are right only if every file is in its place.
func cookZarr(t *testing.T, u *user, recipe []example) {
	const python = "/usr/bin/python3" // the one that the system's packages are for
	if exec.Command(python, "-c", "import importlib.util as u; assert u.find_spec('zarr')").Run() != nil {
		testbed.Unavailable(t, "zarr")
	}
	web := testbed.Nginx(t) // whose index pages leave out .zgroup and .zarray
	u.runTool(python, "-c", `import zarr
for year in (2020, 2021):
    group = zarr.open_group(f"made/{year}.zarr", mode="w")
    group.create_dataset("tas", shape=(4, 4), chunks=(2, 2), dtype="i4", fill_value=0)[:] = year`)
	made := os.DirFS(u.path("made"))
	err := fs.WalkDir(made, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			web.Write(t, "era5/"+name, []byte(u.read("made/"+name)))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	u.write("mean.py", recipe[1].text)
	u.follow(recipe[0].at(web.URL).with("python3", python)).wait(0)
	u.wantFiles("means/*", map[string]string{"means/2020.txt": "2020.0\n", "means/2021.txt": "2021.0\n"})
}

func cookWindow(t *testing.T, u *user, recipe []example) {
	a := newArchive(t)
	fetches := map[string]int{}
	for day := 1; day <= 31; day++ {
		name := fmt.Sprintf("sst/2026-01-%02d.nc", day)
		a.Write(t, name, fmt.Append(nil, day, " "))
		fetches[name] = 1
	}
	want := map[string]string{}
	for day := 2; day <= 30; day++ {
		want[fmt.Sprintf("smooth/2026-01-%02d.nc", day)] = fmt.Sprint(day-1, day, day+1, " ")
	}
	u.program("ncra", `cat "$1" "$2" "$3" > "$4"`)
	u.follow(recipe[0].at(a.URL)).wait(0)
	u.wantFiles("smooth/*", want)
	a.wantFetches(fetches)
}

func cookSampleSheet(t *testing.T, u *user, recipe []example) {
	a := newArchive(t, "A_L1_R1.fq.gz", "A_L1_R2.fq.gz", "A_L2_R1.fq.gz", "A_L2_R2.fq.gz", "B_L1_R1.fq.gz", "B_L1_R2.fq.gz")
	u.write("samplesheet.csv", recipe[0].at(a.URL).text)
	// It writes its arguments to the last, with each file's contents in place of its path.
	u.program("salmon", `for last; do :; done
words=$(for word; do if [ -f "$word" ]; then cat "$word"; elif [ "$word" != "$last" ]; then printf '%s\n' "$word"; fi; done)
echo $words > "$last"`)
	u.follow(recipe[1]).wait(0)
	u.wantFiles("quant/*", map[string]string{
		"quant/A": "quant -i index -l A -1 A_L1_R1.fq.gz A_L2_R1.fq.gz -2 A_L1_R2.fq.gz A_L2_R2.fq.gz -o\n",
		"quant/B": "quant -i index -l A -1 B_L1_R1.fq.gz -2 B_L1_R2.fq.gz -o\n",
	})
}

func cookScript(t *testing.T, u *user, recipe []example) {
	web := testbed.Nginx(t, `location /file { return 200 $arg_id; }`)
	u.write("download.sh", recipe[0].at(web.URL).text+"touch was-run\n")
	u.program("reduce", `cat "$1"`)
	u.follow(recipe[1]).wait(0)
	u.wantFiles("curves/*", map[string]string{"curves/star-101.csv": "101", "curves/star-102.csv": "102"})
	u.wantFiles("was-run", nil)
}
