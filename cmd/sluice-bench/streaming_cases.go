package main

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/testbed/wire"
	"github.com/sluice/sluice/model"
)

// A streamingCase is a dataset, the way to it, and the jobs that consume it.
type streamingCase struct {
	name   string
	ftp    bool
	files  dataset.Spec
	budget model.Bytes
	path   wire.Config // zero for loopback
	// The path is cut for down after every up, if they are set.
	up, down time.Duration

	slots int
	// A job sleeps for fixed, and a microsecond more for every bytesPerMicro of its file.
	fixed         time.Duration
	bytesPerMicro int
	// A rival that is tuned by hand has atOnce files under way, with split streams for each.
	atOnce, split int
}

func widePath(rttMillis int, rate model.Rate, loss float64) wire.Config {
	return wire.Config{RTT: time.Duration(rttMillis) * time.Millisecond, Rate: rate, Loss: loss, Congestion: "cubic"}
}

func describePath(path wire.Config) string {
	if path == (wire.Config{}) {
		return "loopback"
	}
	return fmt.Sprintf("real TCP with %v, %v and %g%% loss", path.RTT, path.Rate, 100*path.Loss)
}

var streamingCases = []streamingCase{
	{
		name: "medium", ftp: true, files: dataset.Spec{Files: 200, Size: 2e6, Spread: 0.5}, budget: 100e6,
		path: widePath(50, 40e6, 0.0002), slots: 4, bytesPerMicro: 6, atOnce: 32, split: 1,
	},
	{
		name: "small", files: dataset.Spec{Files: 2600, Size: 50e3, Spread: 0.7}, budget: 20e6,
		path: widePath(100, 40e6, 0.0005), slots: 8, fixed: 40 * time.Millisecond, atOnce: 96, split: 1,
	},
	{
		name: "large", files: dataset.Spec{Files: 14, Size: 30e6, Spread: 0.1}, budget: 150e6,
		path: widePath(50, 50e6, 0.0005), slots: 2, bytesPerMicro: 13, atOnce: 4, split: 16,
	},
	{
		name: "outages", files: dataset.Spec{Files: 100, Size: 2e6, Spread: 0.4}, budget: 100e6,
		path: widePath(40, 40e6, 0), up: 5 * time.Second, down: 3 * time.Second,
		slots: 4, bytesPerMicro: 3, atOnce: 32, split: 1,
	},
	{
		name: "far", files: dataset.Spec{Files: 170, Size: 1.5e6, Spread: 0.5}, budget: 100e6,
		path: widePath(250, 30e6, 0), slots: 4, bytesPerMicro: 4, atOnce: 48, split: 1,
	},
	{
		name: "tight", ftp: true, files: dataset.Spec{Files: 60, Size: 5e6, Spread: 0.2}, budget: 36e6,
		path: widePath(40, 50e6, 0.0002), slots: 2, bytesPerMicro: 10, atOnce: 6, split: 4,
	},
	{name: "tiny", files: dataset.Spec{Files: 5000, Size: 4e3}, budget: 8e6, slots: 2, atOnce: 4, split: 1},
}

// The job takes one of a fixed number of turns, so that a rival may have more files under way than there are slots.
const streamingJob = `#!/bin/sh
read -r turn < "$TURNS"
set -- $(cksum < "$1")
echo "$1 $2" >> "$SEEN"
%s
echo > "$TURNS"
`

// A contender is a shell script, and the programs that it needs.
type contender struct{ name, needs, script string }

var (
	onLocalFiles = contender{"local files", "xargs", `cd "$FILES" && xargs -P "$SLOTS" -n 1 "$JOB" < "$NAMES"`}
	withSluice   = contender{"sluice", "sh", `exec "$SLUICE" run "$URL" --budget "$BUDGET" --jobs "$SLOTS" -- "$JOB" {}`}

	streamingRivals = []contender{
		{
			"parallel with curl", "parallel curl",
			`parallel --will-cite -j "$SLOTS" 'curl -sSfO "$URL"{} && "$JOB" {} && rm {}' < "$NAMES"`,
		},
		{"rclone copy, then the jobs", "rclone", `rclone copy "$REMOTE" . && xargs -P "$SLOTS" -n 1 "$JOB" < "$NAMES"`},
		{"xargs with wget, tuned", "wget", eachFile(`wget -q "$URL$0"`)},
		{
			"xargs with aria2, tuned", "aria2c",
			eachFile(`aria2c -q --file-allocation=none -k 1M -x "$SPLIT" -s "$SPLIT" "$URL$0"`),
		},
	}
)

func eachFile(fetch string) string {
	return `xargs -P "$AT_ONCE" -n 1 sh -c '` + fetch + ` && "$JOB" "$0" && rm "$0"' < "$NAMES"`
}
