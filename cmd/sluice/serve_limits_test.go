package main

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/web/api"
)

// padded is JSON of exactly that many bytes.
func padded(body string, size int) string { return body + strings.Repeat(" ", size-len(body)) }

// listOf repeats an item, in which # stands for its number.
func listOf(n int, item string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i))
	}
	return "[" + strings.Join(items, ",") + "]"
}

func TestTheLimitsOfRequests(t *testing.T) {
	t.Parallel()
	s := serveCapped(t)
	c := s.admin
	c.Send(201, "POST /datasets", `{"name": "d"}`)
	c.Send(201, "POST /datasets", `{"name": "empty"}`)
	c.NewJob("ended", "empty", `"lease": true`)
	c.Send(200, "POST /jobs/ended/leases", `{"wait": "5m"}`, "finished")

	named := func(n int) string { return fmt.Sprintf(`{"name": %q}`, strings.Repeat("n", n)) }
	account := func(n int) string { return fmt.Sprintf(`{"role": "viewer", "account": %q}`, strings.Repeat("a", n)) }
	job := func(more string) string { return `{"name": "j", "datasets": ["empty"], "lease": true, ` + more + "}" }
	const file, files, leases = `{"url": "http://127.0.0.1:1/#"}`, "POST /datasets/d/files", "POST /jobs/ended/leases"
	const cpu = "GET /history?scope=site&metric=cpu"
	for _, step := range []struct {
		status            int
		route, body, says string
	}{
		{201, "POST /datasets", named(100), ""},
		{422, "POST /datasets", named(101), "up to 100"},
		{201, "POST /tokens", account(64), ""},
		{422, "POST /tokens", account(65), "up to 64"},
		{201, "POST /datasets", padded(named(1), 1<<20), ""},
		{413, "POST /datasets", padded(named(2), 1<<20+1), "too large"},
		{200, files, `{"files": ` + listOf(api.MaxNewFiles, file) + `}`, `"files":10000`},
		{422, files, `{"files": ` + listOf(api.MaxNewFiles+1, file) + `}`, "at most 10000 files"},
		{413, files, padded(`{"files": []}`, 16<<20+1), "too large"},
		{422, "POST /datasets", `{"name": "x", "sources": ` + listOf(250_000-7, "0") + `}`, "body.sources[0]: expected string"},
		{400, "POST /datasets", `{"name": "x", "sources": ` + listOf(250_000-6, "0") + `}`, "over 250000"},
		{400, files, `{"files": [{}` + strings.Repeat(",{}", 5_000_000) + `]}`, "over 250000"},
		{200, "GET /datasets/d/files?limit=1000", "", `"next"`},
		{422, "GET /datasets/d/files?limit=1001", "", "query.limit"},
		{422, "GET /jobs/ended/tasks?limit=1001", "", "query.limit"},
		{422, "GET /datasets/d/limit-changes?limit=1001", "", "query.limit"},
		{422, cpu + "&points=5001", "", "query.points"},
		{422, cpu + "&span=367d", "", "up to 366d"},
		{422, leases, `{"wait": "5m0.001s"}`, "at most 5m"},
		{200, leases, `{"ttl": "100ms"}`, ""},
		{422, leases, `{"ttl": "99ms"}`, "from 100ms"},
		{200, leases, `{"ttl": "24h"}`, ""},
		{422, leases, `{"ttl": "24h1s"}`, "to 24h"},
		{422, "POST /jobs", job(`"slots": 1000001`), "`slots` can be at most 1000000"},
		{422, "POST /jobs", job(`"weight": 1000001`), "`weight` can be at most 1000000"},
	} {
		c.Send(step.status, step.route, step.body, step.says)
	}
	c.Send(200, "GET /datasets/d", "", `"files":10000`)
}

func TestTheLimitOfHeaders(t *testing.T) {
	t.Parallel()
	s := serveCapped(t)
	const start, end = "GET /healthz HTTP/1.1\r\nHost: x\r\nPadding: ", "\r\n\r\n"
	for size, want := range map[int]int{32 << 10: http.StatusOK, 32<<10 + 1: http.StatusRequestHeaderFieldsTooLarge} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(conn, start+strings.Repeat("x", size-len(start+end))+end)
		line, _ := bufio.NewReader(conn).ReadString('\n')
		apitest.MustContain(t, line, fmt.Sprint(" ", want, " "))
		conn.Close()
	}
}

func TestAJobHoldsNoMoreLeasesThanItsSlots(t *testing.T) {
	t.Parallel()
	s := serveCapped(t)
	s.admin.NewDataset("d", apitest.Source(t, 1, 2))
	for name, job := range map[string]struct {
		more string
		most int
	}{"default": {"", 1024}, "few": {`, "slots": 3`, 3}} {
		s.admin.NewJob(name, "d", `"lease": true, "epochs": 1025`+job.more)
		var last api.Lease
		for range job.most {
			last = s.admin.TakeLease(name, time.Hour)
		}
		s.admin.Send(200, "POST /jobs/"+name+"/leases", `{"wait": 0}`, `"answer":"wait"`)
		s.admin.Send(204, "POST /jobs/"+name+"/leases/"+last.ID+"/report", `{"result": "succeeded"}`)
		s.admin.TakeLease(name, time.Hour)
	}
}

func TestTheLimitOfAYAMLFile(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	comments := strings.Repeat("# "+strings.Repeat("x", 1021)+"\n", 4<<10)
	u.write("full.yaml", comments)
	u.write("over.yaml", comments+"\n")
	u.runCapped(0, "serve", "--check", "--config", "full.yaml")
	u.runCapped(2, "serve", "--check", "--config", "over.yaml").says("larger than 4 MiB")
	u.runCapped(2, "serve", "--check", "--config", "/dev/zero").says("larger than 4 MiB")

	bomb := "authors: {hosts: &many " + listOf(20_000, "x") + "}\naccounts:\n"
	for i := range 20_000 {
		bomb += fmt.Sprintf("  a%d: {hosts: *many}\n", i)
	}
	u.write("aliases.yaml", bomb)
	u.runCapped(2, "serve", "--check", "--config", "aliases.yaml").says("excessive aliasing")
}
