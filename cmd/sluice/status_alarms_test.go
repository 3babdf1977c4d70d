package main

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func TestStatusPrintsEachAlarmAsText(t *testing.T) {
	since := time.Date(2027, 1, 2, 3, 4, 5, 0, time.Local)
	status := model.SiteStatus{
		Time:  since.Add(time.Minute),
		Hosts: []model.HostStatus{{Origin: "https://a", Trouble: "HTTP 502\n\x1b[2J"}},
		Jobs: []model.JobStatus{{
			Name: "scan", State: model.JobRunning, Outages: []model.Outage{{Origin: "https://a", Kind: model.TroubleErrors, Since: since}},
		}},
	}
	var text strings.Builder
	printSite(&text, api.Site{SiteStatus: status, Bottleneck: status.Bottleneck(), Health: status.Health()}, printJobs)
	const want = `Needs attention:
  https://a is failing, since 2027-01-02 03:04:05
    cause   HTTP 502  [2J
    effect  it holds up job scan
    remedy  if it lasts,`
	if !strings.Contains(text.String(), want) {
		t.Errorf("got\n%s\nwant it to hold\n%s", text.String(), want)
	}
}
