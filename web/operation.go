package web

import (
	"context"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/go-chi/chi/v5"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// The roles that may call an operation. Handlers go on to check whose things they touch.
var (
	everyone = []api.Role{api.Viewer, api.Author, api.Admin, api.Worker}
	readers  = []api.Role{api.Viewer, api.Author, api.Admin}
	workers  = []api.Role{api.Author, api.Admin, api.Worker}
	authors  = []api.Role{api.Author, api.Admin}
)

func newAPI(router chi.Router) huma.API {
	config := huma.DefaultConfig("Sluice", "1")
	// The stock docs page loads scripts from elsewhere, and the stock hook adds a field to every reply.
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	config.Formats = map[string]huma.Format{jsonType: jsonFormat, "json": jsonFormat}
	config.RejectUnknownQueryParameters = true
	config.Servers = []*huma.Server{{URL: api.Prefix}}
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[model.Bytes](), reflect.TypeFor[sizeSchema]())
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[model.Duration](), reflect.TypeFor[timeSchema]())
	return humachi.New(router, config)
}

type (
	sizeSchema struct{}
	timeSchema struct{}
)

func (sizeSchema) Schema(huma.Registry) *huma.Schema {
	return numberOrText(huma.TypeInteger, `Bytes. A request may give text such as "1.5GB".`)
}

func (timeSchema) Schema(huma.Registry) *huma.Schema {
	return numberOrText(huma.TypeNumber, `Text such as "1m30s". A request may give a number of seconds.`)
}

func numberOrText(number, description string) *huma.Schema {
	return &huma.Schema{Description: description, OneOf: []*huma.Schema{{Type: number}, {Type: huma.TypeString}}}
}

// An operation is one route, and who may call it.
type operation struct {
	id, route, summary string // route is a method and a path
	roles              []api.Role
	status             int   // of success, where that is not 200 or 204
	maxBody            int64 // where that is not maxBody
	// routine keeps an operation that changes something out of the log.
	routine bool
}

// Inputs and outputs that many operations share.
type (
	nothing struct{}
	// Named is exported, like Paged, because huma fills in no other embedded fields.
	Named struct {
		Name string `path:"name"`
	}
	// Paged asks for a page of what belongs to something.
	Paged struct {
		Named
		After int64 `query:"after" minimum:"0" doc:"The \"next\" of the page before."`
		Limit int   `query:"limit" minimum:"1" maximum:"1000" default:"100"`
	}
	change[T any] struct {
		Named
		Body T
	}
	reply[T any] struct{ Body T }
	// creation is 201, or 200 for a request that has been made before.
	creation[T any] struct {
		Status int
		Body   T
	}
)

func answer[T any](body T, err error) (*reply[T], error) { return &reply[T]{body}, err }

func list[T any](items []T, err error) (*reply[api.Page[T]], error) {
	if items == nil {
		items = []T{}
	}
	return answer(api.Page[T]{Items: items}, err)
}

// page makes a page from a query for limit+1 items. The extra one shows that there are more.
func page[T any](items []T, err error, limit int, cursor func(T) int64) (*reply[api.Page[T]], error) {
	result, err := list(items[:min(limit, len(items))], err)
	if len(items) > limit {
		result.Body.Next = cursor(items[limit-1])
	}
	return result, err
}

func created[T any](isNew bool, body T) *creation[T] {
	if isNew {
		return &creation[T]{http.StatusCreated, body}
	}
	return &creation[T]{http.StatusOK, body}
}

// register adds an operation to the router and to the OpenAPI document.
func register[In, Out any](s *Server, op operation, handle func(context.Context, access.Key, *In) (*Out, error)) {
	huma.Register(s.api, s.describe(op), func(ctx context.Context, in *In) (*Out, error) {
		out, err := handle(ctx, keyOf(ctx), in)
		if err != nil {
			return nil, s.explain(op, err)
		}
		return out, nil
	})
}

func (s *Server) describe(op operation) huma.Operation {
	method, path, _ := strings.Cut(op.route, " ")
	names := make([]string, len(op.roles))
	for i, role := range op.roles {
		names[i] = string(role)
	}
	roles := strings.Join(names, ", ")
	// This runs before the body is read, so that the wrong role costs nothing.
	oversee := func(ctx huma.Context, next func(huma.Context)) {
		began, key := time.Now(), keyOf(ctx.Context())
		if slices.Contains(op.roles, key.Role) {
			next(ctx)
		} else {
			_ = huma.WriteErr(s.api, ctx, http.StatusForbidden, "this token's role is "+string(key.Role)+"; "+op.route+" is for: "+roles)
		}
		s.count(op.id, ctx.Status(), time.Since(began))
		if method != http.MethodGet && !op.routine {
			s.Log.Info("request", "method", method, "path", ctx.URL().Path, "status", ctx.Status(), "account", key.Account, "token", key.ID)
		}
	}
	return huma.Operation{
		OperationID: op.id, Method: method, Path: path, Summary: op.summary, Description: "Roles: " + roles + ".",
		DefaultStatus: op.status, MaxBodyBytes: max(op.maxBody, maxBody), BodyReadTimeout: readTime, Middlewares: huma.Middlewares{oversee},
	}
}
