package http

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

const (
	federationPath = "/.well-known/pelican-configuration"
	// maxCaches is how many of a director's caches Pelican's own client tries.
	maxCaches = 3
	// routeLifetime is how long a director's answer serves for other objects of the same directory.
	routeLifetime = 5 * time.Minute
	maxRoutes     = 4096
)

// A route is what a director has said of a directory's objects.
type route struct {
	namespace string
	// caches has the URLs below which objects are found, best first. Named adds those of
	// earlier answers, which fetches may still be using.
	caches, named []*url.URL
	collections   *url.URL // nil if the origin lists nothing
	// needsToken says that the namespace is protected, and that the director has said so over TLS.
	needsToken bool
}

// loginOwner returns the URL whose login the route's servers are shown, or nil.
func (r route) loginOwner(object *url.URL) *url.URL {
	if r.needsToken {
		return object
	}
	return nil
}

// director discovers where a federation's director is.
func (c *pelicanConn) director(ctx context.Context, object *url.URL) (*url.URL, error) {
	always := func(*url.URL) bool { return true }
	return c.directors.get(ctx, object.Host, always, func(*url.URL) (*url.URL, error) {
		var document struct {
			Director string `json:"director_endpoint"`
		}
		c.web.onBehalfOf = nil
		address := &url.URL{Scheme: "https", Host: object.Host, Path: federationPath}
		err := c.web.readJSON(ctx, request{method: http.MethodGet, url: address, noPassword: true}, &document)
		if remote.Is(err, remote.Missing) {
			err = remote.Errorf(remote.Unusable, "it has no %s, so it is no Pelican federation: check the name", federationPath)
		}
		if err != nil {
			return nil, fmt.Errorf("discover the federation %s: %w", object.Host, err)
		}
		if !strings.Contains(document.Director, "://") {
			document.Director = "https://" + document.Director
		}
		if director := parseServer(document.Director); director != nil {
			return director, nil
		}
		return nil, remote.Errorf(remote.Unusable, "the federation %s names no director", object.Host)
	})
}

// parseServer returns nil for anything but an HTTP address. It drops the query, in which a director may repeat a token.
func parseServer(text string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}
}

// errRouted stops a request at the director's redirect.
var errRouted = errors.New("the director has answered")

// routeTo asks the director once for all the objects of a directory.
func (c *pelicanConn) routeTo(ctx context.Context, object *url.URL) (route, error) {
	dir, _ := path.Split(object.Path)
	// The roots of several namespaces may be in one directory.
	covers := func(r route) bool {
		return strings.HasPrefix(object.Path+"/", strings.TrimSuffix(r.namespace, "/")+"/")
	}
	return c.routes.get(ctx, object.Host+dir+"?"+object.RawQuery, covers, func(old route) (r route, err error) {
		director, err := c.director(ctx, object)
		if err != nil {
			return r, err
		}
		c.web.onBehalfOf = nil
		ask := request{method: http.MethodGet, url: below(director, object), noPassword: true}
		ask.checkRedirect = func(response *http.Response, next *url.URL) error {
			if remote.SameServer(director, next) && response.Header.Get("Link") == "" {
				return nil // It has only passed the question to another of its own paths.
			}
			r = readRoute(response.Header, next, object)
			r.needsToken = r.needsToken && response.Request.URL.Scheme == "https"
			return errRouted
		}
		response, err := c.web.do(ctx, ask)
		if err == nil {
			response.Body.Close()
		}
		switch {
		case errors.Is(err, errRouted) && len(r.caches) > 0:
			r.named = slices.Concat(r.caches, old.named[:min(len(old.named), 4*maxCaches)])
			return r, nil
		case err == nil || errors.Is(err, errRouted):
			return r, remote.Errorf(remote.Unusable, "the director %s names no server for it", director.Host)
		}
		return r, fmt.Errorf("ask the director %s: %w", director.Host, err)
	})
}

var (
	linkPattern  = regexp.MustCompile(`<([^>]*)>([^<]*)`)
	linkPriority = regexp.MustCompile(`\bpri=(\d+)`)
)

// readRoute reads a director's redirect, which leads to location.
func readRoute(header http.Header, location, object *url.URL) (r route) {
	type link struct {
		address  string
		priority int
	}
	var links []link
	for _, match := range linkPattern.FindAllStringSubmatch(strings.Join(header.Values("Link"), ","), -1) {
		l := link{address: match[1]}
		if priority := linkPriority.FindStringSubmatch(match[2]); priority != nil {
			l.priority, _ = strconv.Atoi(priority[1])
		}
		if strings.Contains(match[2], "duplicate") {
			links = append(links, l)
		}
	}
	slices.SortStableFunc(links, func(a, b link) int { return cmp.Compare(a.priority, b.priority) })
	for _, l := range append(links, link{address: location.String()}) {
		cache := parseServer(l.address)
		if cache == nil || slices.ContainsFunc(r.caches, func(other *url.URL) bool { return other.Host == cache.Host }) {
			continue
		}
		if base, found := strings.CutSuffix(path.Clean("/"+cache.Path), path.Clean(object.Path)); found {
			cache.Path = base
			r.caches = append(r.caches, cache)
		}
	}
	for field := range strings.SplitSeq(strings.Join(header.Values("X-Pelican-Namespace"), ","), ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(field), "="); name {
		case "namespace":
			r.namespace = value
		case "require-token":
			r.needsToken = value == "true"
		case "collections-url":
			r.collections = parseServer(value)
		}
	}
	return r
}

// A memo remembers answers for routeLifetime, and lets one stream at a time ask for each. It is safe for concurrent use.
type memo[T any] struct {
	mu      sync.Mutex
	entries map[string]*memoEntry[T]
}

type memoEntry[T any] struct {
	turn    chan struct{} // guards the rest
	value   T
	askedAt time.Time // zero until there is a value
}

func newMemo[T any]() *memo[T] { return &memo[T]{entries: map[string]*memoEntry[T]{}} }

// get returns the answer for a key, if that is fresh and fits. Otherwise it asks, with any old answer at hand.
// An old answer that fits is better than a failure to get a new one.
func (m *memo[T]) get(ctx context.Context, key string, fits func(T) bool, ask func(old T) (T, error)) (value T, err error) {
	m.mu.Lock()
	if m.entries[key] == nil {
		if len(m.entries) >= maxRoutes {
			clear(m.entries)
		}
		m.entries[key] = &memoEntry[T]{turn: make(chan struct{}, 1)}
	}
	e := m.entries[key]
	m.mu.Unlock()

	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
	usable := !e.askedAt.IsZero() && fits(e.value)
	if usable && time.Since(e.askedAt) < routeLifetime {
		return e.value, nil
	}
	value, err = ask(e.value)
	if err != nil && !usable {
		return value, err
	}
	if err == nil {
		e.value = value
	}
	e.askedAt = time.Now()
	return e.value, nil
}
