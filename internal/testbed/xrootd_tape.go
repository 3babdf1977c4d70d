package testbed

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// These scripts are XRootD's way to a tape system. Here the tape is a directory, and
// a recall ends once the file "mounted" exists. SCRIPTS and DISK stand for directories.
const (
	// describeScript answers "exists PATH" and "statx PATH" for what is not on disk.
	describeScript = `#!/bin/sh
[ -f "SCRIPTS/tape$2" ] || { echo 2; exit; }
echo 0
[ "$1" = statx ] || exit
time=$(stat -c %Y "SCRIPTS/tape$2")
echo "f 644 1 0 0 $time $time $time $(stat -c %s "SCRIPTS/tape$2") 4096 1"
`
	// stageScript is given the path that clients use, and the one on disk.
	stageScript = `#!/bin/sh
until [ -e "SCRIPTS/mounted" ]; do [ -d "SCRIPTS" ] || exit 1; sleep 0.05; done
cp -p "SCRIPTS/tape$1" "SCRIPTS/part$$" && mv "SCRIPTS/part$$" "$2"
`
	// prepareScript is given options, and then "-- ID VERB PATH...". Its answer to a query is free
	// text. XRootD ends whatever the script leaves running, so the files that were asked for move during a query.
	prepareScript = `#!/bin/sh
while [ "$1" != -- ]; do shift; done
verb=$3
shift 3
for path; do
	asked=SCRIPTS/asked-${path##*/}
	case $verb in
	stage) : >"$asked" ;;
	query) [ -e SCRIPTS/mounted ] && [ -e "$asked" ] && rm "$asked" && SCRIPTS/stage "$path" "DISK$path" ;;
	evict) rm -f "DISK$path" ;;
	esac
done
echo "$verb $#" | tee -a SCRIPTS/log
`
)

// A StagingXRootD is an XRootD that has files on tape. It cannot list them.
type StagingXRootD struct {
	Server
	scripts string
}

// XRootDWithTape starts one. Without prepare, it knows only of its disk, and
// stages a file when that is opened. The test must have called Isolate.
func XRootDWithTape(t testing.TB, prepare bool) StagingXRootD {
	t.Helper()
	mustBeIsolated(t)
	scripts, root := PublicDir(t), PublicDir(t)
	s := StagingXRootD{Server: Server{Dir: filepath.Join(root, "data")}, scripts: scripts}
	for _, dir := range []string{scripts, s.Dir, filepath.Join(scripts, "tape", "data")} {
		must(t, os.MkdirAll(dir, 0o777))
		must(t, os.Chmod(dir, 0o777))
	}
	script := func(name, text string) string {
		return WriteFile(t, filepath.Join(scripts, name), []byte(strings.NewReplacer("SCRIPTS", scripts, "DISK", root).Replace(text)), 0o755)
	}
	directives := []string{
		"all.export /data stage nodread", "oss.localroot " + root, "oss.xfr 16 100000000 1",
		"oss.stagecmd sync " + script("stage", stageScript),
	}
	if prepare {
		directives[0] += " check"
		directives = append(directives, "oss.rsscmd "+script("describe", describeScript),
			"ofs.preplib libXrdOfsPrepGPI.so -admit all -run "+script("prepare", prepareScript))
	}
	s.Address = xrootd(t, directives)
	s.URL = "root://" + s.Address + "/data/"
	return s
}

// WriteToTape adds a file that is not on disk.
func (s StagingXRootD) WriteToTape(t testing.TB, name string, content []byte) {
	t.Helper()
	WriteFile(t, filepath.Join(s.scripts, "tape", "data", name), content, 0o644)
}

// Mount lets every recall end, now and from now on.
func (s StagingXRootD) Mount(t testing.TB) {
	t.Helper()
	WriteFile(t, filepath.Join(s.scripts, "mounted"), nil, 0o644)
}

// Prepared counts the prepare requests with a verb, such as stage or evict, and the files in them.
func (s StagingXRootD) Prepared(verb string) (requests, files int) {
	log, _ := os.ReadFile(filepath.Join(s.scripts, "log"))
	for line := range strings.Lines(string(log)) {
		var count int
		if _, err := fmt.Sscanf(line, verb+" %d", &count); err == nil {
			requests++
			files += count
		}
	}
	return requests, files
}
