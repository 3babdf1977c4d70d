// Package archive lists and extracts the members of zip and tar archives. It
// works on readers, and leaves the network to package transfer.
package archive

import (
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/compression"
	"github.com/sluice/sluice/model"
)

// An Entry is a regular file in an archive. The catalog stores entries in gob,
// so the names of the fields are a stored format.
type Entry struct {
	// Name is a relative path with no "." or ".." element. No other entry of the archive has it.
	Name     string
	Size     model.Bytes
	Modified time.Time
	// Digest is empty for a member of a tar that is too large to be read when it is listed.
	Digest model.Digest
	Member model.Member
	// AfterLink says that a hard link comes before it in its tar, or that it is one.
	AfterLink bool
	// Problem says why the member cannot be unpacked, if it cannot.
	Problem string
}

var (
	// ErrNotArchive says that a file does not begin as an archive does.
	ErrNotArchive = errors.New("it is neither a zip nor a tar archive")
	// ErrTruncated says that an archive ends too soon.
	ErrTruncated = errors.New("the archive is truncated: get a whole copy of it")
	// ErrMoved says that a member is not where it was listed.
	ErrMoved = errors.New("the archive has changed since it was listed: run the job again")
)

// FormatOf returns the format that a file's name suggests, or nothing.
func FormatOf(name string) model.ArchiveFormat {
	name = strings.ToLower(name)
	extension := path.Ext(name)
	isCompressed := compression.OfName(name) != compression.None
	switch {
	case extension == ".zip":
		return model.Zip
	case extension == ".tar", isCompressed && strings.HasPrefix(extension, ".t"):
		return model.Tar
	case isCompressed && strings.HasSuffix(name, ".tar"+extension):
		return model.Tar
	}
	return ""
}

// IsUnsupported says whether a name is that of an archive in a format that cannot be read.
func IsUnsupported(name string) bool {
	name = strings.ToLower(name)
	for _, suffix := range []string{".7z", ".rar", ".tar.z", ".tar.lz", ".tar.lz4", ".tar.lzma"} {
		if strings.HasSuffix(name, suffix) {
			return true
		}
	}
	return false
}

// Extract writes the content of a member to w. Archive must be at the member's Start.
// It writes no more than f.Size bytes, and returns nil only if they have been checked.
func Extract(w io.Writer, archive io.Reader, f model.File, buffer []byte) error {
	open := openTarMember
	if f.Member.Format == model.Zip {
		open = openZipMember
	}
	content, err := open(archive, f.Member)
	if err == nil {
		defer content.Close()
		err = CopyChecked(w, content, f, buffer)
	}
	return explainEOF(err)
}

// CopyChecked copies the unpacked content of f, and checks its size and its digest.
func CopyChecked(w io.Writer, content io.Reader, f model.File, buffer []byte) error {
	algorithm := f.Digest.Algorithm()
	hash := algorithm.New()
	for left := f.Size; left > 0; {
		// Decoders give a little at a time, and small writes are slow.
		chunk := buffer[:min(left, model.Bytes(len(buffer)))]
		if _, err := io.ReadFull(content, chunk); err != nil {
			return explainEOF(err)
		}
		if hash != nil {
			hash.Write(chunk)
		}
		if _, err := w.Write(chunk); err != nil {
			return err
		}
		left -= model.Bytes(len(chunk))
	}
	switch _, err := io.ReadFull(content, buffer[:1]); {
	case err == nil:
		return fmt.Errorf("it unpacks to more than the %d bytes that the archive states: the archive is damaged", f.Size)
	case !errors.Is(err, io.EOF):
		return err
	}
	if hash == nil {
		return nil
	}
	if got := model.NewDigest(algorithm, hash.Sum(nil)); got != f.Digest {
		return fmt.Errorf("its checksum is %s, and should be %s: the archive is damaged, or has changed", got, f.Digest)
	}
	return nil
}

// explainEOF puts ErrTruncated in the place of a decoder's word for it.
func explainEOF(err error) error {
	if err == io.EOF || err == io.ErrUnexpectedEOF { //nolint:errorlint // One that is wrapped is from the network.
		return ErrTruncated
	}
	return err
}
