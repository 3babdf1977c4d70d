package tape

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"time"
)

// Glacier serves the library as any bucket of S3, in which the files that were put on tape
// have the class GLACIER. It restores them only at the tier given, and checks no signature.
func (l *Library) Glacier(tier string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{bucket}/{$}", l.listObjects)
	mux.HandleFunc("GET /{bucket}/{key...}", l.getObject)
	mux.HandleFunc("POST /{bucket}/{key...}", func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Days int
			Tier string `xml:"GlacierJobParameters>Tier"`
		}
		if xml.NewDecoder(r.Body).Decode(&request) != nil || !r.URL.Query().Has("restore") || request.Days < 1 || request.Tier != tier {
			refuseS3(w, http.StatusBadRequest, "MalformedXML")
			return
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.counts.Requests++
		l.recall(r.PathValue("key"))
		w.WriteHeader(http.StatusAccepted)
	})
	return mux
}

func refuseS3(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>Refused.</Message></Error>", code)
}

func (l *Library) listObjects(w http.ResponseWriter, _ *http.Request) {
	type object struct {
		Key, StorageClass string
		Size              int64
		LastModified      time.Time
	}
	var listing struct {
		XMLName  xml.Name `xml:"ListBucketResult"`
		Contents []object
	}
	entries, _ := os.ReadDir(l.Dir)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, entry := range entries {
		info, _ := entry.Info()
		o := object{Key: entry.Name(), StorageClass: "STANDARD", Size: info.Size(), LastModified: info.ModTime().UTC()}
		if l.files[o.Key] != nil {
			o.StorageClass = "GLACIER"
		}
		listing.Contents = append(listing.Contents, o)
	}
	_ = xml.NewEncoder(w).Encode(listing)
}

func (l *Library) getObject(w http.ResponseWriter, r *http.Request) {
	name := path.Base(r.URL.Path)
	if r.Method == http.MethodGet && !l.mayRead(name) {
		refuseS3(w, http.StatusForbidden, "InvalidObjectState")
		return
	}
	l.mu.Lock()
	if f := l.files[name]; f != nil {
		w.Header().Set("X-Amz-Storage-Class", "GLACIER")
		if l.isOnline(name) {
			w.Header().Set("X-Amz-Restore", `ongoing-request="false", expiry-date="Fri, 21 Dec 2040 00:00:00 GMT"`)
		} else if f.held {
			w.Header().Set("X-Amz-Restore", `ongoing-request="true"`)
		}
	}
	l.mu.Unlock()
	w.Header().Set("Etag", `"in-2"`)
	http.ServeFile(w, r, filepath.Join(l.Dir, name))
}
