package local

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// maxrssUnit is the bytes in one unit of Rusage.Maxrss.
const maxrssUnit = 1024

// listMarkedScript prints the process group of each process whose environment holds $1.
const listMarkedScript = `for file in $(grep -lsF -e "$1" /proc/[0-9]*/environ); do
	read -r stat <"${file%environ}stat" && set -- ${stat##*) } && echo "$3"
done`

func makePipe(ends []int) error { return syscall.Pipe2(ends, syscall.O_CLOEXEC) }

func processIDs() ([]int, error) {
	entries, err := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// readProcess finds nothing once the process has been reaped.
func readProcess(pid int) (p processInfo, found bool) {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The fields follow the program's name, which is in brackets and may hold anything.
	fields := strings.SplitN(string(stat[bytes.LastIndexByte(stat, ')')+1:]), " ", 6)
	if len(fields) < 6 {
		return p, false
	}
	p = processInfo{pid: pid, zombie: fields[1] == "Z"}
	p.parent, _ = strconv.Atoi(fields[2])
	p.group, _ = strconv.Atoi(fields[3])
	p.session, _ = strconv.Atoi(fields[4])
	return p, true
}

// environmentOf returns entries that end in NUL, or nothing for another user's process.
func environmentOf(pid int) []byte {
	environment, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return environment
}
