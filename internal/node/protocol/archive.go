package protocol

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// An Item is a file or an empty folder that goes into an archive.
type Item struct {
	// Name is its path in the archive, and Path where it is on this machine.
	Name, Path string
	Info       fs.FileInfo
}

// Gather appends the files and empty folders below dir, under their paths from there with prefix in front.
// It leaves out the paths for which skip, which may be nil, is true. A link counts as the file that it leads to.
func Gather(items []Item, prefix, dir string, skip func(path string) bool) ([]Item, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return items, nil
	}
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		item := Item{Name: path.Join(prefix, entry.Name()), Path: filepath.Join(dir, entry.Name())}
		if skip != nil && skip(item.Path) {
			continue
		}
		item.Info, err = os.Stat(item.Path)
		switch {
		case err == nil && (item.Info.Mode().IsRegular() || entry.IsDir() && isEmpty(item.Path)):
			items = append(items, item)
		case err == nil && entry.IsDir():
			if items, err = Gather(items, item.Name, item.Path, skip); err != nil {
				return nil, err
			}
		default:
			return nil, fmt.Errorf("%q cannot be sent to another machine: make it a plain file, and copy rather than link", entry.Name())
		}
	}
	return items, nil
}

func isEmpty(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && len(entries) == 0
}

// Write adds the item to an archive.
func (i Item) Write(archive *tar.Writer) error {
	header := &tar.Header{Name: i.Name, Mode: int64(i.Info.Mode().Perm()), Typeflag: tar.TypeDir}
	if i.Info.IsDir() {
		return archive.WriteHeader(header)
	}
	file, err := os.Open(i.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	header.Typeflag = tar.TypeReg
	header.Size = i.Info.Size()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(archive, file, header.Size)
	return err
}

// ReadArchive calls each for the files and folders of an archive, whose names all lead downward.
func ReadArchive(from io.Reader, each func(*tar.Header, io.Reader) error) error {
	archive := tar.NewReader(from)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		header.Name = path.Clean(header.Name)
		if !filepath.IsLocal(header.Name) || header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeDir {
			return fmt.Errorf("%q is not a plain file or folder with a relative path", header.Name)
		}
		if err := each(header, archive); err != nil {
			return err
		}
	}
}

// Extract makes a new file or a folder at a path, and the folders above it.
func Extract(header *tar.Header, content io.Reader, to string) error {
	if header.Typeflag == tar.TypeDir {
		return os.MkdirAll(to, 0o777)
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(header.Mode).Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
