// Package web serves an engine: the REST API, its events and metrics, and the dashboard.
package web

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/internal/dashboard"
)

const (
	// readTime is how long a request may take to arrive.
	readTime = 10 * time.Second
	// writeTime is how long a client may leave a reply unread.
	writeTime = 30 * time.Second
	// maxHeaders comes to 32 KiB with the 4 KiB that net/http adds to it.
	maxHeaders = 28 << 10
)

// Options say what to serve.
type Options struct {
	Engine *scheduler.Engine
	// Feed is what the engine's Observe feeds.
	Feed   *Feed
	Warden *access.Warden
	Log    *slog.Logger
	// Fixed refuses new datasets and jobs, for an engine that ends with the work that it has.
	Fixed bool
}

// A Server answers for one engine.
type Server struct {
	Options
	keys     *access.Keyring
	desks    sync.Map // a job's name → leasingJob
	api      huma.API
	requests *prometheus.HistogramVec
	http     http.Server
}

// New returns a server that listens nowhere yet.
func New(ctx context.Context, o Options) (*Server, error) {
	keys, err := access.OpenKeyring(ctx, o.Engine.Store())
	if err != nil {
		return nil, fmt.Errorf("read the tokens: %w", err)
	}
	s := &Server{Options: o, keys: keys}
	// Streams and long polls would otherwise hold up Close.
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.http = http.Server{
		Handler:     s.routes(),
		BaseContext: func(net.Listener) context.Context { return serving },
		ReadTimeout: readTime, WriteTimeout: maxWait + writeTime, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: maxHeaders,
		ErrorLog: slog.NewLogLogger(o.Log.Handler(), slog.LevelDebug),
	}
	s.http.RegisterOnShutdown(stop)
	return s, nil
}

func (s *Server) routes() http.Handler {
	operations := chi.NewRouter()
	operations.Use(s.authenticate)
	operations.NotFound(noOperation(http.StatusNotFound))
	operations.MethodNotAllowed(noOperation(http.StatusMethodNotAllowed))
	s.api = newAPI(operations)
	s.addSite()
	s.addDatasets()
	s.addJobs()
	s.addTasks()
	s.addLeases()
	s.addEvents()
	s.addTuning()
	s.addTokens()
	s.addSessions()

	// The dashboard's requests take the same way in as any other client's.
	rest := http.StripPrefix(api.Prefix, operations)
	root := http.NewServeMux()
	root.Handle(api.Prefix+"/", rest)
	root.HandleFunc("GET /healthz", s.health)
	root.Handle("GET /metrics", s.authenticate(s.metrics()))
	root.Handle("/", dashboard.New(rest))
	return root
}

func (s *Server) health(w http.ResponseWriter, _ *http.Request) {
	if s.Engine.Status().Draining {
		http.Error(w, "draining", http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}

// Keys returns the site's tokens.
func (s *Server) Keys() *access.Keyring { return s.keys }

// Serve answers on l until Close. It uses TLS unless certificate is nil.
func (s *Server) Serve(l net.Listener, certificate func() *tls.Certificate) (err error) {
	if certificate == nil {
		err = s.http.Serve(l)
	} else {
		s.http.TLSConfig = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate(), nil }}
		err = s.http.ServeTLS(l, "", "")
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// Close lets the replies under way finish, if they are quick.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
}
