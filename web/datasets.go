package web

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func (s *Server) addDatasets() {
	register(s, operation{id: "listDatasets", route: "GET /datasets", summary: "List datasets", roles: readers}, s.listDatasets)
	register(s, operation{id: "addDataset", route: "POST /datasets", summary: "Register a dataset", roles: authors, status: http.StatusCreated}, s.addDataset)
	register(s, operation{id: "getDataset", route: "GET /datasets/{name}", summary: "Show a dataset", roles: readers}, s.getDataset)
	register(s, operation{id: "removeDataset", route: "DELETE /datasets/{name}", summary: "Forget a dataset", roles: authors}, s.removeDataset)
	register(s, operation{id: "setLimits", route: "PUT /datasets/{name}/limits", summary: "Pin the limits given, and free the others", roles: authors}, s.setLimits)
	register(s, operation{id: "listFiles", route: "GET /datasets/{name}/files", summary: "Page through a dataset's files", roles: readers}, s.listFiles)
	register(s, operation{id: "appendFiles", route: "POST /datasets/{name}/files", summary: "Append files", roles: authors, maxBody: maxFilesBody}, s.appendFiles)
}

// readableDataset returns a dataset that the key may see, which an author's jobs may also use.
func (s *Server) readableDataset(key access.Key, name string) (model.Dataset, error) {
	d, err := s.Engine.Dataset(name)
	if err == nil && key.Role == api.Author {
		err = s.Warden.Rules().CheckUse(key.Account, d)
	}
	return d, err
}

func (s *Server) seesDataset(key access.Key, name, owner string) bool {
	if sees(key, owner) {
		return true
	}
	if !s.Warden.Rules().Shares(key.Account, name) {
		return false // without asking the engine
	}
	_, err := s.readableDataset(key, name)
	return err == nil
}

func (s *Server) checkOwnDataset(key access.Key, name string) error {
	d, err := s.Engine.Dataset(name)
	if err == nil && !sees(key, d.Owner) {
		return access.Denyf("dataset %q is not %s's: only its owner or an admin may change it", name, key.Account)
	}
	return err
}

func (s *Server) showDataset(key access.Key, name string) (api.Dataset, error) {
	d, err := s.readableDataset(key, name)
	if err != nil {
		return api.Dataset{}, err
	}
	shown := api.Dataset{Spec: redactDataset(d.DatasetSpec)}
	for _, status := range s.Engine.Status().Datasets {
		if status.ID == d.ID {
			shown.DatasetStatus = status
		}
	}
	return shown, nil
}

func redactDataset(d model.DatasetSpec) *model.DatasetSpec {
	d.Sources, d.Lists, d.Base, d.Checksums = slices.Clone(d.Sources), slices.Clone(d.Lists), model.Redact(d.Base), model.Redact(d.Checksums)
	for _, locations := range [][]string{d.Sources, d.Lists} {
		for i, location := range locations {
			locations[i] = model.Redact(location)
		}
	}
	return &d
}

func (s *Server) listDatasets(_ context.Context, key access.Key, _ *nothing) (*reply[api.Page[model.DatasetStatus]], error) {
	return list(s.status(key).Datasets, nil)
}

func (s *Server) addDataset(ctx context.Context, key access.Key, in *struct{ Body model.DatasetSpec }) (*creation[api.Dataset], error) {
	if err := s.checkOpen(); err != nil {
		return nil, err
	}
	if err := s.Warden.Rules().CheckLocations(key.Owner(), access.Locations(in.Body)...); err != nil {
		return nil, err
	}
	isNew, err := s.Engine.AddDataset(ctx, model.Dataset{Owner: key.Owner(), DatasetSpec: in.Body})
	if err != nil {
		return nil, err
	}
	shown, err := s.showDataset(key, in.Body.Name)
	return created(isNew, shown), err
}

func (s *Server) getDataset(_ context.Context, key access.Key, in *Named) (*reply[api.Dataset], error) {
	return answer(s.showDataset(key, in.Name))
}

func (s *Server) removeDataset(ctx context.Context, key access.Key, in *Named) (*nothing, error) {
	if err := s.checkOwnDataset(key, in.Name); err != nil {
		return nil, err
	}
	return nil, s.Engine.RemoveDataset(ctx, in.Name)
}

func (s *Server) setLimits(ctx context.Context, key access.Key, in *change[model.Limits]) (*reply[api.Dataset], error) {
	if err := s.checkOwnDataset(key, in.Name); err != nil {
		return nil, err
	}
	if err := s.Engine.SetLimits(ctx, in.Name, in.Body); err != nil {
		return nil, err
	}
	return answer(s.showDataset(key, in.Name))
}

func (s *Server) listFiles(ctx context.Context, key access.Key, in *Paged) (*reply[api.Page[model.File]], error) {
	d, err := s.readableDataset(key, in.Name)
	if err != nil {
		return nil, err
	}
	files, err := s.Engine.Store().Files(ctx, d.ID, in.After, in.Limit+1)
	return page(files, err, in.Limit, func(f model.File) int64 { return f.Position })
}

func (s *Server) appendFiles(ctx context.Context, key access.Key, in *change[api.NewFiles]) (*reply[api.Dataset], error) {
	if err := s.checkOwnDataset(key, in.Name); err != nil {
		return nil, err
	}
	if len(in.Body.Files) > api.MaxNewFiles {
		return nil, model.Invalidf("a request may append at most %d files: send them in parts", api.MaxNewFiles)
	}
	files := make([]model.File, len(in.Body.Files))
	for i, given := range in.Body.Files {
		var err error
		if files[i], err = s.fileOf(key, given); err != nil {
			return nil, fmt.Errorf("files[%d]: %w", i, err)
		}
	}
	if err := s.Engine.Append(ctx, in.Name, files); err != nil {
		return nil, err
	}
	return answer(s.showDataset(key, in.Name))
}

func (s *Server) fileOf(key access.Key, given api.NewFile) (f model.File, err error) {
	f = model.File{Path: given.Path, Size: model.UnknownSize}
	locations := append([]string{given.URL}, given.Mirrors...)
	for _, location := range locations {
		f.URLs = append(f.URLs, model.URL(location))
	}
	if given.Size != nil {
		if f.Size, f.Declared = *given.Size, true; f.Size < 0 {
			return f, model.Invalidf("a size cannot be negative: leave it out if it is not known")
		}
	}
	if given.Digest != "" {
		algorithm, sum, _ := strings.Cut(given.Digest, ":")
		if f.Digest, err = model.ParseDigest(model.Algorithm(algorithm), sum); err != nil {
			return f, model.Invalidf("%w, as in md5:HEX", err)
		}
	}
	return f, s.Warden.Rules().CheckLocations(key.Owner(), locations...)
}
