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
	api     http.Handler
	assets  string // the path that they are served under
	refusal *template.Template
	pace    pace
}

// New returns the handler of every path outside the API. It needs no guard,
// since it shows only what restAPI gives to the visitor's own credentials.
func New(restAPI http.Handler) http.Handler {
	mux := http.NewServeMux()
	d := &dashboard{api: restAPI, assets: serveAssets(mux), refusal: parse("refusal")}
	mux.Handle("GET /{$}", view(d, "overview", "overview", overview))
	mux.Handle("GET /datasets", view(d, "datasets", "datasets", datasets))
	mux.Handle("GET /datasets/{name}", view(d, "datasets", "dataset", dataset))
	mux.Handle("GET /jobs", view(d, "jobs", "jobs", jobs))
	mux.Handle("GET /jobs/{name}", view(d, "jobs", "job", job))
	mux.Handle("GET /jobs/{name}/tasks/{number}", view(d, "jobs", "task", task))
	mux.Handle("GET /jobs/{name}/pipeline", view(d, "jobs", "pipeline", pipeline))
	mux.Handle("GET /sensors", view(d, "sensors", "sensors", sensors))
	mux.Handle("GET /tuner", view(d, "tuner", "tuner", tuner))
	mux.Handle("GET /new", view(d, "new", "submit", submit))
	mux.Handle("GET /sign-in", view(d, "", "refusal", refuse(http.StatusUnauthorized, "sign in again")))
	mux.Handle("GET /", view(d, "", "refusal", refuse(http.StatusNotFound, "there is no page at this address")))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", securityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		mux.ServeHTTP(w, r)
	})
}

// A frame is what the layout knows of any page.
type frame[T any] struct {
	*visit
	Section string // the tab that it belongs under
	Assets  string
	Page    T
}

// view serves the page that gather fills in and the named template lays out.
func view[T any](d *dashboard, section, name string, gather func(*visit) T) http.HandlerFunc {
	layout := parse(name)
	return func(w http.ResponseWriter, r *http.Request) {
		v := newVisit(d.api, r)
		var page T
		if v.err == nil {
			page = gather(v)
		}
		var body bytes.Buffer
		var err error
		status := http.StatusOK
		if v.err == nil {
			err = layout.Execute(&body, frame[T]{v, section, d.assets, page})
		} else {
			problem := asProblem(v.err)
			status = problem.Status
			err = d.refusal.Execute(&body, frame[*api.Problem]{v, section, d.assets, problem})
		}
		if err != nil {
			http.Error(w, "draw the page: "+err.Error(), http.StatusInternalServerError)
			return
		}
		wait := quickest // strangers cannot slow the pages of those who have signed in
		if v.SignedIn() {
			wait = d.pace.after(v.Now, time.Now())
		}
		w.Header().Set(RefreshHeader, strconv.FormatInt(wait.Milliseconds(), 10))
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Cache-Control", "no-store")
		w.WriteHeader(status)
		_, _ = body.WriteTo(w)
	}
}

func parse(name string) *template.Template {
	files := []string{"templates/layout.html", "templates/parts.html", "templates/" + name + ".html"}
	return template.Must(template.New("layout.html").Funcs(helpers).ParseFS(templates, files...))
}

// refuse gathers a page that is nothing but a refusal.
func refuse(status int, detail string) func(*visit) *api.Problem {
	problem := &api.Problem{Status: status, Title: http.StatusText(status), Detail: detail}
	return func(v *visit) *api.Problem {
		v.err = problem
		return problem
	}
}

func asProblem(err error) *api.Problem {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return problem
	}
	return &api.Problem{Status: http.StatusInternalServerError, Title: "Something went wrong", Detail: err.Error()}
}
