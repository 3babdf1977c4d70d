package dashboard_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

const markedField = `document.querySelector("#submit :invalid:not(fieldset)")?.name === %s`

func TestTheFormSendsAListAndPreviewsItsGroups(t *testing.T) {
	t.Parallel()
	s, b := newSite(t, "10MB", 2), newBrowser(t)
	files := smallFiles(t, 4)
	// A spreadsheet saves it like this.
	sheet := "\ufeffsample,url\r\n"
	for i := range 4 {
		sheet += fmt.Sprintf("<b>s%d,%sf00000%d.dat\r\n", i/2, files, i)
	}
	list := testbed.WriteFile(t, filepath.Join(t.TempDir(), "my samples.csv"), []byte(sheet), 0o644)

	s.signIn(b, s.token, "/new")
	b.do(chromedp.SetUploadFiles("[name=list_files]", []string{list}))
	b.click("#groups summary")
	b.fill("group_by", "sampel")
	b.fill("name", "pairs")
	b.fill("shell", "cat {} | wc -c # {key}")
	b.fill("stdout", "{#}.size")
	b.fill("workdir", s.dir)
	b.click("#groups summary")
	b.click("#preview")
	b.until(markedField, "group_by")
	b.fill("group_by", "sample")
	b.click("#more summary")
	b.fill("scratch", "20")
	b.click("#preview")
	b.until(markedField, "scratch")
	b.fill("scratch", "1MB")
	b.refreshed()
	b.inspect("form-more")
	b.click("#more summary")
	b.click("#preview")
	b.sees("#plan", "2 tasks on 4 files")
	b.sees("#plan code", "f000003.dat")
	b.inspect("form-preview")
	if site, err := s.Site(t.Context()); err != nil || len(site.Datasets)+len(site.Jobs) > 0 {
		t.Errorf("the preview has left %+v, %v", site, err)
	}

	b.click("#start")
	b.sees("#state", "done")
	if size, err := os.ReadFile(filepath.Join(s.dir, "2.size")); strings.TrimSpace(string(size)) != "2000" {
		t.Errorf("the job wrote %q (%v)", size, err)
	}
}

func TestACopyOfAJobHasAllItsSettings(t *testing.T) {
	t.Parallel()
	s, b := newSite(t, "10MB", 2), newBrowser(t)
	token := s.tokenFor(api.Author, "imaging").Secret
	_, err := s.as(token).AddDataset(t.Context(), model.DatasetSpec{Name: "survey", Sources: []string{smallFiles(t, 4)}})
	check(t, err)
	s.run("survey", model.JobSpec{
		Name: "free", Command: []string{"echo", " {x}", "", "{}"}, Parameters: map[string]string{"x": "a=b"}, WorkDir: s.dir,
		Stdout: "out/{#}", Scratch: 1<<20 + 1, Timeout: model.Duration(90e9), KeepGoing: true,
		Depends: []string{filepath.Join(s.dir, "site.yaml")}, Grouping: model.Grouping{Batch: 2, Shuffle: new(int64(0))},
	})
	templated := model.JobSpec{Name: "heads", Datasets: []string{"survey"}, Parameters: map[string]string{"bytes": "7"}, Retries: 2}
	_, err = s.as(token).Submit(t.Context(), api.JobRequest{JobSpec: templated, Template: "head"})
	check(t, err)

	for name, token := range map[string]string{"free": s.token, "heads": token} {
		s.signIn(b, token, "/jobs/"+name)
		b.click("#copy")
		b.click("#start")
		b.sees("h1", name+"-copy done")
		original, copied := s.job(name), s.job(name+"-copy")
		copied.Spec.Name = name
		copied.Spec.WorkDir = strings.TrimSuffix(copied.Spec.WorkDir, "-copy")
		if !reflect.DeepEqual(copied.Spec, original.Spec) || copied.Template != original.Template {
			t.Errorf("the copy is\n%+v, of\n%+v", copied.Spec, original.Spec)
		}
	}
}
