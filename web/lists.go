package web

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func (s *server) registerLists() {
	register(s, s.sendList, operation{
		id: "sendList", route: "POST /lists", roles: authors, status: http.StatusCreated,
		summary: "Send a list or a sample sheet, for a dataset to name",
	})
	register(s, s.refreshDataset, operation{
		id: "refreshDataset", route: "POST /datasets/{name}/refresh", roles: authors,
		summary: "List a dataset again",
	})
	// Huma would hold a body that it knew of in memory, so the document is told of this one afterwards.
	s.api.OpenAPI().Paths["/lists"].Post.RequestBody = &huma.RequestBody{
		Description: "The file as it is, in any format that a list may have.",
		Required:    true,
		Content:     binaryContent(binaryType),
	}
}

// A listUpload is a request whose body is a list. It reads that body.
type listUpload struct {
	Path string `query:"path" maxLength:"4096" doc:"The list's name in messages. Relative paths in it are looked for beside this one."`

	request huma.Context
}

// Resolve implements huma.Resolver.
func (u *listUpload) Resolve(request huma.Context) []error {
	u.request = request
	return nil
}

// Read gives a long list as much time as it needs, so long as it keeps arriving.
func (u *listUpload) Read(p []byte) (int, error) {
	_ = u.request.SetReadDeadline(time.Now().Add(ReadTimeout)) // A request from inside the process has no deadline.
	return u.request.BodyReader().Read(p)
}

func (s *server) sendList(ctx context.Context, key auth.Key, in *listUpload) (*reply[api.SentList], error) {
	if err := s.checkAcceptsWork(); err != nil {
		return nil, err
	}
	digest, err := s.engine.Accounts().SaveList(ctx, key.Owner(), in)
	sent := model.SentList{Digest: digest, Path: path.Join("/", cmp.Or(in.Path, "list"))}
	return replyWith(api.SentList{List: sent.String()}, err)
}

func (s *server) refreshDataset(
	ctx context.Context, key auth.Key, in *namedRequest[*api.RefreshRequest],
) (*reply[api.Dataset], error) {
	if err := s.checkAcceptsWork(); err != nil {
		return nil, err
	}
	d, err := s.writableDataset(key, in.Name)
	if err != nil {
		return nil, err
	}
	var lists []string
	if in.Body != nil && len(in.Body.Lists) > 0 {
		lists = in.Body.Lists
		given := model.DatasetSpec{Listing: model.Listing{Lists: lists}}
		// Whoever asks, the dataset is fetched under its owner's rules.
		if err := s.rules.Get().CheckDataset(d.Owner, given); err != nil {
			return nil, err
		}
	}
	if err := s.engine.Datasets().Refresh(ctx, in.Name, lists); err != nil {
		return nil, err
	}
	return replyWith(s.describeDataset(key, in.Name))
}
