package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/testbed/wire"
)

// payloadShare is the part of a full packet that is not IP and TCP headers.
const payloadShare = 1448.0 / 1500

// A nodesBench is a run whose nodes each have a link of their own, to the archive and to the site.
type nodesBench struct {
	bench
	files   dataset.Spec
	link    wire.Config
	fetchOn string
	counts  []int // of the nodes in each run
}

func newNodesCommand() *cobra.Command {
	b := &nodesBench{files: dataset.Spec{Spread: 0.3, Seed: 1}}
	cmd := &cobra.Command{
		Use:   "nodes",
		Short: "Time a run on several nodes that each have a link of real TCP; it needs root",
	}
	b.attach(cmd)
	setRun(cmd, b.compare)
	flags := cmd.Flags()
	flags.IntSliceVar(&b.counts, "nodes", []int{1, 4}, "how many nodes each run has")
	flags.IntVar(&b.files.Files, "files", 280, "how many files there are")
	flags.Int64Var((*int64)(&b.files.Size), "size", 2e6, "their mean size, in bytes")
	flags.Float64Var((*float64)(&b.link.Rate), "rate", 8e6, "each link's bytes a second")
	flags.DurationVar(&b.link.RTT, "rtt", 40*time.Millisecond, "each link's round trip")
	flags.StringVar(&b.fetchOn, "fetch-on", "workers", "who fetches the files")
	return cmd
}

func (b *nodesBench) compare(ctx context.Context, t testing.TB) {
	total := dataset.New(b.files).Total()
	results := newTable("%d files, %v; each node has %s", b.files.Files, total, describePath(b.link))
	defer results.print(b.out)
	for range b.runs {
		var first float64
		for _, nodes := range b.counts {
			result, err := b.run(ctx, nodes)
			must(t, err)
			first = cmp.Or(first, result.seconds)
			floor := float64(total) / (float64(b.link.Rate) * payloadShare * float64(nodes))
			row := fmt.Sprint(nodes, " nodes")
			results.add(row, secondsColumn, result.seconds)
			results.add(row, column{"Speed-up", "%.2f"}, first/result.seconds)
			results.add(row, column{"Times the floor", "%.2f"}, result.seconds/floor)
			results.add(row, column{"Sent by the archive, per byte", "%.3f"}, float64(result.fetched)/float64(total))
			results.add(row, column{"Through the site, %", "%.2f"}, 100*float64(result.throughSite)/float64(total))
		}
	}
}

type nodesResult struct {
	seconds float64
	// fetched is what the archive has sent to anyone. ThroughSite is what the site has had from it, or exchanged with nodes.
	fetched, throughSite int64
}

// A nodesRun holds what one run must close.
type nodesRun struct {
	*nodesBench
	dir     string
	archive *http.Server
	closers []io.Closer
	// These count bytes.
	toNodes, toSite, siteAndNodes atomic.Int64
}

// run measures the time from the start of the site to its exit.
func (b *nodesBench) run(ctx context.Context, nodes int) (result nodesResult, err error) {
	r := &nodesRun{nodesBench: b, archive: &http.Server{Handler: http.FileServerFS(dataset.New(b.files))}}
	if r.dir, err = os.MkdirTemp("", "sluice-bench-"); err != nil {
		return result, err
	}
	defer r.close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	archive, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return result, err
	}
	r.serveArchive(archive, &r.toSite)
	var wires []*wire.Wire
	for range nodes {
		w, err := wire.New(b.link)
		if err != nil {
			return result, err
		}
		r.closers = append(r.closers, w)
		wires = append(wires, w)
		far, err := listenAt(w.Far, archive.Addr().String())
		if err != nil {
			return result, err
		}
		r.serveArchive(far, &r.toNodes)
	}

	var sums bytes.Buffer
	site := exec.CommandContext(ctx, b.sluice, "run", "http://"+archive.Addr().String()+"/", "--dir", r.dir+"/site",
		"--listen", "127.0.0.1:0", "--fetch-on", b.fetchOn, "--node-dir", r.dir+"/nodes", "--jobs", "2", "--quiet", "--", "cksum")
	site.Stdout = &sums
	began := time.Now()
	workerArgs, err := startSite(site)
	if err != nil {
		return result, err
	}
	for _, w := range wires {
		node, err := r.startNode(ctx, w, workerArgs)
		if err != nil {
			return result, err
		}
		defer func() {
			cancel()
			_ = node.Wait() // The site's exit says how the run has gone.
		}()
	}
	if err := site.Wait(); err != nil {
		return result, fmt.Errorf("the site has failed: %w", err)
	}
	result.seconds = time.Since(began).Seconds()
	if lines := bytes.Count(sums.Bytes(), []byte("\n")); lines != b.files.Files {
		return result, fmt.Errorf("%d files gave %d results", b.files.Files, lines)
	}
	result.fetched = r.toNodes.Load() + r.toSite.Load()
	result.throughSite = r.toSite.Load() + r.siteAndNodes.Load()
	return result, nil
}

func (r *nodesRun) close() {
	_ = r.archive.Close()
	for _, closer := range r.closers {
		_ = closer.Close()
	}
	_ = os.RemoveAll(r.dir)
}

func listenAt(end *wire.End, address string) (listener net.Listener, err error) {
	err = end.Enter(func() error {
		listener, err = net.Listen("tcp", address)
		return err
	})
	return listener, err
}

func (r *nodesRun) serveArchive(listener net.Listener, sent *atomic.Int64) {
	go func() { _ = r.archive.Serve(countingListener{listener, sent}) }()
}

// startSite returns the arguments that the site has printed for its nodes.
func startSite(site *exec.Cmd) ([]string, error) {
	stderr, err := site.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := site.Start(); err != nil {
		return nil, err
	}
	lines := bufio.NewReader(stderr)
	line, _ := lines.ReadString('\n')
	_, command, found := strings.Cut(line, "start: sluice ")
	if !found {
		return nil, errors.Join(fmt.Errorf("the site said %q", line), site.Wait())
	}
	go func() { _, _ = io.Copy(os.Stderr, lines) }()
	return strings.Fields(command), nil
}

// startNode starts a worker at the near end of a wire, whose far end passes its calls on to the site.
func (r *nodesRun) startNode(ctx context.Context, w *wire.Wire, args []string) (*exec.Cmd, error) {
	address := strings.TrimPrefix(args[3], "http://")
	listener, err := listenAt(w.Far, address)
	if err != nil {
		return nil, err
	}
	r.closers = append(r.closers, listener)
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go r.relay(near, address)
		}
	}()
	node := exec.CommandContext(ctx, r.sluice, args...)
	return node, w.Near.Enter(node.Start)
}

func (r *nodesRun) relay(node net.Conn, address string) {
	defer node.Close()
	site, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		defer site.Close()
		_, _ = io.Copy(countingConn{site, &r.siteAndNodes}, node)
	}()
	_, _ = io.Copy(countingConn{node, &r.siteAndNodes}, site)
}

// A countingListener adds up what is written to its connections.
type countingListener struct {
	net.Listener
	written *atomic.Int64
}

func (l countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return countingConn{conn, l.written}, err
}

type countingConn struct {
	net.Conn
	written *atomic.Int64
}

func (c countingConn) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	c.written.Add(int64(n))
	return n, err
}
