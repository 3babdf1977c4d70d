package tape

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"

	"golang.org/x/net/webdav"
)

// maxStage is the most files that dCache takes in a request.
const maxStage = 500

// A restFile is a file in any request or answer of the API.
type restFile struct {
	Path     string `json:"path"`
	Locality string `json:"locality,omitempty"`
	State    string `json:"state,omitempty"`
	Error    string `json:"error,omitempty"`
}

type restDocument struct {
	RequestID string     `json:"requestId,omitempty"`
	Files     []restFile `json:"files,omitempty"`
	Paths     []string   `json:"paths,omitempty"`
}

// WLCG serves the library by WebDAV, with the Tape REST API under /api/v1 of
// apiOrigin, or of its own origin if that is empty. Refuse answers a download of a file on tape.
func (l *Library) WLCG(apiOrigin string, refuse http.HandlerFunc) http.Handler {
	mux := http.NewServeMux()
	dav := &webdav.Handler{FileSystem: webdav.Dir(l.Dir), LockSystem: webdav.NewMemLS()}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && !l.mayRead(path.Base(r.URL.Path)) {
			refuse(w, r)
			return
		}
		dav.ServeHTTP(w, r)
	})
	mux.HandleFunc("GET /.well-known/wlcg-tape-rest-api", func(w http.ResponseWriter, r *http.Request) {
		origin := apiOrigin
		if origin == "" {
			origin = "http://" + r.Host
		}
		fmt.Fprintf(w, `{"sitename": "test", "endpoints": [{"uri": %q, "version": "v1"}]}`, origin+"/api/v1")
	})
	handle := func(pattern string, answer func(http.ResponseWriter, string, restDocument)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			var content restDocument
			if r.Method == http.MethodPost && json.NewDecoder(r.Body).Decode(&content) != nil {
				w.WriteHeader(http.StatusBadRequest)
				return
			}
			l.mu.Lock()
			defer l.mu.Unlock()
			id := r.PathValue("id")
			if id != "" && l.requests[id] == nil {
				w.WriteHeader(http.StatusNotFound)
				return
			}
			answer(w, id, content)
		})
	}
	handle("POST /api/v1/archiveinfo", l.archiveInfo)
	handle("POST /api/v1/stage", l.stage)
	handle("GET /api/v1/stage/{id}", l.poll)
	handle("POST /api/v1/stage/{id}/cancel", l.letGo)
	handle("POST /api/v1/release/{id}", l.letGo)
	return mux
}

// StaySilent answers a download as dCache does while the file is on tape.
func StaySilent(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func (l *Library) archiveInfo(w http.ResponseWriter, _ string, content restDocument) {
	var files []restFile
	for _, name := range slices.Backward(content.Paths) { // Servers do not keep the order.
		f := restFile{Path: name, Locality: "TAPE"}
		if l.isOnline(path.Base(name)) {
			f.Locality = "DISK_AND_TAPE"
		}
		files = append(files, f)
	}
	_ = json.NewEncoder(w).Encode(files)
}

func (l *Library) stage(w http.ResponseWriter, _ string, content restDocument) {
	if len(content.Files) == 0 || len(content.Files) > maxStage {
		w.WriteHeader(http.StatusRequestEntityTooLarge)
		return
	}
	l.counts.Requests++
	id := fmt.Sprint("request-", l.counts.Requests)
	for _, f := range content.Files {
		l.requests[id] = append(l.requests[id], f.Path)
		l.recall(path.Base(f.Path))
	}
	l.unreleased[id] = slices.Clone(l.requests[id])
	w.WriteHeader(http.StatusCreated)
	_ = json.NewEncoder(w).Encode(restDocument{RequestID: id})
}

func (l *Library) poll(w http.ResponseWriter, id string, _ restDocument) {
	l.counts.Polls++
	var answer restDocument
	for _, name := range slices.Backward(l.requests[id]) {
		f := restFile{Path: name, State: "STARTED"}
		// A file's state in a request is final, so it is still the same once the file has been released.
		if l.isOnline(path.Base(name)) || !slices.Contains(l.unreleased[id], name) {
			f.State = "COMPLETED"
		} else if f.Error = l.files[path.Base(name)].failure; f.Error != "" {
			f.State = "FAILED"
		}
		answer.Files = append(answer.Files, f)
	}
	_ = json.NewEncoder(w).Encode(answer)
}

// letGo refuses the whole call if one path is from another request, as the specification says.
func (l *Library) letGo(w http.ResponseWriter, id string, content restDocument) {
	if slices.ContainsFunc(content.Paths, func(name string) bool { return !slices.Contains(l.requests[id], name) }) {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	l.unreleased[id] = slices.DeleteFunc(l.unreleased[id], func(name string) bool { return slices.Contains(content.Paths, name) })
	for _, name := range content.Paths {
		if !l.anyRequestHolds(name) {
			l.release(path.Base(name))
		}
	}
}

func (l *Library) anyRequestHolds(name string) bool {
	for _, names := range l.unreleased {
		if slices.Contains(names, name) {
			return true
		}
	}
	return false
}
