package results

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"reflect"
	"sync"
	"syscall"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// A destination is where a job's standard output goes this time.
//
// The shell empties a file before Sluice starts, so `> all.txt` needs all that done tasks have printed,
// as does a pipe. After `>> all.txt` it is there already. The journal tells the two apart: it has the
// identity of the file that last got everything, and the size and last bytes that the file then had.
type destination struct {
	// passesThrough says that tasks print to it at all.
	passesThrough bool
	// needsReplay says that it lacks what done tasks have printed, and that someone may rely on that.
	needsReplay bool
	// mayBeLog says that it is a file to which something else has written.
	mayBeLog bool

	record store.Results
	// file is nil unless it is a plain file of its own.
	file *os.File

	mu sync.Mutex
	// whole says that the journal names it as the file that holds everything.
	whole bool
	// namesOther says that the journal still names a file which will lack what is printed from now on.
	namesOther bool
}

// A statter is a writer that leads to a file, as *os.File does.
type statter interface{ Stat() (fs.FileInfo, error) }

// StatOf describes the file that a writer leads to. It returns nil if there is none.
func StatOf(w io.Writer) fs.FileInfo {
	file, ok := w.(statter)
	if !ok {
		return nil
	}
	info, _ := file.Stat() // without it, the writer is taken for a pipe
	return info
}

func inodeOf(info fs.FileInfo) uint64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Ino
	}
	return 0
}

// isLog says whether stdout is for people to read: a terminal, nothing at all, or the same as stderr.
func isLog(stdout, stderr io.Writer) bool {
	if info := StatOf(stdout); info != nil {
		return info.Mode()&fs.ModeCharDevice != 0 || os.SameFile(info, StatOf(stderr))
	}
	return reflect.ValueOf(stdout).Comparable() && (stdout == io.Discard || stdout == stderr)
}

func inspectDestination(ctx context.Context, job model.Job, o Options) (*destination, error) {
	d := &destination{record: o.Record, passesThrough: o.Stdout != nil && job.Stdout == ""}
	if !d.passesThrough || o.Retried {
		return d, nil
	}
	last, err := o.Record.StdoutFile(ctx)
	if err != nil {
		return nil, err
	}
	d.namesOther = last.MinSize > 0
	if isLog(o.Stdout, o.Stderr) {
		return d, nil
	}
	d.needsReplay = true
	info := StatOf(o.Stdout)
	file, isFile := o.Stdout.(*os.File)
	if !isFile || info == nil || !info.Mode().IsRegular() {
		return d, nil
	}
	d.file = file
	sameFile := last.MinSize > 0 && last.Inode == inodeOf(info)
	d.mayBeLog = !sameFile && info.Size() > 0
	sameEnd := last.Checksum == 0 || last.Checksum == checksumBefore(file, last.MinSize)
	if sameFile && info.Size() >= last.MinSize && sameEnd {
		d.needsReplay = false
		d.namesOther = false
		d.whole = true
	}
	return d, nil
}

// checksumBefore sums the last few bytes before an offset. It returns zero where
// a file that is open for writing cannot be opened again to be read, as on macOS.
func checksumBefore(written *os.File, offset int64) uint32 {
	file, err := os.Open(fmt.Sprint("/dev/fd/", written.Fd()))
	if err != nil {
		return 0
	}
	defer file.Close()
	last := make([]byte, min(offset, 4096))
	if _, err := file.ReadAt(last, offset-int64(len(last))); err != nil {
		return 0
	}
	return crc32.ChecksumIEEE(last)
}

// beforePrinting is called before anything is printed that the file which the journal names would not have.
func (d *destination) beforePrinting(ctx context.Context) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.namesOther {
		return nil
	}
	d.namesOther = false
	return d.record.SaveStdoutFile(ctx, store.StdoutFile{})
}

// markWhole records that the destination, if it is a file, now holds all that done tasks have printed.
// If more is to come, the file must grow before it counts as holding anything.
func (d *destination) markWhole(ctx context.Context, moreToCome bool) error {
	if d.file == nil {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	info, err := d.file.Stat()
	if err != nil {
		return err
	}
	saved := store.StdoutFile{Inode: inodeOf(info), MinSize: info.Size()}
	if moreToCome || saved.MinSize == 0 {
		saved.MinSize++
	} else {
		saved.Checksum = checksumBefore(d.file, saved.MinSize)
	}
	d.whole = true
	d.namesOther = false
	return d.record.SaveStdoutFile(ctx, saved)
}

func (d *destination) isWhole() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.whole
}
