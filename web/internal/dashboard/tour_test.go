package dashboard_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/demo/ftpd"
	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// A stop is a page, and something that it must come to say.
type stop struct{ name, path, selector, text string }

func tour(s *site, b *browser, prefix string, stops []stop) {
	s.t.Helper()
	for _, at := range stops {
		b.open(s.url + at.path)
		b.sees(at.selector, at.text)
		b.inspect(prefix + "-" + at.name)
	}
}

// age gives charts time to fill, if anyone will look at them.
func age(d time.Duration) {
	if os.Getenv("SLUICE_SCREENSHOTS") != "" {
		time.Sleep(d)
	}
}

func TestAnEmptySiteSaysWhatToDoNext(t *testing.T) {
	t.Parallel()
	s, b := newSite(t, "10GB", 4), newBrowser(t)
	s.signIn(b, s.token, "/")
	tour(s, b, "empty", []stop{
		{"overview", "/", ".empty", "Add a dataset and a job"},
		{"jobs", "/jobs", ".empty", "Add a dataset and a job"},
		{"datasets", "/datasets", ".empty", "Add a dataset and a job"},
		{"sensors", "/sensors?range=30d", "figcaption", "CPU in use"},
		{"tuner", "/tuner", ".empty", "No search has run"},
		{"accounts", "/accounts", "h1", "Accounts"},
		{"nodes", "/nodes", ".empty", "No node is at work"},
		{"missing", "/jobs/gone", ".empty", "gone"},
	})
	s.addDataset("survey", smallFiles(t, 3))
	tour(s, b, "empty", []stop{{"dataset", "/datasets/survey", ".empty", "Give it a job"}})
}

func TestABusySiteThatThenFails(t *testing.T) {
	t.Parallel()
	s, b := newSite(t, "400MB", 8), newBrowser(t)
	far := link.Shape{RTT: 60 * time.Millisecond, Window: 200e3, Rate: 40e6}
	sky := newArchive(t, dataset.Spec{Files: 1200, Size: 3e6, Spread: 0.3}, ftpd.Options{}, far)
	strain := newArchive(t, dataset.Spec{Files: 600, Size: 4e6, Spread: 0.3}, ftpd.Options{MaxLogins: 3}, far)
	reads := newArchive(t, dataset.Spec{Files: 900, Size: 1e6, Spread: 0.5}, ftpd.Options{}, far)
	for _, d := range []model.DatasetSpec{
		{Name: "sky-survey", Sources: []string{sky.url}, Cover: new(model.Duration(10 * time.Second))},
		{Name: "strain", Sources: []string{strain.url}, Cover: new(model.Duration(10 * time.Second))},
		{Name: "genomes", Sources: []string{reads.url}, Cover: new(model.Duration(20 * time.Second))},
	} {
		_, err := s.AddDataset(t.Context(), d)
		check(t, err)
	}
	s.run("sky-survey", model.JobSpec{Name: "photometry", Shell: "test -s {} && sleep 1.5", Slots: 4})
	s.run("strain", model.JobSpec{Name: "burst-search", Shell: "test -s {} && sleep 2", Slots: 2})
	s.run("genomes", model.JobSpec{Name: "align", Shell: "test -s {} && sleep 1", Slots: 2})
	s.signIn(b, s.token, "/")
	age(100 * time.Second)
	tour(s, b, "busy", []stop{
		{"job", "/jobs/photometry", "#time-left", "likely"},
		{"overview", "/", ".verdict", "Healthy"},
		{"jobs", "/jobs?filter=PHOTO", "tbody tr:only-child", "photometry"},
		{"datasets", "/datasets", "table", "sky-survey"},
		{"dataset", "/datasets/sky-survey", ".scroll td", "MB"},
		{"sensors", "/sensors", ".scores", "Inside the band"},
		{"tuner", "/tuner", ".list", "sky-survey"},
	})

	s.growOld(func(id model.SeriesID) bool {
		return os.Getenv("SLUICE_SCREENSHOTS") != "" || id.Subject == "sky-survey"
	})
	tour(s, b, "month", []stop{
		{"overview", "/?range=30d", ".windows [aria-current]", "30d"},
		{"sensors", "/sensors?range=30d", ".windows [aria-current]", "30d"},
		{"job", "/jobs/photometry?range=7d", ".windows [aria-current]", "7d"},
		{"dataset", "/datasets/sky-survey?range=30d", ".windows [aria-current]", "30d"},
	})
	// Even at its coarsest, six hours a step, a month that lacks a day has over a hundred.
	if points := must[int](b, `document.querySelector(".tall .frame").dataset.readings.split("\n").length`); points < 100 {
		t.Errorf("a month of stock has %d points to read", points)
	}

	s.addDataset("plates", smallFiles(t, 4))
	s.run("plates", model.JobSpec{Name: "calibrate", Shell: "echo 'no flat field for' {/} >&2; exit 3"})
	s.addDataset("mistyped", sky.url+"missing/")
	s.awaitState("calibrate", model.JobFailed)
	strain.Close()
	tour(s, b, "failing", []stop{
		{"overview", "/", ".verdict li", "cannot be reached"},
		{"datasets", "/datasets", ".badge", "source failing"},
		{"job", "/jobs/calibrate", "#failures", "no flat field for …"},
		{"task", "/jobs/calibrate/tasks/1", "#log", "no flat field for f000000.dat"},
		{"dataset", "/datasets/mistyped", ".verdict", "missing"},
	})
}

func TestAPipelineShowsItsGraph(t *testing.T) {
	t.Parallel()
	s, b := newSite(t, "100MB", 4), newBrowser(t)
	app, err := filepath.Abs("../../../configs/gates/count-samps.xml")
	check(t, err)
	files, values := t.TempDir(), rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.2, 1, 1e6)
	for i := range 6 {
		var lines []byte
		for len(lines) < 2e6 {
			lines = fmt.Appendln(lines, values.Uint64())
		}
		testbed.WriteFile(t, filepath.Join(files, fmt.Sprint(i)), lines, 0o644)
	}
	s.addDataset("values", files)
	settings := map[string]string{"sources": "3", "rate": "20kB", "link": "2kB"}
	s.run("values", model.JobSpec{Name: "frequent", Pipeline: &model.Pipeline{App: app, Settings: settings}})

	s.signIn(b, s.token, "/jobs/frequent")
	b.click(`[href$="/pipeline"]`)
	b.sees(".stage", "merge")
	if stages, links := b.count(".stage"), b.count(".link"); stages != 7 || links != 6 {
		t.Errorf("the graph has %d stages and %d links, want three readers, three counts and a merge, with 6 links", stages, links)
	}
	b.sees("figcaption", "Parameter summary")
	b.until(`document.querySelector(".data .stroke")`)
	age(20 * time.Second)
	b.inspect("pipeline")

	_, err = s.Act(t.Context(), "frequent", api.Cancel)
	check(t, err)
	b.sees("#state", "cancelled")
	b.sees(".verdict", "only part of the data")
}
