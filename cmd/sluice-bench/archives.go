package main

import (
	"archive/zip"
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/wire"
	"github.com/sluice/sluice/model"
)

func init() { commands = append(commands, newArchivesCommand) }

// An archiveBench measures --unpack from nginx on loopback, with a command that does nothing.
type archiveBench struct {
	costing
	accessLog string
	runs      int
}

var archiveBenches = map[string]func(archiveBench){
	"tenth": archiveBench.tenth, "small": archiveBench.small, "pass": archiveBench.pass, "far": archiveBench.far,
}

func newArchivesCommand() *cobra.Command {
	var program string
	var runs int
	names := slices.Sorted(maps.Keys(archiveBenches))
	cmd := &cobra.Command{
		Use:       "archives [" + strings.Join(names, "|") + "]...",
		Short:     "Measure --unpack: the bytes for a tenth of a zip, the cost of a small member, and whole archives near and far",
		ValidArgs: names, Args: cobra.OnlyValidArgs,
		RunE: func(cmd *cobra.Command, chosen []string) (err error) {
			program, err = filepath.Abs(program)
			if len(chosen) == 0 {
				chosen = names
			}
			for _, name := range chosen {
				err = cmp.Or(err, withTestbed(func(t testing.TB) {
					log := filepath.Join(testbed.PublicDir(t), "log")
					server := testbed.Nginx(t, "keepalive_requests 10000000; location ~ logged { access_log "+log+"; }")
					archiveBenches[name](archiveBench{costing{cmd.Context(), t, cmd.OutOrStdout(), program, server}, log, runs})
				}))
			}
			return err
		},
	}
	addProgramFlag(cmd.Flags(), &program)
	cmd.Flags().IntVar(&runs, "runs", 3, "how often to time each case")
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
	if err = cmp.Or(err, os.Truncate(b.accessLog, 0)); err != nil {
		b.t.Fatal(err)
	}
	const bodyBytesField = 9
	for line := range strings.Lines(string(log)) {
		body, _ := strconv.Atoi(strings.Fields(line)[bodyBytesField])
		requests++
		sent += model.Bytes(body)
	}
	return requests, sent
}

func (b archiveBench) tenth() {
	fmt.Fprintln(b.out, "tenth: a tenth of a zip's members, and the bytes served over their compressed size")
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
		if err != nil {
			b.t.Fatal(err)
		}
		for _, choice := range []struct{ name, glob string }{{"scattered", "*7.txt"}, {"neighbours", shape.firstTenth}} {
			var wanted uint64
			for _, f := range index.File {
				isNamed, _ := path.Match(choice.glob, path.Base(f.Name))
				isInside, _ := path.Match(choice.glob, path.Dir(f.Name))
				if isNamed || isInside {
					wanted += f.CompressedSize64
				}
			}
			b.once(b.run(b.server.URL+"logged.zip", "--unpack", "--include", choice.glob, "--budget", "1GB")...)
			requests, sent := b.served()
			fmt.Fprintf(b.out, "  %6d members of %6v, %-10s  %.3f  in %d requests\n",
				shape.count, model.Bytes(shape.size), choice.name, float64(sent)/float64(wanted), requests)
		}
	}
}

func (b archiveBench) small() {
	const count = 100_000
	fmt.Fprintf(b.out, "small: %d files of 1 kB, 200 to a task; median of %d\n", count, b.runs)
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
	for _, c := range cases {
		u := repeat(b.runs, func() usage { return b.once(c.command...) }).median()
		fmt.Fprintf(b.out, "  %-9s %5.1f s  %v a file, and %v of CPU  memory %v\n",
			c.name, u.took.Seconds(), (u.took / count).Round(time.Microsecond), (u.cpu / count).Round(time.Microsecond), u.memory)
	}
}

func (b archiveBench) pass() {
	fmt.Fprintf(b.out, "pass: an archive of members of 8 MB, against curl | tar -x or curl and unzip, which keep it all; median of %d\n", b.runs)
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
		ours := repeat(b.runs, func() usage { return b.once(b.run(url, "--unpack", "--budget", "40MB")...) }).median()
		_, sent := b.served()
		theirs := repeat(b.runs, func() usage { return b.once("sh", "-c", c.peer, url) }).median()
		b.served()
		fmt.Fprintf(b.out, "  %-8s %v unpacked  sluice %.2f s, memory %v, read %.2f times  peer %.2f s\n",
			strings.TrimPrefix(c.name, "logged"), model.Bytes(c.members*8e6), ours.took.Seconds(), ours.memory,
			float64(sent)/float64(b.runs*len(packed)), theirs.took.Seconds())
	}
}

// far takes root, for real TCP between two network namespaces.
func (b archiveBench) far() {
	path := wire.Config{RTT: 50 * time.Millisecond, Rate: 60e6, Loss: 0.0005, Congestion: "cubic"}
	fmt.Fprintf(b.out, "far: the same members loose and packed, over %v and %v with a loss of %v; median of %d\n",
		path.RTT, path.Rate, path.Loss, b.runs)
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
		u := repeat(b.runs, func() usage {
			return testbed.At(b.t, w.Near, func() usage { return b.once(command...) })
		}).median()
		fmt.Fprintf(b.out, "  %-9s %5.1f s  memory %v\n", source, u.took.Seconds(), u.memory)
	}
}
