package web_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// awaitHealth waits until complain has nothing to say of the site, and returns that snapshot.
func awaitHealth(t *testing.T, s *apitest.Site, complain func(api.Site) string) (site api.Site) {
	t.Helper()
	var complaint string
	defer func() {
		if complaint != "" {
			t.Logf("%s\nalarms: %+v\nlog: %s", complaint, site.Health.Alarms, s.Log())
		}
	}()
	testbed.Await(t, "the site's health is as expected", func() bool {
		var err error
		site, err = s.Admin.Site(t.Context())
		check(t, err)
		complaint = complain(site)
		return complaint == ""
	})
	return site
}

func awaitVerdict(t *testing.T, s *apitest.Site, want model.Verdict) api.Site {
	t.Helper()
	return awaitHealth(t, s, func(site api.Site) string {
		if site.Health.Verdict != want {
			return fmt.Sprintf("the verdict is %q, want %q", site.Health.Verdict, want)
		}
		return ""
	})
}

func alarmAbout(site api.Site, subject string) (alarm model.Alarm) {
	if i := slices.IndexFunc(site.Health.Alarms, func(a model.Alarm) bool { return a.Subject == subject }); i >= 0 {
		return site.Health.Alarms[i]
	}
	return alarm
}

func read(t *testing.T, s *apitest.Site, path string) string {
	t.Helper()
	return apitest.Exchange(t, http.MethodGet, s.URL+path, "", "Authorization", "Bearer "+s.Admin.Token).Body
}

// awaitOnPage waits until a page has a text at least so many times.
// Each page is a later snapshot than the status that a test has waited for, and an alarm may lapse for a moment.
func awaitOnPage(t *testing.T, s *apitest.Site, path, text string, times int) {
	t.Helper()
	testbed.Await(t, fmt.Sprintf("%s has %d of %q", path, times, text), func() bool {
		return strings.Count(read(t, s, path), text) >= times
	})
}

// outages is a daemon with a long job on each of many sources, which all fail together.
type outages struct {
	*apitest.Site
	t       *testing.T
	config  string
	sources []*faultySource
}

func newOutages(t *testing.T) *outages {
	t.Helper()
	o := &outages{t: t, sources: faultySources(t), config: "slots: 20\nmax_streams: 2\ncredentials:\n"}
	for _, source := range o.sources {
		o.config += fmt.Sprintf("  - {origin: %q, %s}\n", source.origin(), source.login)
	}
	o.Site = apitest.Serve(t, o.config)
	for _, source := range o.sources {
		const dataset = `{"name": %q, "sources": [%q], "lower": "8KiB", "upper": "8KiB"}`
		o.Admin.Send(http.StatusCreated, "POST /datasets", fmt.Sprintf(dataset, source.name, source.url))
		o.Admin.NewJob(source.name, source.name, `"slots": 1, `+o.Shell("sleep 0.4; test -s {}"))
	}
	return o
}

func (o *outages) each(do func(*faultySource)) {
	for _, source := range o.sources {
		do(source)
	}
}

func (o *outages) act(action api.Action) {
	o.each(func(source *faultySource) {
		o.Admin.Send(http.StatusOK, "POST /jobs/"+source.name+"/"+string(action), "")
	})
}

// mend also reloads, as the remedy for a login says, which spares the wait for the next try.
func (o *outages) mend() {
	o.each((*faultySource).mend)
	o.Reload(o.config)
}

// awaitProgress waits until every job has done more tasks than it had stock for.
func (o *outages) awaitProgress() {
	o.t.Helper()
	before := awaitVerdict(o.t, o.Site, model.Healthy).Jobs
	for _, job := range before {
		o.Admin.AwaitJob(job.Name, "goes on", func(now api.Job) bool { return now.Tasks.Done > job.Tasks.Done+3 })
	}
}

// awaitAlarms waits until each source has an alarm of its own kind of trouble, with the effect given.
func (o *outages) awaitAlarms(severity model.Severity, effect string) api.Site {
	o.t.Helper()
	return awaitHealth(o.t, o.Site, func(site api.Site) (complaints string) {
		for i, source := range o.sources {
			alarm, job := alarmAbout(site, source.origin()), site.Jobs[i]
			if job.Tasks.Failed > 0 || job.State.Ended() {
				o.t.Fatalf("an outage has cost %s its tasks: %+v", job.Name, job)
			}
			isOfKind := len(job.Outages) == 1 && job.Outages[0].Kind == troubleOf[source.fault]
			if !isOfKind || alarm.Severity != severity || alarm.Effect != effect+" "+source.name {
				complaints += fmt.Sprintf("%s has the outages %+v and the alarm %+v\n", source.name, job.Outages, alarm)
			}
		}
		return complaints
	})
}

