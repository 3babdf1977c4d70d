package bridge

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/web/api"
)

// The Python package's tests cover the bridge between real processes. These let the race detector see it.

// A caller plays Python's part.
type caller struct {
	t      *testing.T
	socket *net.UnixConn
	in     *json.Decoder
}

func socketPair(t *testing.T) (ends [2]*net.UnixConn) {
	descriptors, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	for i, descriptor := range descriptors {
		file := os.NewFile(uintptr(descriptor), "socket")
		conn, err := net.FileConn(file)
		if err != nil {
			t.Fatal(err)
		}
		_ = file.Close()
		ends[i] = conn.(*net.UnixConn)
	}
	return ends
}

// startLoop serves a request on dir. The test does not end until ServeLoop has returned.
func startLoop(t *testing.T, dir, request string) *caller {
	ends := socketPair(t)
	var serving sync.WaitGroup
	serving.Go(func() { ServeLoop(t.Context(), ends[1], dir) })
	t.Cleanup(serving.Wait)
	fmt.Fprintln(ends[0], request)
	return &caller{t: t, socket: ends[0], in: json.NewDecoder(bufio.NewReader(ends[0]))}
}

func (c *caller) receive() message {
	for {
		var m message
		if err := c.in.Decode(&m); err != nil {
			c.t.Error(err)
			return m
		}
		if m.Warning == "" {
			return m
		}
	}
}

// finish takes the remaining tasks, and returns their files' names and any error.
func (c *caller) finish() (names []string, err *failure) {
	defer c.close()
	for {
		m := c.receive()
		if m.Task == nil {
			return names, m.Error
		}
		names = append(names, filepath.Base(m.Task.Paths[0]))
		_ = json.NewEncoder(c.socket).Encode(api.Report{Result: api.Succeeded})
	}
}

// close returns once Sluice has cleared up.
func (c *caller) close() {
	_ = c.socket.CloseWrite()
	_, _ = io.Copy(io.Discard, c.socket)
	_ = c.socket.Close()
}

// threeFiles returns the start of a request, with its closing brace left off.
func threeFiles(t *testing.T) string {
	source := t.TempDir()
	for _, name := range []string{"a", "b", "c"} {
		testbed.WriteFile(t, filepath.Join(source, name), []byte(name), 0o644)
	}
	return fmt.Sprintf(`{"sources": [%q], "workdir": "/"`, source)
}

func TestLoopsComeAndGoInOneDirectory(t *testing.T) {
	dir, request := t.TempDir(), threeFiles(t)
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() {
			for range 4 {
				names, err := startLoop(t, dir, request+`, "budget": "1MB"}`).finish()
				if err != nil || !slices.Equal(names, []string{"a", "b", "c"}) {
					t.Errorf("got %q, %v", names, err)
				}
			}
		})
	}
	callers.Wait()
}

func TestALoopThatJoinsMustAgreeOnTheBudget(t *testing.T) {
	dir, request := t.TempDir(), threeFiles(t)
	first := startLoop(t, dir, request+`, "budget": "1MB"}`)
	defer first.close()
	first.receive()
	if _, err := startLoop(t, dir, request+`, "budget": "2MB"}`).finish(); err == nil || err.Kind != "invalid" {
		t.Errorf("another budget gave %v", err)
	}
	if names, err := startLoop(t, dir, request+`}`).finish(); err != nil || len(names) != 3 {
		t.Errorf("no budget gave %q, %v", names, err)
	}
}

func TestAReportJustBeforeClosingCounts(t *testing.T) {
	dir, request := t.TempDir(), threeFiles(t)+`, "name": "scan"}`
	first := startLoop(t, dir, request)
	first.receive()
	_ = json.NewEncoder(first.socket).Encode(api.Report{Result: api.Succeeded})
	first.close()
	if names, err := startLoop(t, dir, request).finish(); err != nil || !slices.Equal(names, []string{"b", "c"}) {
		t.Errorf("it resumed with %q, %v", names, err)
	}
}
