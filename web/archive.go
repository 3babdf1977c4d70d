package web

import (
	"archive/tar"
	"bufio"
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/internal/outputs"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

const tarType = "application/x-tar"

func (s *server) registerArchive() {
	register(s, s.downloadArchive, operation{
		id: "downloadArchive", route: "POST /jobs/{name}/archive", roles: authors, maxBody: maxFilesBody, unlogged: true,
		summary: "Download several of a job's outputs as one tar archive",
	})
	s.api.OpenAPI().Paths["/jobs/{name}/archive"].Post.Responses["200"].Content = binaryContent(tarType)
}

type archiveParams struct {
	OutputsParam
	Body api.ArchiveRequest
}

func (s *server) downloadArchive(_ context.Context, key auth.Key, in *archiveParams) (*huma.StreamResponse, error) {
	files := in.Body.Files
	if len(files) > api.MaxArchiveFiles {
		return nil, model.FieldErrorf("files", "an archive may have at most %d files: ask for them in parts", api.MaxArchiveFiles)
	}
	names := make([]string, len(files))
	for i, file := range files {
		var err error
		if names[i], err = url.PathUnescape(file.EscapedPath); err != nil {
			return nil, model.FieldErrorf("files", "files[%d] needs the `escaped_path` that the list of outputs gives", i)
		}
	}
	folder, err := s.openOutputs(key, in.Name)
	if err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(ctx huma.Context) {
		defer folder.Close()
		ctx.SetHeader("Content-Type", tarType)
		ctx.SetStatus(http.StatusOK)
		_, w := humachi.Unwrap(ctx)
		archive := newArchiveWriter(&downloadWriter{ResponseWriter: w, ctx: ctx})
		for i, file := range files {
			if archive.add(folder.Folder, names[i], file.Version) != nil {
				panic(http.ErrAbortHandler) // A broken connection is the only way left to tell the client.
			}
		}
		_ = archive.close() // It fails only if the client has gone.
	}}, nil
}

// An archiveWriter sends many small files in a few large writes.
type archiveWriter struct {
	tar        *tar.Writer
	buffered   *bufio.Writer
	copyBuffer []byte
}

func newArchiveWriter(to io.Writer) *archiveWriter {
	// The wrapper hides ReadFrom, to which bufio would pass a file without gathering it with others.
	buffered := bufio.NewWriterSize(struct{ io.Writer }{to}, downloadChunk)
	return &archiveWriter{tar: tar.NewWriter(buffered), buffered: buffered, copyBuffer: make([]byte, 32<<10)}
}

// add leaves out a file that cannot be opened, or that has another version than the one given.
func (a *archiveWriter) add(folder *outputs.Folder, name, version string) error {
	file, info, err := folder.Open(name)
	if err != nil {
		return nil //nolint:nilerr // A download of that one file gives the cause.
	}
	defer file.Close()
	if version != "" && version != outputs.Version(info) {
		return nil
	}
	// Only the GNU format holds any name with no second header for each file.
	header := &tar.Header{Name: name, Size: info.Size(), Mode: 0o644, ModTime: info.ModTime(), Format: tar.FormatGNU}
	if err := a.tar.WriteHeader(header); err != nil {
		return err
	}
	if _, err := io.CopyBuffer(a.tar, io.LimitReader(file, info.Size()), a.copyBuffer); err != nil {
		return err
	}
	return a.tar.Flush() // This fails if the file has shrunk.
}

func (a *archiveWriter) close() error {
	if err := a.tar.Close(); err != nil {
		return err
	}
	return a.buffered.Flush()
}
