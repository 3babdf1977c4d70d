package dashboard

import (
	"embed"
	"fmt"
	"hash/fnv"
	"io/fs"
	"net/http"

	"github.com/sluice/sluice/internal/chart"
)

//go:embed assets
var assets embed.FS

// serveAssets serves the styles and scripts, and returns the path that they are
// under. It changes with their content, so browsers may keep them for good.
func serveAssets(mux *http.ServeMux) string {
	own, _ := fs.Sub(assets, "assets") // embedded files cannot fail to open
	folders := []struct {
		path  string
		files fs.FS
	}{{"/", own}, {"/chart/", chart.Assets}}

	sum := fnv.New32a()
	for _, folder := range folders {
		names, _ := fs.Glob(folder.files, "*")
		for _, name := range names {
			content, _ := fs.ReadFile(folder.files, name)
			sum.Write(content)
		}
	}
	root := fmt.Sprintf("/assets/%x", sum.Sum32())
	for _, folder := range folders {
		mux.HandleFunc("GET "+root+folder.path+"{file}", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "max-age=31536000, immutable")
			http.ServeFileFS(w, r, folder.files, r.PathValue("file"))
		})
	}
	return root
}