func TestOutagesRaiseAlarmsThatLastAsLongAsTheyMatter(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	o := newOutages(t)
	o.awaitProgress()

	began := time.Now()
	o.each((*faultySource).fail)
	site := o.awaitAlarms(model.SeverityError, "it holds up job")
	apitest.MustContain(t, site.Bottleneck, "Waiting on")
	awaitOnPage(t, o.Site, "/metrics", fmt.Sprint(`sluice_alarms{kind="server",severity="error"} `, len(o.sources)), 1)
	awaitOnPage(t, o.Site, "/?alarms=all", "Needs attention", 1)
	for _, alarm := range site.Health.Alarms {
		// A server is silent from its last answer, which came a little before it failed.
		if alarm.Since.Before(began.Add(-time.Minute)) || alarm.Since.After(site.Time) || alarm.Cause == "" {
			t.Errorf("an outage that began at %v has the alarm %+v", began, alarm)
		}
		awaitOnPage(t, o.Site, "/?alarms=all", alarm.What, 1)
		o.AwaitLog(`level=WARN msg="` + alarm.Subject + " ")
	}
	awaitOnPage(t, o.Site, "/datasets", "source failing", len(o.sources))

	t.Log("Paused jobs still need their servers, and their alarms clear though nothing is fetched.")
	o.act(api.Pause)
	o.awaitAlarms(model.SeverityWarning, "it would hold up the paused job")
	o.mend()
	awaitVerdict(t, o.Site, model.Idle)
	o.each(func(source *faultySource) { o.AwaitLog(`level=INFO msg="cleared: ` + source.origin() + " ") })
	o.act(api.Resume)
	o.awaitProgress()

	t.Log("A daemon that starts in an outage raises the same alarms.")
	o.Stop()
	o.each((*faultySource).fail)
	o.Start()
	o.awaitAlarms(model.SeverityError, "it holds up job")

	t.Log("Servers that nothing needs raise no alarm, though they are still down.")
	o.act(api.Cancel)
	awaitVerdict(t, o.Site, model.Idle)
	apitest.MustContain(t, read(t, o.Site, "/metrics"), `sluice_alarms{kind="server",severity="error"} 0`)
	o.mend()
	o.act(api.Retry)
	o.awaitProgress()
}

func TestAFullDiskRaisesAnAlarmUntilThereIsSpace(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	s := apitest.New(t, "budget: 8MB\n")
	testbed.MountSmallDisk(t, s.Path("site"), "32m")
	outputs := s.Path("outputs")
	testbed.MountSmallDisk(t, outputs, "8m")
	s.Start()
	s.Admin.NewDataset("d", apitest.Source(t, 40, 500_000))
	s.Admin.NewJob("j", "d", `"slots": 1, "epochs": 1000, "stdout": "outputs/{#}", `+s.Shell("sleep 0.05; wc -c < {}"))
	awaitProgress := func() {
		t.Helper()
		before := awaitVerdict(t, s, model.Healthy).Jobs[0]
		s.Admin.AwaitJob("j", "goes on", func(j api.Job) bool { return j.Tasks.Done > before.Tasks.Done })
	}
	awaitAlarm := func(severity model.Severity) {
		t.Helper()
		awaitHealth(t, s, func(site api.Site) string {
			if alarm := alarmAbout(site, ""); alarm.Kind != model.AlarmDisk || alarm.Severity != severity {
				return fmt.Sprintf("want the %s of a full disk, with %+v", severity, site.Jobs)
			}
			return ""
		})
	}
	awaitProgress()

	t.Log("The disk under the outputs fills.")
	free := testbed.FillDisk(t, outputs)
	awaitAlarm(model.SeverityError)
	s.AwaitLog(`level=WARN msg="the disk is full" alarm=disk`)
	apitest.MustContain(t, read(t, s, "/"), "The disk is full", "It holds up job j.", outputs)
	apitest.MustContain(t, read(t, s, "/metrics"), `sluice_alarms{kind="disk",severity="error"} 1`)
	s.Stop()
	s.Start()
	awaitAlarm(model.SeverityError)
	s.Admin.Send(http.StatusOK, "POST /jobs/j/cancel", "")
	awaitVerdict(t, s, model.Idle)
	free()
	s.Admin.Send(http.StatusOK, "POST /jobs/j/retry", "")
	awaitProgress()

	t.Log("The site's own disk fills while the job is paused.")
	s.Admin.Send(http.StatusOK, "POST /jobs/j/pause", "")
	awaitVerdict(t, s, model.Idle)
	free = testbed.FillDisk(t, s.Path("site"))
	awaitAlarm(model.SeverityWarning)
	free()
	awaitVerdict(t, s, model.Idle)
	s.Admin.Send(http.StatusOK, "POST /jobs/j/resume", "")
	awaitProgress()
	if job, err := s.Admin.Job(t.Context(), "j"); err != nil || job.Tasks.Failed > 0 {
		t.Errorf("the full disks have left %+v, %v", job.Tasks, err)
	}
}
