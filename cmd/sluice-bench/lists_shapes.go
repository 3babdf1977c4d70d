package main

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"crypto/md5"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"strings"
)

// listedContent is what every listed file holds.
const listedContent = "data"

var listedMD5, listedSHA256 = md5.Sum([]byte(listedContent)), sha256.Sum256([]byte(listedContent))

// A listShape is a format of list, and the flags to run it with, in which SERVER stands for the server's URL.
type listShape struct {
	name, flags    string
	header, footer string
	line           func(server string, i int) string
	packed         bool
	// Zero stands for one.
	filesPerLine, linesPerTask int
}

func numberedURL(server string, i int) string {
	return fmt.Sprintf("%ssurvey/night%04d/frame-%08d.fits", server, i/1000, i)
}

const esgfMarker = "EOF--dataset.file.url.chksum_type.chksum"

func hashedURL(server string, i int) string {
	return fmt.Sprintf("%sobjects/%x.jpg", server, md5.Sum(fmt.Append(nil, i)))
}

func signedURL(server string, i int) string {
	return fmt.Sprintf("%s?X-Amz-Date=20260702T000000Z&X-Amz-Expires=3600&X-Amz-Signature=%x", numberedURL(server, i), listedSHA256)
}

func queryURL(server string, i int) string { return numberedURL(server+"download?file=", i) }

func crawlPath(_ string, i int) string {
	return fmt.Sprintf("crawl-data/CC-MAIN-2026-30/segments/%d.%d/wet/CC-MAIN-20260712-%05d.warc.wet.gz",
		1720000000+i/900, i/900%100, i%900)
}

func checksumLine(_ string, i int) string {
	return fmt.Sprintf("%x  %s", listedMD5, numberedURL("./", i))
}

func csvLine(server string, i int) string {
	return fmt.Sprintf(`%s,%d,%x,"class %d, bright"`, numberedURL(server, i), len(listedContent), listedMD5, i%1000)
}

func enaLine(server string, i int) string {
	run := fmt.Sprintf("%svol1/fastq/ERR%03d/ERR%07d/ERR%07[3]d", strings.TrimPrefix(server, "http://"), i/10_000, i)
	return fmt.Sprintf("ERR%07d\t%s_1.fastq.gz;%[2]s_2.fastq.gz\t%x;%[3]x\t%d;%[4]d", i, run, listedMD5, len(listedContent))
}

func esgfLine(server string, i int) string {
	name := fmt.Sprintf("tas_day_r%di1p1f1_%d0101-%[2]d1231.nc", i/250, 1850+i%250)
	return fmt.Sprintf("'%s' '%sthredds/fileServer/CMIP6/%[1]s' 'SHA256' '%[3]x'", name, server, listedSHA256)
}

func curlLine(server string, i int) string {
	return fmt.Sprintf("curl -C - -L -o frame-%08d.fits '%s'", i, numberedURL(server, i))
}

func mateURL(server string, i int) string {
	return fmt.Sprintf("%sreads/SRR%08d_%d.fastq.gz", server, i/2, 1+i%2)
}

func sheetLine(server string, i int) string {
	return fmt.Sprintf("S%d,%s,%s", i/2, mateURL(server, 2*i), mateURL(server, 2*i+1))
}

var listShapes = []listShape{
	{name: "urls", line: numberedURL},
	{name: "hashed-urls", line: hashedURL},
	{name: "signed-urls", line: signedURL},
	{name: "query-urls", line: queryURL},
	{name: "gzipped-paths", line: crawlPath, flags: "--base SERVER", packed: true},
	{name: "checksums", line: checksumLine, flags: "--base SERVER"},
	{name: "csv", line: csvLine, header: "url,size,md5,label\n"},
	{name: "ena", line: enaLine, flags: "--base http://", filesPerLine: 2,
		header: "run_accession\tfastq_ftp\tfastq_md5\tfastq_bytes\n"},
	{name: "esgf", line: esgfLine,
		header: "#!/bin/bash\ndownload_files=\"$(cat <<" + esgfMarker + "\n", footer: esgfMarker + "\n)\"\n"},
	{name: "script", line: curlLine, header: "#!/bin/sh\n"},
	{name: "sheet", line: sheetLine, flags: "--group-by sample --group-size 4", filesPerLine: 2, linesPerTask: 2,
		header: "sample,fastq_1,fastq_2\n"},
	{name: "pairs", line: mateURL, flags: "--group (.*)_ --group-size 2", linesPerTask: 2},
	{name: "windows", line: numberedURL, flags: "--window 2:2", linesPerTask: 2},
	{name: "batches", line: numberedURL, flags: "--batch 100", linesPerTask: 100},
	{name: "outputs", line: numberedURL, flags: "--stdout out/{/.}"},
	{name: "shuffled", line: numberedURL, flags: "--shuffle 1"},
	{name: "shuffled-batches", line: numberedURL, flags: "--shuffle 1 --batch 100", linesPerTask: 100},
}

// write makes a list of about so many files, and returns how many tasks it gives.
func (s listShape) write(path, server string, files int) (tasks int64, err error) {
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	var list io.WriteCloser = file
	if s.packed {
		list = gzip.NewWriter(file)
	}
	linesPerTask := max(1, s.linesPerTask)
	count := max(1, files/max(1, s.filesPerLine)/linesPerTask)
	text := bufio.NewWriter(list)
	fmt.Fprint(text, s.header)
	for i := range count * linesPerTask {
		fmt.Fprintln(text, s.line(server, i))
	}
	fmt.Fprint(text, s.footer)
	return int64(count), cmp.Or(text.Flush(), list.Close())
}
