// Package web serves an engine over HTTP: the REST API, its events and metrics,
// and the dashboard. Package daemon gives it a listener.
package web

import (
	"fmt"
	"log/slog"
	"net/http"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/internal/vault"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/internal/dashboard"
)

// Options say what to serve. A single run needs neither Vault nor CredentialsChanged.
type Options struct {
	Engine *scheduler.Engine
	// Feed must be observing Engine.
	Feed  *Feed
	Keys  *auth.Keyring
	Rules *access.RuleStore
	Log   *slog.Logger
	// Preview is the Preview of the site that has the engine.
	Preview Previewer
	// SingleRun refuses new datasets and jobs, because the engine ends with the job that it has.
	SingleRun bool
	Vault     *vault.Vault
	// CredentialsChanged is called after an account has stored or deleted one, and before it is answered.
	CredentialsChanged func(account string)
}

// A server holds what the handlers share.
type server struct {
	engine    *scheduler.Engine
	feed      *Feed
	keys      *auth.Keyring
	rules     *access.RuleStore
	log       *slog.Logger
	singleRun bool
	preview   Previewer

	vault              *vault.Vault
	credentialsChanged func(account string)

	api             huma.API
	requestDuration *prometheus.HistogramVec
	// refusalLogLimit keeps a stranger from filling the disk through the log.
	refusalLogLimit *rate.Limiter
	// brokers maps a job's name to its *lease.Broker, for as long as that is open.
	brokers sync.Map
	// previewing has the accounts whose previews are under way.
	previewing sync.Map
	// limitsMu makes changes of limits take turns, so that a change of one limit cannot undo a change of the other.
	limitsMu sync.Mutex
}

// NewHandler returns the handler of every path.
func NewHandler(o Options) http.Handler {
	s := &server{
		engine:             o.Engine,
		feed:               o.Feed,
		keys:               o.Keys,
		rules:              o.Rules,
		log:                o.Log,
		preview:            o.Preview,
		singleRun:          o.SingleRun,
		vault:              o.Vault,
		credentialsChanged: o.CredentialsChanged,
		requestDuration:    newRequestHistogram(),
		refusalLogLimit:    rate.NewLimiter(refusalsLoggedPerSecond, refusalsLoggedInBurst),
	}
	rest := http.StripPrefix(api.Prefix, s.restAPI())
	root := http.NewServeMux()
	root.Handle(api.Prefix+"/", rest)
	root.HandleFunc("GET /healthz", s.health)
	root.Handle("GET /metrics", s.authenticate(s.metrics()))
	// The dashboard's requests take the same way in as any other client's.
	root.Handle("/", dashboard.New(rest))
	return root
}

func (s *server) restAPI() http.Handler {
	router := chi.NewRouter()
	router.Use(s.authenticate, joinOutputPath)
	router.NotFound(noSuchOperation(http.StatusNotFound))
	router.MethodNotAllowed(noSuchOperation(http.StatusMethodNotAllowed))
	s.api = newAPI(router)
	s.registerSite()
	s.registerDatasets()
	s.registerFiles()
	s.registerLists()
	s.registerJobs()
	s.registerPreviews()
	s.registerTasks()
	s.registerOutputs()
	s.registerArchive()
	s.registerLeases()
	s.registerNodes()
	s.registerEvents()
	s.registerTuning()
	s.registerAccounts()
	s.registerSecrets()
	s.registerTokens()
	s.registerSessions()
	completeDocument(s.api.OpenAPI())
	return router
}

func (s *server) health(w http.ResponseWriter, _ *http.Request) {
	if s.engine.Draining() {
		http.Error(w, "draining", http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}
