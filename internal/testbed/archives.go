package testbed

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// Compressions has the extension of each format that Compress writes.
var Compressions = []string{".gz", ".zst", ".bz2", ".xz"}

var compressors = map[string]string{".gz": "gzip", ".zst": "zstd", ".bz2": "bzip2", ".xz": "xz"}

// Compress runs the usual program for an extension, at its fastest.
func Compress(t testing.TB, extension string, data []byte) []byte {
	t.Helper()
	cmd := exec.Command(Program(t, compressors[extension]), "-1", "-c")
	cmd.Stdin = bytes.NewReader(data)
	compressed, err := cmd.Output()
	must(t, err)
	return compressed
}

// A Member is a file to put in an archive.
type Member struct {
	Name    string
	Content []byte
}

// Pack returns an archive of the kind that a name such as "a.zip" or "a.tar.xz" calls for.
// All members have the same time, as in an archive that is built to be reproducible.
func Pack(t testing.TB, name string, members ...Member) []byte {
	t.Helper()
	var packed bytes.Buffer
	modified := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	if strings.HasSuffix(name, ".zip") {
		w := zip.NewWriter(&packed)
		for _, m := range members {
			content, err := w.CreateHeader(&zip.FileHeader{Name: m.Name, Method: zip.Deflate, Modified: modified})
			must(t, err)
			_, err = content.Write(m.Content)
			must(t, err)
		}
		must(t, w.Close())
		return packed.Bytes()
	}
	w := tar.NewWriter(&packed)
	for _, m := range members {
		must(t, w.WriteHeader(&tar.Header{Name: m.Name, Size: int64(len(m.Content)), Mode: 0o644, ModTime: modified}))
		_, err := w.Write(m.Content)
		must(t, err)
	}
	must(t, w.Close())
	if _, extension, _ := strings.Cut(name, ".tar"); extension != "" {
		return Compress(t, extension, packed.Bytes())
	}
	return packed.Bytes()
}
