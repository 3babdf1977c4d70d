package web

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/web/api"
)

// A roleSet lists the roles that may call an operation. Handlers go on to check whose things they touch.
type roleSet []api.Role

var (
	everyone = roleSet{api.Viewer, api.Author, api.Admin, api.Worker}
	readers  = roleSet{api.Viewer, api.Author, api.Admin}
	workers  = roleSet{api.Author, api.Admin, api.Worker}
	authors  = roleSet{api.Author, api.Admin}
	admins   = roleSet{api.Admin}
)

func (roles roleSet) String() string {
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = string(role)
	}
	return strings.Join(names, ", ")
}

// An operation is one route, and who may call it.
type operation struct {
	id      string
	route   string // a method and a path
	summary string
	roles   roleSet
	status  int   // the status of success, if it is not 200 or 204
	maxBody int64 // zero means defaultMaxBody
	// unlogged keeps an operation out of the log although it changes something, because it is so frequent.
	unlogged bool
}

// register adds an operation to the router and to the OpenAPI document.
func register[In, Out any](s *server, handle func(context.Context, auth.Key, *In) (*Out, error), op operation) {
	method, path, _ := strings.Cut(op.route, " ")
	huma.Register(s.api, huma.Operation{
		OperationID:     op.id,
		Method:          method,
		Path:            path,
		Summary:         op.summary,
		Description:     fmt.Sprintf("Roles: %v.", op.roles),
		DefaultStatus:   op.status,
		MaxBodyBytes:    max(op.maxBody, defaultMaxBody),
		BodyReadTimeout: ReadTimeout,
		// The role is checked before the body is read, so that the wrong role costs nothing.
		Middlewares: huma.Middlewares{s.recordRequest(op), s.checkRole(op)},
	}, func(ctx context.Context, in *In) (*Out, error) {
		key := callerOf(ctx).key
		if named, hasName := any(in).(namedInput); hasName {
			// Handlers are given the name that the engine knows.
			param := named.nameParam()
			full, err := s.fullName(key, nameKindOf(path), param.Name)
			if err != nil {
				return nil, problemFor(err)
			}
			param.Name = full
		}
		out, err := handle(ctx, key, in)
		if err == nil {
			return out, nil
		}
		p := problemFor(err)
		if p.Status == http.StatusInternalServerError {
			s.log.Error("a request failed", "operation", op.id, "error", err)
		}
		return nil, p
	})
}

type middleware = func(ctx huma.Context, next func(huma.Context))

func (s *server) checkRole(op operation) middleware {
	return func(ctx huma.Context, next func(huma.Context)) {
		role := callerOf(ctx.Context()).key.Role
		if !slices.Contains(op.roles, role) {
			detail := fmt.Sprintf("this token's role is %s; %s is for: %v", role, op.route, op.roles)
			_ = huma.WriteErr(s.api, ctx, http.StatusForbidden, detail) // It fails only if the client has gone.
			return
		}
		next(ctx)
	}
}

// recordRequest times every request, and logs those that change something or are forbidden.
func (s *server) recordRequest(op operation) middleware {
	return func(ctx huma.Context, next func(huma.Context)) {
		began := time.Now()
		next(ctx)
		s.requestDuration.WithLabelValues(op.id, strconv.Itoa(ctx.Status())).Observe(time.Since(began).Seconds())

		c := callerOf(ctx.Context())
		switch {
		case ctx.Status() == http.StatusForbidden:
			s.logRefusal(c, ctx.Status())
		case ctx.Method() != http.MethodGet && !op.unlogged:
			s.log.Info("request", c.logFields(ctx.Status())...)
		}
	}
}
