package http

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync/atomic"

	"github.com/sluice/sluice/transfer/remote"
)

// This file speaks version 1 of the WLCG Tape REST API, as dCache, EOS and StoRM serve it.

const (
	tapeDiscoveryPath = "/.well-known/wlcg-tape-rest-api"
	// tapeBatch is the size of FTS's requests, which sites therefore accept.
	tapeBatch = 200
	// maxDocument bounds a JSON answer.
	maxDocument = 16 << 20
)

// A tapeService is what is known of one server's tape API.
type tapeService struct {
	// turn is held during discovery, so that only one stream asks.
	turn     chan struct{}
	presence atomic.Int32 // a remote.Presence
	endpoint atomic.Pointer[url.URL]
}

// Tape implements remote.Recaller.
func (c *conn) Tape() remote.Tape {
	presence := remote.Presence(c.homeServer.tape.presence.Load())
	if presence == remote.TapePossible && c.dav {
		presence = remote.TapeLikely // WebDAV is the usual door of grid storage.
	}
	return remote.Tape{Presence: presence, Batch: tapeBatch}
}

// tapeEndpoint returns where the API of door's server is, or nil if it has none.
func (c *conn) tapeEndpoint(ctx context.Context, door *url.URL) (*url.URL, error) {
	service := &c.homeServer.tape
	select {
	case service.turn <- struct{}{}:
		defer func() { <-service.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if remote.Presence(service.presence.Load()) != remote.TapePossible {
		return service.endpoint.Load(), nil
	}
	var site struct {
		Endpoints []struct{ URI, Version string }
	}
	// Most servers have no such document, and a refusal here must not count against a password.
	discovery := request{method: http.MethodGet, url: door.ResolveReference(&url.URL{Path: tapeDiscoveryPath}), noPassword: true}
	discovery.checkRedirect = func(_ *http.Response, next *url.URL) error {
		if next.Path != tapeDiscoveryPath {
			return remote.Errorf(remote.Missing, "the server has no tape API")
		}
		return nil
	}
	err := c.readJSON(ctx, discovery, &site)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if remote.Is(err, remote.Expired) || c.dav && (remote.Is(err, remote.Busy) || err != nil && !remote.IsError(err)) {
		return nil, err
	}
	presence := remote.TapeAbsent
	for _, offered := range site.Endpoints {
		endpoint, err := url.Parse(offered.URI)
		if err == nil && offered.Version == "v1" && (endpoint.Scheme == "https" || endpoint.Scheme == "http") {
			presence = remote.TapeFound
			service.endpoint.Store(endpoint)
		}
	}
	service.presence.Store(int32(presence))
	return service.endpoint.Load(), nil
}

// readJSON makes a request, and decodes its answer into document.
func (c *conn) readJSON(ctx context.Context, r request, document any) error {
	response, err := c.do(ctx, r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if document == nil {
		return nil
	}
	answer := &errorRecorder{Reader: io.LimitReader(response.Body, maxDocument)}
	if err := json.NewDecoder(answer).Decode(document); err != nil {
		return cmp.Or(answer.err, remote.Errorf(remote.Unusable,
			"%s did not answer with the JSON that was expected: %w", withoutSecrets(response.Request.URL), err))
	}
	return nil
}

// An errorRecorder tells a failure of the network from a document that is malformed.
type errorRecorder struct {
	io.Reader
	err error
}

func (r *errorRecorder) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

// callTape makes a POST to the API, or a GET if content is nil.
func (c *conn) callTape(ctx context.Context, door *url.URL, content *tapeFiles, answer any, elements ...string) error {
	endpoint, err := c.tapeEndpoint(ctx, door)
	if err != nil {
		return err
	}
	if endpoint == nil {
		return remote.Errorf(remote.Unusable, "the server announces no tape API at %s", tapeDiscoveryPath)
	}
	r := request{method: http.MethodGet, url: endpoint.JoinPath(elements...), onBehalfOf: onWire(door)}
	if content != nil {
		encoded, _ := json.Marshal(content) // Strings always marshal.
		r.method = http.MethodPost
		r.header = http.Header{"Content-Type": {"application/json"}}
		r.content = io.NewSectionReader(bytes.NewReader(encoded), 0, int64(len(encoded)))
	}
	if err := c.readJSON(ctx, r, answer); err != nil {
		return fmt.Errorf("the tape API's %s: %w", elements[0], err)
	}
	return nil
}

// tapeFiles is the content of a request. A request to stage has Files, and the others have Paths.
type tapeFiles struct {
	Files []tapeFile `json:"files,omitempty"`
	Paths []string   `json:"paths,omitempty"`
}

// A tapeFile is a file in a request or an answer. Each kind of answer has only some of the fields.
type tapeFile struct {
	Path     string `json:"path"`
	Locality string `json:"locality,omitempty"`
	OnDisk   bool   `json:"onDisk,omitempty"`
	State    string `json:"state,omitempty"`
	Error    string `json:"error,omitempty"`
}

// tapePath collapses double slashes, as servers do in their answers.
func tapePath(name string) string { return path.Clean("/" + name) }

func pathsOf(files []*url.URL) *tapeFiles {
	content := new(tapeFiles)
	for _, u := range files {
		content.Paths = append(content.Paths, tapePath(u.Path))
	}
	return content
}

// matchStates finds each file in an answer, whose order is the server's own.
func matchStates(
	files []*url.URL, answer []tapeFile, ifAbsent remote.Locality, stateOf func(tapeFile) remote.FileState,
) []remote.FileState {
	byPath := make(map[string]tapeFile, len(answer))
	for _, f := range answer {
		byPath[tapePath(f.Path)] = f
	}
	states := remote.SameState(files, remote.FileState{Locality: ifAbsent})
	for i, u := range files {
		if f, found := byPath[tapePath(u.Path)]; found {
			states[i] = stateOf(f)
		}
	}
	return states
}

// Locate implements remote.Recaller.
func (c *conn) Locate(ctx context.Context, files []*url.URL) ([]remote.FileState, error) {
	if endpoint, err := c.tapeEndpoint(ctx, files[0]); err != nil || endpoint == nil {
		return remote.SameState(files, remote.FileState{}), err
	}
	var answer []tapeFile
	err := c.callTape(ctx, files[0], pathsOf(files), &answer, "archiveinfo")
	if remote.Is(err, remote.Unauthorized) || remote.Is(err, remote.Forbidden) {
		// Someone who may not use the API can still read what is on disk.
		return remote.SameState(files, remote.FileState{}), nil
	}
	if err != nil && !remote.Is(err, remote.Missing) && !remote.Is(err, remote.Unusable) {
		return nil, err
	}
	// A server may leave files out of its answer, or lack this call. To recall a file that is online does no harm.
	return matchStates(files, answer, remote.OnTape, func(f tapeFile) remote.FileState {
		switch f.Locality {
		case "TAPE", "UNAVAILABLE":
			return remote.FileState{Locality: remote.OnTape}
		case "LOST":
			return remote.FileState{Err: remote.Errorf(remote.Missing, "the site says that the file is lost")}
		}
		return remote.FileState{Locality: remote.Online}
	}), nil
}

// Recall implements remote.Recaller. The site chooses how long the files are held.
func (c *conn) Recall(ctx context.Context, files []*url.URL) (string, error) {
	content := new(tapeFiles)
	for _, name := range pathsOf(files).Paths {
		content.Files = append(content.Files, tapeFile{Path: name})
	}
	var answer struct{ RequestID string }
	err := c.callTape(ctx, files[0], content, &answer, "stage")
	if err == nil && !remote.IsName(answer.RequestID) {
		err = remote.Errorf(remote.Unusable, "the tape API gave %q for the ID of a request", answer.RequestID)
	}
	return answer.RequestID, err
}

// Poll implements remote.Recaller.
func (c *conn) Poll(ctx context.Context, request string, files []*url.URL) ([]remote.FileState, error) {
	var answer tapeFiles
	err := c.callTape(ctx, files[0], nil, &answer, "stage", url.PathEscape(request))
	if err != nil && !remote.Is(err, remote.Missing) {
		return nil, err
	}
	return matchStates(files, answer.Files, remote.Forgotten, func(f tapeFile) remote.FileState {
		switch {
		case f.OnDisk || f.State == "COMPLETED":
			return remote.FileState{Locality: remote.Online}
		case f.State == "CANCELLED":
			return remote.FileState{Locality: remote.Forgotten}
		case f.State == "FAILED" || f.State == "" && f.Error != "":
			reason := cmp.Or(strings.TrimSpace(f.Error), "it gives no reason")
			return remote.FileState{Err: remote.Errorf(remote.Unusable, "the site failed: %s", reason)}
		}
		return remote.FileState{Locality: remote.OnTape}
	}), nil
}

// Release implements remote.Recaller.
func (c *conn) Release(ctx context.Context, request string, files []*url.URL, pending bool) error {
	id := url.PathEscape(request)
	var cancelErr error
	if pending {
		cancelErr = c.callTape(ctx, files[0], pathsOf(files), nil, "stage", id, "cancel")
	}
	// A file may have come online since the last poll, and then only a release lets go of it.
	err := c.callTape(ctx, files[0], pathsOf(files), nil, "release", id)
	if pending && remote.IsError(err) {
		err = nil
	}
	if err = cmp.Or(cancelErr, err); remote.Is(err, remote.Missing) {
		return nil // The request has run out.
	}
	return err
}
