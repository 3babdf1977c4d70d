package testbed

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed/wire"
)

const isolatedVariable = "SLUICE_TEST_ISOLATED"

// Isolate runs a top-level test again in a process whose network has only
// loopback, for a server that cannot be kept from listening on every address.
// It returns true in that process. In the first, it returns false once the other has passed.
func Isolate(t *testing.T) bool {
	t.Helper()
	if IsIsolated() {
		return true
	}
	again := IsolatedCommand(t, os.Args[0], "-test.v", "-test.run=^"+regexp.QuoteMeta(t.Name())+"$")
	output, err := again.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	if !strings.Contains(string(output), "--- PASS: "+t.Name()+" ") {
		t.Skipf("%s", output)
	}
	return false
}

// IsIsolated says whether this process was started by IsolatedCommand.
func IsIsolated() bool { return os.Getenv(isolatedVariable) != "" }

// IsolatedCommand runs a program in a network that has only loopback.
func IsolatedCommand(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	namespaces := []string{"--net", "--uts"}
	if os.Getuid() != 0 {
		namespaces = append(namespaces, "--map-current-user", "--keep-caps")
	}
	if exec.Command(Program(t, "unshare"), append(namespaces, "true")...).Run() != nil {
		Unavailable(t, "a network namespace")
	}
	const setUp = `"$0" link set lo up && "$0" address add 127.0.0.2/8 dev lo && hostname localhost && exec "$@"`
	cmd := exec.Command(Program(t, "unshare"), slices.Concat(namespaces, []string{"sh", "-c", setUp, Program(t, "ip")}, args)...)
	cmd.Env = append(os.Environ(), isolatedVariable+"=1")
	return cmd
}

const xrootdConfig = `all.export /data
all.adminpath %[1]s
all.pidpath %[1]s
if exec xrootd
xrd.port %[2]d
xrd.protocol http:%[2]d libXrdHttp.so
fi
%[3]s
`

// XRootD serves a new, empty, writable directory through its HTTP door. The directives
// are further lines of its configuration. The test must have called Isolate.
func XRootD(t testing.TB, directives ...string) Server {
	t.Helper()
	mustBeIsolated(t)
	return dataServer(t, directives)
}

// XRootDAt is XRootD at one end of a wire, which has a network of its own.
func XRootDAt(t testing.TB, end *wire.End, directives ...string) Server {
	t.Helper()
	return At(t, end, func() Server { return dataServer(t, directives) })
}

func mustBeIsolated(t testing.TB) {
	t.Helper()
	if !IsIsolated() {
		t.Fatal("XRootD listens on every address, so the test must call Isolate")
	}
}

func dataServer(t testing.TB, directives []string) Server {
	t.Helper()
	root := PublicDir(t)
	s := Server{Dir: filepath.Join(root, "data")}
	must(t, os.Mkdir(s.Dir, 0o777))
	must(t, os.Chmod(s.Dir, 0o777))
	s.Address = xrootd(t, append(directives, "oss.localroot "+root))
	s.URL = "http://" + s.Address + "/data/"
	return s
}

// XRootDCluster starts a redirector before two servers with disks of their own, and returns its URL.
func XRootDCluster(t testing.TB, directives ...string) (redirector string, servers [2]Server) {
	t.Helper()
	mustBeIsolated(t)
	port := FreePort(t)
	cluster := fmt.Sprintf("all.manager localhost:%d\ncms.delay startup 1 servers 1 lookup 1\ncms.space min 1m 2m", port)
	cluster = strings.Join(append(directives, cluster), "\n")
	redirector = "http://" + xrootd(t, []string{cluster, fmt.Sprintf("all.role manager\nif exec cmsd\nxrd.port %d\nfi", port)}) + "/data/"
	for i := range servers {
		servers[i] = XRootD(t, cluster, "all.role server")
	}
	for i, s := range servers {
		name := fmt.Sprint("ready", i)
		s.Write(t, name, nil)
		Await(t, "the redirector knows of a server", func() bool {
			response, err := http.Head(redirector + name)
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		})
		must(t, os.Remove(filepath.Join(s.Dir, name)))
	}
	return redirector, servers
}

func xrootd(t testing.TB, directives []string) (address string) {
	t.Helper()
	dir, lines := PublicDir(t), strings.Join(directives, "\n")
	return Serve(t, func(port int) *exec.Cmd {
		config := WriteFile(t, filepath.Join(dir, "config"), fmt.Appendf(nil, xrootdConfig, dir, port, lines), 0o644)
		daemon := func(name string) *exec.Cmd {
			cmd := exec.Command(Program(t, name), "-I", "v4", "-n", fmt.Sprint("at", port), "-c", config)
			cmd.Dir = dir
			return unprivileged(cmd)
		}
		if strings.Contains(lines, "all.role") {
			start(t, daemon("cmsd"), filepath.Join(dir, "cmsd.log"))
		}
		return daemon("xrootd")
	})
}

// GiveToServers makes a file the property of the account that XRootD runs as, which it requires of its key.
func GiveToServers(t testing.TB, path string) {
	t.Helper()
	must(t, os.Chown(path, serverUID(), -1))
}
