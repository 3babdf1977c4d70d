package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
)

// series joins what a format makes of each number below n.
func series(format, separator string, n int) string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(texts, separator)
}

// An edge is one of the limits in docs/lists.md.
type edge struct {
	most int
	// prepare makes an input with n of what is limited, and returns the arguments that read it.
	prepare func(u *user, n int) []string
	code    int // of the refusal
	says    string
}

func listEdges(host string) map[string]edge {
	list := func(text func(n int) string, flags ...string) func(*user, int) []string {
		return func(u *user, n int) []string {
			u.write("list", text(n))
			return append([]string{"--list", "list"}, flags...)
		}
	}
	flag := func(name string) func(*user, int) []string {
		return func(u *user, n int) []string {
			u.write("a", "")
			return []string{"a", "--first", "1", name, fmt.Sprint(n)}
		}
	}
	url := host + "a"
	title := func(n int) string { return series("Title line %d", "\n", n) + "\nurl,size\n" + url + ",1" }
	return map[string]edge{
		"a line": {4e6, list(func(n int) string { return strings.Repeat("#", n) + "\r\n" + url }), exitWrong, "line 1: it is longer than the limit of 4.0 MB"},
		"the lines of a row": {1000, list(func(n int) string { return "url,note\n" + url + `,"` + series("%d", "\n", n) + `"` }),
			exitWrong, "line 2: a quoted cell runs past the limit of 1000 lines"},
		"the size of a row": {4e6, list(func(n int) string {
			start := url + `,"` + strings.Repeat("x", 2e6) + "\n"
			return "url,note\n" + start + strings.Repeat("x", n-len(start)-1) + `"`
		}), exitWrong, "4.0 MB for a row"},
		"columns":               {20_000, list(func(n int) string { return "url," + series("c%d", ",", n-1) + "\n" + url }), exitWrong, "the limit is 20000"},
		"a title":               {100, list(title), exitWrong, "the limit is 100 lines above a header"},
		"a title, with a base":  {100, list(title, "--base", host), exitWrong, "line 102: this header has more than the limit of 100 lines above it"},
		"packing, in megabytes": {15, list(func(n int) string { return packedComments(n) + string(packed(url)) }), exitWrong, "the limit of 500 times"},
		"a URL":                 {16_384, list(func(n int) string { return host + strings.Repeat("d/", (n-len(host))/2-1) + "abc"[:2+(n-len(host))%2] }), exitFailed, "the limit of 16384 bytes"},
		"mirrors":               {100, list(func(n int) string { return "url,mirror\n" + url + "," + series(host+"%d", " ", n-1) }), exitFailed, "the limit is 100"},
		"the files of a row":    {10_000, list(func(n int) string { return series(host+"%d", " ", n) }), exitFailed, "the limit for a task is 10000"},
		"the files of a group":  {10_000, list(func(n int) string { return series(host+"f%d", "\n", n) }, "--group", "f"), exitWrong, "more than the limit of 10000 files"},
		"--group-size": {10_000, func(u *user, n int) []string {
			u.write("list", series(host+"f%d", "\n", n))
			return []string{"--list", "list", "--group", "f", "--group-size", fmt.Sprint(n)}
		}, exitWrong, "from 1 to 10000"},
		"a range beside a wildcard": {10_000, func(u *user, n int) []string {
			u.write("in/1.nc", "")
			return []string{fmt.Sprintf("in/{1..%d}*", n)}
		}, exitWrong, "more than the limit of 10000"},
		"--window": {10_000, func(u *user, n int) []string {
			u.write("list", series(host+"f%d", "\n", n))
			return []string{"--list", "list", "--window", fmt.Sprint(n)}
		}, exitWrong, "from 1 to 10000"},
		"--batch":  {10_000, flag("--batch"), exitWrong, "from 1 to 10000"},
		"--epochs": {100_000, flag("--epochs"), exitWrong, "from 1 to 100000"},
		"--with": {1000, func(u *user, n int) []string {
			for i := range n {
				u.write(fmt.Sprint("ref/", i), "")
			}
			return []string{"ref/0", "--with", "ref=ref"}
		}, exitWrong, "1000 files"},
		"depth": {64, func(u *user, n int) []string {
			u.write("top/"+strings.Repeat("d/", n)+"a", "")
			return []string{"top"}
		}, exitWrong, "more than 64 directories deep"},
	}
}

// packedComments unpack to n mebibytes, a thousand times their size.
func packedComments(n int) string {
	return strings.Repeat(string(packed(strings.Repeat("#", 1<<20-1)+"\n")), n)
}

func TestTheLimitsOfLists(t *testing.T) {
	t.Parallel()
	for name, e := range listEdges(testbed.Nginx(t, "large_client_header_buffers 4 32k;", `location / { return 200 "x"; }`).URL) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			command := []string{"--", "true"}
			u.runCapped(0, slices.Concat([]string{"run", "--dry-run"}, e.prepare(u, e.most), command)...)
			past := e.prepare(u, e.most+1)
			u.runCapped(e.code, slices.Concat([]string{"run", "--dry-run"}, past, command)...)
			u.runCapped(e.code, slices.Concat([]string{"run"}, past, command)...).says(e.says)
		})
	}
}
