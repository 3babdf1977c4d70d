package web

import (
	"context"
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func (s *server) registerFiles() {
	register(s, s.listFiles, operation{
		id: "listFiles", route: "GET /datasets/{name}/files", roles: readers,
		summary: "Page through a dataset's files",
	})
	register(s, s.appendFiles, operation{
		id: "appendFiles", route: "POST /datasets/{name}/files", roles: authors, maxBody: maxFilesBody,
		summary: "Append files",
	})
}

type listFilesParams struct {
	NameParam
	PageParams
}

func (s *server) listFiles(ctx context.Context, key auth.Key, in *listFilesParams) (*pageReply[model.File], error) {
	d, err := s.readableDataset(key, in.Name)
	if err != nil {
		return nil, err
	}
	files, err := s.engine.Records().Files(ctx, d.ID, in.After, in.Limit+1)
	return firstPage(files, in.Limit, func(f model.File) int64 { return f.Position }), err
}

func (s *server) appendFiles(
	ctx context.Context, key auth.Key, in *namedRequest[api.NewFiles],
) (*reply[api.Dataset], error) {
	if _, err := s.writableDataset(key, in.Name); err != nil {
		return nil, err
	}
	if len(in.Body.Files) > api.MaxNewFiles {
		return nil, model.FieldErrorf("files", "a request may append at most %d files: send them in parts", api.MaxNewFiles)
	}
	files := make([]model.File, len(in.Body.Files))
	for i, given := range in.Body.Files {
		file, err := s.admitFile(key, given)
		if err != nil {
			field := fmt.Sprintf("files[%d]", i)
			return nil, model.FieldErrorf(field, "%s: %w", field, err)
		}
		files[i] = file
	}
	if err := s.engine.Datasets().Append(ctx, in.Name, files); err != nil {
		return nil, err
	}
	return replyWith(s.describeDataset(key, in.Name))
}

// admitFile converts a file of a request, and checks its locations against the rules.
func (s *server) admitFile(key auth.Key, given api.NewFile) (model.File, error) {
	file := model.File{Path: given.Path, Size: model.UnknownSize}
	locations := append([]string{given.URL}, given.Mirrors...)
	for _, location := range locations {
		file.URLs = append(file.URLs, model.URL(location))
	}
	if given.Size != nil {
		if *given.Size < 0 {
			return file, model.Invalidf("a size cannot be negative: leave it out if it is not known")
		}
		file.Size = *given.Size
		file.Declared = true
	}
	if given.Digest != "" {
		algorithm, sum, _ := strings.Cut(given.Digest, ":")
		digest, err := model.ParseDigest(model.Algorithm(algorithm), sum)
		if err != nil {
			return file, model.Invalidf("%w, as in md5:HEX", err)
		}
		file.Digest = digest
	}
	return file, s.rules.Get().CheckLocations(key.Owner(), locations...)
}
