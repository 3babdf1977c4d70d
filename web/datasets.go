package web

import (
	"context"
	"net/http"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func (s *server) registerDatasets() {
	register(s, s.listDatasets, operation{
		id: "listDatasets", route: "GET /datasets", roles: readers,
		summary: "List datasets",
	})
	register(s, s.addDataset, operation{
		id: "addDataset", route: "POST /datasets", roles: authors, status: http.StatusCreated,
		summary: "Register a dataset",
	})
	register(s, s.getDataset, operation{
		id: "getDataset", route: "GET /datasets/{name}", roles: readers,
		summary: "Show a dataset",
	})
	register(s, s.removeDataset, operation{
		id: "removeDataset", route: "DELETE /datasets/{name}", roles: authors,
		summary: "Forget a dataset",
	})
	register(s, s.setLimits, operation{
		id: "setLimits", route: "PUT /datasets/{name}/limits", roles: authors,
		summary: "Pin the limits given, and free the others",
	})
	register(s, s.updateLimits, operation{
		id: "updateLimits", route: "PATCH /datasets/{name}/limits", roles: authors,
		summary: "Pin or free the limits given, and leave the others as they are",
	})
}

// readableDataset returns a dataset that the key may see. An author's jobs may also use it.
func (s *server) readableDataset(key auth.Key, name string) (model.Dataset, error) {
	d, err := s.engine.Datasets().Get(name)
	if err == nil && key.Role == api.Author {
		err = s.rules.Get().CheckUse(key.Account, d)
	}
	return d, err
}

// writableDataset returns a dataset that the key may change.
func (s *server) writableDataset(key auth.Key, name string) (model.Dataset, error) {
	d, err := s.engine.Datasets().Get(name)
	if err == nil && !canSee(key, d.Owner) {
		err = access.Denyf("dataset %q is not %s's: only its owner or an admin may change it", name, key.Account)
	}
	return d, err
}

// canSeeDataset is readableDataset for filtering a long list. It asks the engine only about shared datasets.
func (s *server) canSeeDataset(key auth.Key, owner, name string) bool {
	if canSee(key, owner) {
		return true
	}
	if !s.rules.Get().Shares(key.Account, owner, name) {
		return false
	}
	// What was measured of a removed dataset stays, and another owner may have taken its name.
	d, err := s.readableDataset(key, name)
	return err == nil && d.Owner == owner
}

func (s *server) describeDataset(key auth.Key, name string) (api.Dataset, error) {
	d, err := s.readableDataset(key, name)
	if err != nil {
		return api.Dataset{}, err
	}
	status, err := s.engine.Datasets().Status(name)
	status.Name = s.shownName(key, datasetName, name)
	d.Name = model.ShortName(name)
	return api.Dataset{DatasetStatus: status, Spec: new(d.Redacted())}, err
}

func (s *server) listDatasets(
	_ context.Context, key auth.Key, in *optionalPageParams,
) (*pageReply[model.DatasetStatus], error) {
	id := func(d model.DatasetStatus) int64 { return int64(d.ID) }
	return selectPage(s.visibleStatus(key).Datasets, *in, id), nil
}

func (s *server) addDataset(
	ctx context.Context, key auth.Key, in *request[model.DatasetSpec],
) (*createdReply[api.Dataset], error) {
	if err := s.checkAcceptsWork(); err != nil {
		return nil, err
	}
	if err := s.rules.Get().CheckDataset(key.Owner(), in.Body); err != nil {
		return nil, err
	}
	in.Body.Name = model.FullName(key.Owner(), in.Body.Name)
	isNew, err := s.engine.Datasets().Add(ctx, model.Dataset{Owner: key.Owner(), DatasetSpec: in.Body})
	if err != nil {
		return nil, err
	}
	shown, err := s.describeDataset(key, in.Body.Name)
	return replyCreated(isNew, shown), err
}

func (s *server) getDataset(_ context.Context, key auth.Key, in *NameParam) (*reply[api.Dataset], error) {
	return replyWith(s.describeDataset(key, in.Name))
}

func (s *server) removeDataset(ctx context.Context, key auth.Key, in *NameParam) (*empty, error) {
	if _, err := s.writableDataset(key, in.Name); err != nil {
		return nil, err
	}
	return nil, s.engine.Datasets().Remove(ctx, in.Name)
}

func (s *server) setLimits(
	ctx context.Context, key auth.Key, in *namedRequest[model.Limits],
) (*reply[api.Dataset], error) {
	both := api.LimitsUpdate{Lower: &in.Body.Lower, Upper: &in.Body.Upper}
	return s.updateLimits(ctx, key, &namedRequest[api.LimitsUpdate]{in.NameParam, both})
}

func (s *server) updateLimits(
	ctx context.Context, key auth.Key, in *namedRequest[api.LimitsUpdate],
) (*reply[api.Dataset], error) {
	s.limitsMu.Lock()
	defer s.limitsMu.Unlock()
	d, err := s.writableDataset(key, in.Name)
	if err != nil {
		return nil, err
	}
	if in.Body.Lower != nil {
		d.Lower = *in.Body.Lower
	}
	if in.Body.Upper != nil {
		d.Upper = *in.Body.Upper
	}
	if err := s.engine.Datasets().SetLimits(ctx, in.Name, d.Limits); err != nil {
		return nil, err
	}
	return replyWith(s.describeDataset(key, in.Name))
}
