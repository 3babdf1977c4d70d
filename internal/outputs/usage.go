package outputs

import (
	"os"
	"syscall"

	"github.com/sluice/sluice/model"
)

// MaxDepth is how many folders deep outputs may lie. A walk holds a descriptor for each,
// so without a bound, a task could use up the daemon's.
const MaxDepth = 100

// Usage is the disk that an account's folder takes, as du counts it.
type Usage struct {
	Total model.Bytes
	// Largest names the entry that takes the most, or else one that is TooDeep.
	Largest string
	// TooDeep says that something lies below MaxDepth, and is not counted.
	TooDeep bool
}

// Measure walks a folder that tasks may be changing. It follows no link, and skips what it cannot read.
func Measure(folder string) (usage Usage) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return usage
	}
	defer root.Close()
	var largest model.Bytes
	names, _ := readNames(root)
	for _, name := range names {
		before := usage.Total
		usage.add(root, name, 0)
		if usage.TooDeep {
			usage.Largest = name
			break
		}
		if size := usage.Total - before; size > largest {
			largest = size
			usage.Largest = name
		}
	}
	return usage
}

// minFileSize is what even an empty file counts for, since a disk can run out of inodes too.
const minFileSize = 512

func (u *Usage) add(parent *os.Root, name string, depth int) {
	info, err := parent.Lstat(name)
	if err != nil {
		return
	}
	// Blocks, unlike the size, include space that has been reserved and not written.
	const blockSize = 512
	u.Total += max(minFileSize, model.Bytes(info.Sys().(*syscall.Stat_t).Blocks)*blockSize)
	if !info.IsDir() {
		return
	}
	if depth > MaxDepth {
		u.TooDeep = true
		return
	}
	folder, err := openSubfolder(parent, name)
	if err != nil {
		return
	}
	defer folder.Close()
	children, _ := readNames(folder)
	for _, child := range children {
		u.add(folder, child, depth+1)
	}
}
