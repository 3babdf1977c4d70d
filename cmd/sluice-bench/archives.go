package main

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

// An archiveBench measures --unpack from nginx on loopback, with a command that does nothing.
type archiveBench struct {
	costing
	accessLog string
}

func newArchivesCommand() *cobra.Command {
	var b bench
	cmd := &cobra.Command{
		Use:   "archives",
		Short: "Measure --unpack: the bytes for a tenth of a zip, the cost of a small member, and whole archives near and far",
	}
	newCase := func(name string, run func(archiveBench)) benchCase {
		return benchCase{name, func(ctx context.Context, t testing.TB) {
			log := filepath.Join(testbed.PublicDir(t), "log")
			server := testbed.Nginx(t, "keepalive_requests 10000000; location ~ logged { access_log "+log+"; }")
			run(archiveBench{costing{b, ctx, t, server}, log})
		}}
	}
	b.attach(cmd)
	setCases(cmd,
		newCase("tenth", archiveBench.tenth), newCase("small", archiveBench.small),
		newCase("pass", archiveBench.pass), newCase("far", archiveBench.far))
	return cmd
}

// textMembers makes members that hold lines of random numbers, which compress to about half.
func textMembers(count, size int) []testbed.Member {
	random := rand.New(rand.NewPCG(1, 1))
	members := make([]testbed.Member, count)
	for i := range members {
		text := make([]byte, 0, size+20)
		for len(text) < size {
			text = append(strconv.AppendUint(text, random.Uint64(), 10), '\n')
		}
		members[i] = testbed.Member{Name: fmt.Sprintf("%03d/part-%06d.txt", i/1000, i), Content: text[:size]}
	}
	return members
}

// served reads what nginx has sent for the files with "logged" in their names since it was last asked.
func (b archiveBench) served() (requests int, sent model.Bytes) {
	log, err := os.ReadFile(b.accessLog)
	must(b.t, err)
	must(b.t, os.Truncate(b.accessLog, 0))
	const bodyBytesField = 9
	for line := range strings.Lines(string(log)) {
		body, _ := strconv.Atoi(strings.Fields(line)[bodyBytesField])
		requests++
		sent += model.Bytes(body)
	}
	return requests, sent
}

func (b archiveBench) tenth() {
	results := newTable("A tenth of a zip's members")
	for _, shape := range []struct {
		count, size int
		// firstTenth is a glob for the members at the start of the archive.
		firstTenth string
	}{
		{100, 2e6, "part-00000?.txt"}, {1000, 100e3, "part-0000??.txt"}, {10_000, 20e3, "000"}, {100_000, 1e3, "00?"},
	} {
		packed := testbed.Pack(b.t, "logged.zip", textMembers(shape.count, shape.size)...)
		b.server.Write(b.t, "logged.zip", packed)
		index, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
		must(b.t, err)
		for _, choice := range []struct{ name, glob string }{{"scattered", "*7.txt"}, {"neighbours", shape.firstTenth}} {
			var wanted uint64
			for _, f := range index.File {
				isNamed, _ := path.Match(choice.glob, path.Base(f.Name))
				isInside, _ := path.Match(choice.glob, path.Dir(f.Name))
				if isNamed || isInside {
					wanted += f.CompressedSize64
				}
			}
			row := fmt.Sprintf("%d of %v, %s", shape.count, model.Bytes(shape.size), choice.name)
			for range b.runs {
				b.once(b.run(b.server.URL+"logged.zip", "--unpack", "--include", choice.glob, "--budget", "1GB")...)
				requests, sent := b.served()
				results.add(row, column{"Bytes served, over the tenth's compressed size", "%.3f"}, float64(sent)/float64(wanted))
				results.add(row, column{"Requests", "%.0f"}, float64(requests))
			}
		}
	}
	results.print(b.out)
}

