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

// Every block of every file is cut from one pool of noise, at a place of its own.
const blockSize, poolSize = 32 << 10, 1 << 20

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

// New lays out a dataset.
func New(s Spec) *FS {
	random := rand.New(rand.NewPCG(s.Seed, 0))
	d := &FS{files: make([]info, s.Files), pool: make([]byte, poolSize+blockSize)}
	for i := range d.pool {
		d.pool[i] = byte(random.Uint32())
	}
	for i := range d.files {
		scale := math.Exp(s.Spread * (random.NormFloat64() - s.Spread/2))
		d.files[i] = info{name: fmt.Sprintf("f%06d.dat", i), size: int64(float64(s.Size) * scale), key: random.Uint64(), mode: 0o444}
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
		return &folder{info{name: ".", mode: fs.ModeDir | 0o555}, d.files}, nil
	}
	i, found := slices.BinarySearchFunc(d.files, name, func(f info, name string) int { return strings.Compare(f.name, name) })
	if !found {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	f := d.files[i]
	return file{io.NewSectionReader(noise{d.pool, f.key}, 0, f.size), f}, nil
}

// noise is the endless content of one file.
type noise struct {
	pool []byte
	key  uint64
}

func (n noise) ReadAt(into []byte, offset int64) (int, error) {
	for rest := into; len(rest) > 0; {
		block := n.pool[rand.NewPCG(n.key, uint64(offset/blockSize)).Uint64()%poolSize:][:blockSize]
		copied := copy(rest, block[offset%blockSize:])
		rest, offset = rest[copied:], offset+int64(copied)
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

func (f *folder) ReadDir(most int) (entries []fs.DirEntry, err error) {
	if most > 0 && len(f.unread) == 0 {
		return nil, io.EOF
	}
	for len(f.unread) > 0 && (most <= 0 || len(entries) < most) {
		entries, f.unread = append(entries, fs.FileInfoToDirEntry(f.unread[0])), f.unread[1:]
	}
	return entries, nil
}

type info struct {
	name string
	size int64
	mode fs.FileMode
	key  uint64
}

func (i info) Name() string      { return i.name }
func (i info) Size() int64       { return i.size }
func (i info) Mode() fs.FileMode { return i.mode }
func (i info) IsDir() bool       { return i.mode.IsDir() }
func (info) ModTime() time.Time  { return time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC) }
func (info) Sys() any            { return nil }
