package cleanup

import (
	"io/fs"
	"os"
	"syscall"
)

// OpenUnchanged opens a whole copy to be read. A worker that shares the directory may have put
// something else in its place, so it fails with fs.ErrNotExist unless the file still has the given stamp.
func (c *Copy) OpenUnchanged(stamp Stamp) (*os.File, error) {
	file, err := c.area.staging().OpenFile(c.place.path(), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, fs.ErrNotExist
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || stampOf(info) != stamp {
		_ = file.Close()
		return nil, fs.ErrNotExist
	}
	return file, nil
}

// Keep moves a file of the attempt's scratch into a directory under the kept folder, as if it had been left beside an input.
func (w *Workspace) Keep(name, keptIn string) error {
	err := w.area.keep(scratchPrefix+w.token+"/"+name, keptIn)
	if err == nil {
		w.kept++
	}
	return err
}
