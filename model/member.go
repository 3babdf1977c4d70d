package model

import "strings"

// An ArchiveFormat is a way of packing files into one.
type ArchiveFormat string

// The formats whose members can be files of a dataset.
const (
	Zip ArchiveFormat = "zip"
	Tar ArchiveFormat = "tar"
)

// A Member says where a file lies in an archive. The file's URLs are those of
// the archive, with the member's name after the path. The journal stores it as JSON.
type Member struct {
	Format ArchiveFormat `json:"format"`
	// Depth is how many elements the member's name has.
	Depth int `json:"depth"`
	// Start and End enclose its header and its content. In a compressed tar they count decompressed bytes.
	Start Bytes `json:"start"`
	End   Bytes `json:"end"`
	// Method and Packed are a zip member's compression method and compressed size.
	Method uint16 `json:"method,omitempty"`
	Packed Bytes  `json:"packed,omitempty"`
	// HeaderSum is a checksum of a tar member's name, size and time, which shows that it is still at Start.
	HeaderSum uint32 `json:"header_sum,omitempty"`
	// ArchiveSize is the stored size of the whole archive, or UnknownSize.
	ArchiveSize Bytes `json:"archive_size"`
	// Sequential says that the member can be reached only by reading the archive from
	// its start, because the archive is compressed or its server sends no ranges.
	Sequential bool `json:"sequential,omitempty"`
}

// Archive returns the archive that f is a member of, or f itself if it is no member.
func (f File) Archive() File {
	if f.Member == nil {
		return f
	}
	archive := File{Path: ancestor(f.Path, f.Member.Depth), Size: f.Member.ArchiveSize, Listed: f.Member.ArchiveSize >= 0}
	for _, u := range f.URLs {
		address, _, _ := strings.Cut(string(u), "?")
		query := string(u[len(address):])
		archive.URLs = append(archive.URLs, URL(ancestor(address, f.Member.Depth)+query))
	}
	return archive
}
