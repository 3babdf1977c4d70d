// Package dashboard is the operators' view of a site, in a browser.
//
// It is an ordinary client of the REST API. A page is drawn here from what the
// API tells the visitor, and a script fetches it again to keep it fresh. The
// browser sends every change straight to the API, so nothing in this package
// decides who may see or do what.
package dashboard

import (
	"bytes"
	"embed"
	"errors"
	"html/template"
	"net/http"
	"strconv"
	"time"

	"github.com/sluice/sluice/web/api"
)

//go:embed templates
var templates embed.FS

const securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// RefreshHeader tells an open page how many milliseconds to wait before it asks again.
const RefreshHeader = "Sluice-Refresh"

type dashboard struct {
	api         http.Handler
	assetsPath  string
	refusalPage *template.Template
	pacer       pacer
}

// New returns the handler of every path outside the API. It checks no
// access, since it shows only what restAPI gives to the visitor's own credentials.
func New(restAPI http.Handler) http.Handler {
	mux := http.NewServeMux()
	d := &dashboard{api: restAPI, assetsPath: serveAssets(mux), refusalPage: parseTemplate("refusal")}
	mux.Handle("GET /{$}", pageHandler(d, "overview", "overview", overview))
	mux.Handle("GET /datasets", pageHandler(d, "datasets", "datasets", datasets))
	mux.Handle("GET /datasets/{name}", pageHandler(d, "datasets", "dataset", dataset))
	mux.Handle("GET /jobs", pageHandler(d, "jobs", "jobs", jobs))
	mux.Handle("GET /jobs/{name}", pageHandler(d, "jobs", "job", job))
	mux.Handle("GET /jobs/{name}/tasks", pageHandler(d, "jobs", "tasks", tasks))
	mux.Handle("GET /jobs/{name}/tasks/{number}", pageHandler(d, "jobs", "task", task))
	mux.Handle("GET /jobs/{name}/outputs", pageHandler(d, "jobs", "outputs", outputs))
	mux.Handle("GET /jobs/{name}/pipeline", pageHandler(d, "jobs", "pipeline", pipeline))
	mux.Handle("GET /sensors", pageHandler(d, "sensors", "sensors", sensors))
	mux.Handle("GET /tuner", pageHandler(d, "tuner", "tuner", tuner))
	mux.Handle("GET /new", pageHandler(d, "new", "new-job", newJob))
	mux.Handle("GET /accounts", pageHandler(d, "accounts", "accounts", accounts))
	mux.Handle("GET /nodes", pageHandler(d, "overview", "nodes", nodes))
	mux.Handle("GET /sign-in", pageHandler(d, "", "refusal", refuse(http.StatusUnauthorized, "sign in again")))
	mux.Handle("GET /", pageHandler(d, "", "refusal", refuse(http.StatusNotFound, "there is no page at this address")))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", securityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		mux.ServeHTTP(w, r)
	})
}

// layoutData is what the layout template is given for any page.
type layoutData[T any] struct {
	*request
	Section string // the tab that the page belongs under
	Assets  string
	Page    T
}

// pageHandler serves a page. Load gathers its data, and the named template lays that out.
func pageHandler[T any](d *dashboard, section, name string, load func(*request) T) http.HandlerFunc {
	layout := parseTemplate(name)
	return func(w http.ResponseWriter, incoming *http.Request) {
		r := newRequest(d.api, incoming)
		var page T
		if r.err == nil {
			page = load(r)
		}
		var body bytes.Buffer
		var err error
		status := http.StatusOK
		if r.err == nil {
			err = layout.Execute(&body, layoutData[T]{r, section, d.assetsPath, page})
		} else {
			problem := asProblem(r.err)
			status = problem.Status
			err = d.refusalPage.Execute(&body, layoutData[*api.Problem]{r, section, d.assetsPath, problem})
		}
		if err != nil {
			http.Error(w, "draw the page: "+err.Error(), http.StatusInternalServerError)
			return
		}
		// Strangers are left out of the pacing, so that they cannot slow the pages of those who have signed in.
		wait := minRefresh
		if r.SignedIn() {
			wait = d.pacer.nextRefresh(r.Now, time.Now())
		}
		w.Header().Set(RefreshHeader, strconv.FormatInt(wait.Milliseconds(), 10))
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Cache-Control", "no-store")
		w.WriteHeader(status)
		_, _ = body.WriteTo(w) // It fails only if the browser has gone.
	}
}

func parseTemplate(name string) *template.Template {
	files := []string{"templates/layout.html", "templates/parts.html", "templates/" + name + ".html"}
	return template.Must(template.New("layout.html").Funcs(templateFuncs).ParseFS(templates, files...))
}

// refuse returns the loader of a page that is nothing but a refusal.
func refuse(status int, detail string) func(*request) *api.Problem {
	problem := &api.Problem{Status: status, Title: http.StatusText(status), Detail: detail}
	return func(r *request) *api.Problem {
		r.err = problem
		return problem
	}
}

func asProblem(err error) *api.Problem {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return problem
	}
	return &api.Problem{Status: http.StatusInternalServerError, Title: "Something went wrong", Detail: err.Error()}
}
