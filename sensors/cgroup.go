package sensors

import (
	"cmp"
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// A cgroup reads the limits that Linux, in either version of its interface,
// sets on this process. Where there are no such files, there is no limit.
type cgroup struct{ root fs.FS }

// cpu returns the cores that the group may use, out of those it can see, and its CPU seconds so far.
func (c *cgroup) cpu(visible float64) (cores, seconds float64) {
	cores = visible
	groups := c.ancestors("cpu")
	if len(groups) == 0 {
		return cores, 0
	}
	tightest := 0
	for i, dir := range groups {
		quota := cmp.Or(c.number(dir, "cpu.max", 0), c.number(dir, "cpu.cfs_quota_us", 0))
		period := cmp.Or(c.number(dir, "cpu.max", 1), c.number(dir, "cpu.cfs_period_us", 0))
		if quota > 0 && quota/period < cores {
			cores = quota / period
			tightest = i
		}
	}
	if accounts := c.ancestors("cpuacct"); tightest < len(accounts) {
		dir := accounts[tightest]
		seconds = cmp.Or(c.stat(dir, "cpu.stat", "usage_usec")/1e6, c.number(dir, "cpuacct.usage", 0)/1e9)
	}
	return cores, seconds
}

// memory returns the tightest limit, and the memory that counts against it, less the cache that can be dropped.
// memory.high counts as a limit, since a group is throttled hard above it.
func (c *cgroup) memory() (limit, used float64) {
	limit = math.Inf(1)
	for _, dir := range c.ancestors("memory") {
		for _, file := range []string{"memory.max", "memory.high", "memory.limit_in_bytes"} {
			if bytes := c.number(dir, file, 0); bytes > 0 && bytes < limit {
				limit = bytes
				used = c.memoryInUse(dir)
			}
		}
	}
	return limit, used
}

func (c *cgroup) memoryInUse(dir string) float64 {
	charged := cmp.Or(c.number(dir, "memory.current", 0), c.number(dir, "memory.usage_in_bytes", 0))
	cache := cmp.Or(c.stat(dir, "memory.stat", "total_inactive_file"), c.stat(dir, "memory.stat", "inactive_file"))
	return max(0, charged-cache)
}

// ancestors returns the folders of this process's group and of those above it, for one controller.
func (c *cgroup) ancestors(controller string) (dirs []string) {
	var mount, group string
	for _, line := range c.words("proc/self", "cgroup") {
		parts := strings.SplitN(line, ":", 3)
		switch {
		case len(parts) < 3:
		case slices.Contains(strings.Split(parts[1], ","), controller):
			mount, group = parts[1], parts[2]
		case parts[1] == "" && group == "":
			group = parts[2]
		}
	}
	for group = path.Clean(group); path.IsAbs(group); group = path.Dir(group) {
		dirs = append(dirs, path.Join("sys/fs/cgroup", mount, group))
		if group == "/" {
			break
		}
	}
	return dirs
}

func (c *cgroup) words(dir, name string) []string {
	text, _ := fs.ReadFile(c.root, path.Join(dir, name))
	return strings.Fields(string(text))
}

// number returns a file's nth word, or zero if that is absent or not a number.
func (c *cgroup) number(dir, name string, n int) float64 { return parseWord(c.words(dir, name), n) }

func (c *cgroup) stat(dir, name, key string) float64 {
	words := c.words(dir, name)
	if i := slices.Index(words, key); i >= 0 {
		return parseWord(words, i+1)
	}
	return 0
}

func parseWord(words []string, n int) (x float64) {
	if n < len(words) {
		x, _ = strconv.ParseFloat(words[n], 64)
	}
	return x
}
