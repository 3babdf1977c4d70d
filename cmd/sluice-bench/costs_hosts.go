package main

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/wire"
)

func (c costing) writeList(text string) string {
	return testbed.WriteFile(c.t, filepath.Join(c.t.TempDir(), "list.csv"), []byte(text), 0o644)
}

// serve answers on an address until the measurement ends, and returns its URL.
func (c costing) serve(address netip.Addr, handler http.Handler) string {
	listener, err := net.Listen("tcp", netip.AddrPortFrom(address, 0).String())
	must(c.t, err)
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // It ends when it is closed.
	c.t.Cleanup(func() { server.Close() })
	return "http://" + listener.Addr().String()
}

func (c costing) hosts() {
	results := newTable("One tiny file from each host, 20 to a task")
	tiny := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "a few bytes") })
	for _, hosts := range []int{500, 5000} {
		var list strings.Builder
		for i := range hosts {
			address := netip.AddrFrom4([4]byte{127, 9, byte(i / 250), byte(1 + i%250)})
			fmt.Fprintf(&list, "%s/f%d.dat\n", c.serve(address, tiny), i)
		}
		command := c.run("--list", c.writeList(list.String()), "--batch", "20")
		row := fmt.Sprint(hosts, " hosts")
		for range c.runs {
			u := c.once(command...)
			results.add(row, secondsColumn, u.took.Seconds())
			results.add(row, cpuColumn, u.cpu.Seconds())
		}
	}
	results.print(c.out)
}

func (c costing) mirrors() {
	const count = 60
	files := dataset.New(dataset.Spec{Files: count, Size: 2e6})
	near, err := wire.NewEnd()
	must(c.t, err)
	defer near.Close()
	results := newTable("%v from mirrors that each have a path of 40 ms and 10 MB/s", files.Total())
	var servers []string
	for i := range byte(2) {
		path := widePath(40, 10e6, 0)
		path.Near = near
		path.Address = netip.AddrFrom4([4]byte{127, 0, 0, 2 + i})
		far := testbed.Wire(c.t, path).Far
		servers = append(servers, testbed.At(c.t, far, func() string { return c.serve(path.Address, http.FileServerFS(files)) }))

		list := []byte("url,mirror\n")
		for n := range count {
			list = fmt.Appendf(list, "%s/f%06d.dat,%s/f%06[2]d.dat\n", servers[0], n, servers[i])
		}
		command := c.run("--list", c.writeList(string(list)))
		for range c.runs {
			u := testbed.At(c.t, near, func() usage { return c.once(command...) })
			results.add(fmt.Sprint(len(servers), " in use"), secondsColumn, u.took.Seconds())
		}
	}
	results.print(c.out)
}
