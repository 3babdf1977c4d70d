package main

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/wire"
	"github.com/sluice/sluice/model"
)

// A copyTrial is a contest on one set of files, in one direction.
type copyTrial struct {
	contest
	t     testing.TB
	near  *wire.End // where the tools run
	files fs.FS
	names []string
	// from is the local folder to upload, and is empty if the files are to be fetched.
	from    string
	uploads int
}

// writeSources puts the files where they start.
func (c *copyTrial) writeSources() {
	write := c.write
	if c.from != "" {
		write = testbed.Server{Dir: c.from}.Write
	}
	for _, name := range c.names {
		content, _ := fs.ReadFile(c.files, name)
		write(c.t, name, content)
	}
}

// timeRepeatedly gives up at the first run that fails or passes the limit.
func (c *copyTrial) timeRepeatedly(ctx context.Context, tool rival, runs int, limit time.Duration) (all []usage, err error) {
	err = c.near.Enter(func() error {
		for range runs {
			u, err := c.time(ctx, tool, limit)
			if err != nil {
				return err
			}
			all = append(all, u)
		}
		return nil
	})
	return all, err
}

// time runs a tool once, and checks every copy that it has made.
func (c *copyTrial) time(ctx context.Context, tool rival, limit time.Duration) (usage, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	c.uploads++
	to, command := fmt.Sprint("upload", c.uploads), slices.Clone(tool.command)
	for i := range command {
		command[i] = strings.NewReplacer("{from}", c.from, "{to}", to).Replace(command[i])
	}
	return measure(ctx, c.t, c.env, func(dir string) error {
		read := readIn(dir)
		if c.from != "" {
			read = func(name string) ([]byte, error) { return c.read(to + "/" + name) }
		}
		for _, name := range c.names {
			want, _ := fs.ReadFile(c.files, name)
			if got, _ := read(name); !bytes.Equal(got, want) {
				return fmt.Errorf("its copy of %s is wrong: %v of %v", name, model.Bytes(len(got)), model.Bytes(len(want)))
			}
		}
		return nil
	}, command...)
}

func fill(t testing.TB, dir string, files fs.FS) {
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
}

func readIn(dir string) func(name string) ([]byte, error) {
	return func(name string) ([]byte, error) { return os.ReadFile(filepath.Join(dir, name)) }
}

// onDisk is the contest of a server that keeps its files in a folder, with no rivals yet.
func onDisk(url string, s testbed.Server, env ...string) contest {
	return contest{url: url, env: env, write: s.Write, read: readIn(s.Dir)}
}

// withRclone enters rclone with its defaults, and tuned by hand. Reach are the flags that it cannot do without.
func (c contest) withRclone(folder string, reach []string, tuning ...string) contest {
	enter := func(name string, flags ...string) {
		c.fetchers = append(c.fetchers, rival{name, slices.Concat([]string{"rclone", "copy", folder, "{dir}"}, reach, flags)})
		c.senders = append(c.senders, rival{name, slices.Concat([]string{"rclone", "copy", "{from}", folder + "{to}"}, reach, flags)})
	}
	enter("rclone")
	for _, streams := range []string{"64", "128"} {
		enter("rclone, tuned: "+streams+" transfers", append([]string{
			"--transfers", streams, "--checkers", streams, "--no-check-dest", "--inplace", "--ignore-checksum",
			"--multi-thread-streams", "16", "--multi-thread-cutoff", "8M", "--multi-thread-chunk-size", "8M",
		}, tuning...)...)
	}
	return c
}

// curlFetcher is told the names, since curl cannot list.
func curlFetcher(folder string, names []string, flags ...string) rival {
	command := append([]string{"curl", "-sS", "--parallel", "--parallel-immediate", "--parallel-max", "64", "--remote-name-all"}, flags...)
	for _, name := range names {
		command = append(command, folder+name)
	}
	return rival{"curl, tuned: 64 at once, given the names", command}
}
