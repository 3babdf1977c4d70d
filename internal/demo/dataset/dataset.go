// Package dataset generates a folder of files from a seed, as they are read, so that any amount takes no disk.
package dataset

import (
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/model"
)

// Each block of each file is copied from one pool of random bytes, at a pseudo-random offset.
const (
	blockSize = 32 << 10
	poolSize  = 1 << 20
)

// A Spec describes a dataset. Equal specs give equal bytes.
type Spec struct {
	Files int
	Size  model.Bytes // the mean
	// Spread is the sigma of the sizes' log-normal distribution. At zero they are all equal.
	Spread float64
	Seed   uint64
}

// An FS holds files named f000000.dat, f000001.dat and so on. They can seek.
// To have them on disk, use os.CopyFS.
type FS struct {
	files []info
	pool  []byte
}

// New generates a dataset's names and sizes.
func New(s Spec) *FS {
	random := rand.New(rand.NewPCG(s.Seed, 0))
	d := &FS{files: make([]info, s.Files), pool: make([]byte, poolSize+blockSize)}
	for i := range d.pool {
		d.pool[i] = byte(random.Uint32())
	}
	for i := range d.files {
		scale := math.Exp(s.Spread * (random.NormFloat64() - s.Spread/2))
		d.files[i] = info{
			name: fmt.Sprintf("f%06d.dat", i),
			size: int64(float64(s.Size) * scale),
			seed: random.Uint64(),
			mode: 0o444,
		}
	}
	slices.SortFunc(d.files, func(a, b info) int { return strings.Compare(a.name, b.name) })
	return d
}

// Total is the size of all the files together.
func (d *FS) Total() (total model.Bytes) {
	for _, f := range d.files {
		total += model.Bytes(f.size)
	}
	return total
}

// Open implements fs.FS.
func (d *FS) Open(name string) (fs.File, error) {
	if name == "." {
		return &folder{info: info{name: ".", mode: fs.ModeDir | 0o555}, unread: d.files}, nil
	}
	byName := func(f info, name string) int { return strings.Compare(f.name, name) }
	i, found := slices.BinarySearchFunc(d.files, name, byName)
	if !found {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	f := d.files[i]
	return file{SectionReader: io.NewSectionReader(content{pool: d.pool, seed: f.seed}, 0, f.size), info: f}, nil
}

// A content is the bytes of one file, continued without end.
type content struct {
	pool []byte
	seed uint64
}

func (c content) ReadAt(into []byte, offset int64) (int, error) {
	for rest := into; len(rest) > 0; {
		start := rand.NewPCG(c.seed, uint64(offset/blockSize)).Uint64() % poolSize
		block := c.pool[start : start+blockSize]
		copied := copy(rest, block[offset%blockSize:])
		rest = rest[copied:]
		offset += int64(copied)
	}
	return len(into), nil
}

type file struct {
	*io.SectionReader
	info info
}

func (f file) Stat() (fs.FileInfo, error) { return f.info, nil }
func (file) Close() error                 { return nil }

type folder struct {
	info   info
	unread []info
}

func (f *folder) Stat() (fs.FileInfo, error) { return f.info, nil }
func (*folder) Read([]byte) (int, error)     { return 0, fs.ErrInvalid }
func (*folder) Close() error                 { return nil }

func (f *folder) ReadDir(limit int) (entries []fs.DirEntry, err error) {
	if limit > 0 && len(f.unread) == 0 {
		return nil, io.EOF
	}
	for len(f.unread) > 0 && (limit <= 0 || len(entries) < limit) {
		entries = append(entries, fs.FileInfoToDirEntry(f.unread[0]))
		f.unread = f.unread[1:]
	}
	return entries, nil
}

type info struct {
	name string
	size int64
	mode fs.FileMode
	seed uint64
}

func (i info) Name() string      { return i.name }
func (i info) Size() int64       { return i.size }
func (i info) Mode() fs.FileMode { return i.mode }
func (i info) IsDir() bool       { return i.mode.IsDir() }
func (info) ModTime() time.Time  { return time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC) }
func (info) Sys() any            { return nil }