func (b archiveBench) small() {
	const count = 100_000
	members := textMembers(count, 1000)
	for _, m := range members {
		b.server.Write(b.t, "files/"+m.Name, m.Content)
	}
	var list strings.Builder
	for _, m := range members {
		list.WriteString(b.server.URL + "files/" + m.Name + "\n")
	}
	b.server.Write(b.t, "list", []byte(list.String()))
	cases := []rival{{"files", b.run("--list", b.server.URL+"list", "--batch", "200")}}
	for _, name := range []string{"a.zip", "a.tar", "a.tar.gz"} {
		b.server.Write(b.t, name, testbed.Pack(b.t, name, members...))
		cases = append(cases, rival{name, b.run(b.server.URL+name, "--unpack", "--batch", "200")})
	}
	syscall.Sync()
	results := newTable("%d files of 1 kB, 200 to a task", count)
	for range b.runs {
		for _, c := range cases {
			u := b.once(c.command...)
			results.add(c.name, column{"A file, µs", "%.0f"}, microseconds(u.took)/count)
			results.add(c.name, column{"CPU a file, µs", "%.0f"}, microseconds(u.cpu)/count)
			results.add(c.name, memoryColumn, megabytes(u.memory))
		}
	}
	results.print(b.out)
}

func (b archiveBench) pass() {
	results := newTable("An archive of members of 8 MB, against curl piped to tar, or curl and unzip, which keep it all")
	members := textMembers(50, 8e6)
	for _, c := range []struct {
		name    string
		members int
		peer    string
	}{
		{"logged.tar", 50, `curl -sSf "$0" | tar -x`},
		{"logged.tar.zst", 50, `curl -sSf "$0" | tar -x --zstd`},
		{"logged.tar.gz", 50, `curl -sSf "$0" | tar -xz`},
		{"logged.tar.bz2", 6, `curl -sSf "$0" | tar -xj`},
		{"logged.tar.xz", 6, `curl -sSf "$0" | tar -xJ`},
		{"logged.zip", 50, `curl -sSf -o a.zip "$0" && unzip -q a.zip`},
	} {
		packed := testbed.Pack(b.t, c.name, members[:c.members]...)
		b.server.Write(b.t, c.name, packed)
		url := b.server.URL + c.name
		row := fmt.Sprintf("%s, %v unpacked", strings.TrimPrefix(c.name, "logged."), model.Bytes(c.members*8e6))
		for range b.runs {
			ours := b.once(b.run(url, "--unpack", "--budget", "40MB")...)
			_, sent := b.served()
			theirs := b.once("sh", "-c", c.peer, url)
			b.served()
			results.add(row, column{"Sluice, seconds", "%.2f"}, ours.took.Seconds())
			results.add(row, column{"The other tools, seconds", "%.2f"}, theirs.took.Seconds())
			results.add(row, memoryColumn, megabytes(ours.memory))
			results.add(row, column{"Times read", "%.2f"}, float64(sent)/float64(len(packed)))
		}
	}
	results.print(b.out)
}

// far takes root, for real TCP between two network namespaces.
func (b archiveBench) far() {
	path := widePath(50, 60e6, 0.0005)
	results := newTable("The same members loose and packed, over %s", describePath(path))
	w := testbed.Wire(b.t, path)
	server := testbed.At(b.t, w.Far, func() testbed.Server { return testbed.Nginx(b.t) })
	members := textMembers(2000, 100e3)
	for _, m := range members {
		server.Write(b.t, "loose/"+m.Name, m.Content)
	}
	for i, some := range slices.Collect(slices.Chunk(members, 50)) {
		server.Write(b.t, fmt.Sprintf("shards/%02d.tar", i), testbed.Pack(b.t, "a.tar", some...))
	}
	for _, name := range []string{"a.zip", "a.tar", "a.tar.gz"} {
		server.Write(b.t, name, testbed.Pack(b.t, name, members...))
	}
	for _, source := range []string{"loose/", "a.zip", "a.tar", "a.tar.gz", "shards/"} {
		command := b.run(server.URL+source, "--unpack", "--budget", "20MB")
		for range b.runs {
			u := testbed.At(b.t, w.Near, func() usage { return b.once(command...) })
			results.add(source, secondsColumn, u.took.Seconds())
			results.add(source, memoryColumn, megabytes(u.memory))
		}
	}
	results.print(b.out)
}
