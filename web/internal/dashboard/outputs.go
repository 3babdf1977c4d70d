package dashboard

import (
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// An outputLink is a file that a job has written. URL is empty if the visitor cannot download it.
type outputLink struct {
	Path, URL string
	Size      model.Bytes
	Modified  time.Time
}

func outputsPath(j model.JobStatus) string { return "/jobs/" + url.PathEscape(j.Name) + "/outputs" }

// hasOutputs says whether the site keeps a folder of outputs for the job.
func hasOutputs(r *request, j model.JobStatus) bool {
	_, err := get[api.OutputPage](r, outputsPath(j)+"?limit=1")
	return err == nil
}

func (r *request) downloadURL(j model.JobStatus, escapedPath string) string {
	if !r.MayChange(j.Owner) {
		return ""
	}
	return api.Prefix + outputsPath(j) + "/" + escapedPath
}

// linkOutputs describes the outputs of one task.
func linkOutputs(r *request, j model.JobStatus, files []model.OutputFile) (links []outputLink) {
	served := hasOutputs(r, j)
	for _, f := range files {
		link := outputLink{Path: f.Path, Size: f.Size, Modified: f.Modified}
		if _, uploaded := f.UploadName(); served && !uploaded && filepath.IsLocal(f.Path) {
			link.URL = r.downloadURL(j, api.EscapePath(f.Path))
		}
		links = append(links, link)
	}
	return links
}

type outputsPage struct {
	Job   model.JobStatus
	Files []outputLink
	// The pager's total is zero, since only a walk of the whole folder could give it.
	pager
}

// outputs pages through a job's outputs. The API pages only forwards, so the address
// carries the cursors of all the pages so far, which also gives the page's number.
func outputs(r *request) outputsPage {
	p := outputsPage{Job: require[api.Job](r, "/jobs/"+r.pathSegment("name")).JobStatus}
	query := url.Values{"limit": {strconv.Itoa(rowsPerPage)}}
	cursors := strings.Fields(r.Query.Get("after"))
	if last := len(cursors) - 1; last >= 0 {
		query.Set("after", cursors[last])
		p.Start, p.Previous = "?", r.With("after", strings.Join(cursors[:last], " "))
	}
	page := require[api.OutputPage](r, outputsPath(p.Job)+"?"+query.Encode())
	if page.Next != "" {
		p.Next = r.With("after", strings.Join(append(cursors, page.Next), " "))
	}
	for _, f := range page.Items {
		p.Files = append(p.Files, outputLink{f.Path, r.downloadURL(p.Job, f.EscapedPath), f.Size, f.Modified})
	}
	p.First = int64(len(cursors))*rowsPerPage + 1
	p.Last = p.First + int64(len(p.Files)) - 1
	return p
}
