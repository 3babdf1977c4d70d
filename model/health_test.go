package model

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestHealth(t *testing.T) {
	now := time.Unix(1e9, 0)
	outage := Outage{Origin: "ftp://a", Kind: TroubleUnreachable, Since: now.Add(-time.Minute)}
	cutOff := func(s *SiteStatus) {
		s.Hosts = []HostStatus{{Origin: outage.Origin, Trouble: "refused"}}
		s.Jobs[0].Outages = []Outage{outage}
	}
	for _, tc := range []struct {
		name    string
		change  func(*SiteStatus)
		verdict Verdict
		first   string // the first alarm's severity, what, cause and effect
	}{
		{"at work", func(*SiteStatus) {}, Healthy, ""},
		{"nothing to do", func(s *SiteStatus) { s.Jobs = nil }, Idle, ""},
		{"at work for others", func(s *SiteStatus) { s.Jobs, s.BusySlots = nil, 4 }, Busy, ""},
		{"draining", func(s *SiteStatus) { s.Draining = true }, ShuttingDown, ""},
		{"a cancelled job's failures are history", func(s *SiteStatus) { s.Jobs[0].State, s.Jobs[0].Tasks.Failed = JobCancelled, 2 }, Idle, ""},
		{"a server that nothing needs", func(s *SiteStatus) { cutOff(s); s.Jobs[0].Outages = nil }, Healthy, ""},
		{"trouble that has just begun", func(s *SiteStatus) { cutOff(s); s.Jobs[0].Outages[0].Since = now }, Healthy, ""},
		{"an outage", cutOff, NeedsAttention, "error|ftp://a cannot be reached|refused|it holds up job j"},
		{
			"an outage within the cover", func(s *SiteStatus) { cutOff(s); s.Jobs[0].Ready = 1 },
			NeedsAttention, "warning|ftp://a cannot be reached|refused|there is still stock for job j",
		},
		{
			"an outage in a pause", func(s *SiteStatus) { cutOff(s); s.Jobs[0].State = JobPaused },
			NeedsAttention, "warning|ftp://a cannot be reached|refused|it would hold up the paused job j",
		},
		{
			"the outage of another account's server", func(s *SiteStatus) { cutOff(s); s.Hosts = nil },
			NeedsAttention, "error|ftp://a cannot be reached||it holds up job j",
		},
		{
			"an outage in a listing", func(s *SiteStatus) { s.Datasets = []DatasetStatus{{Name: "d", Outages: []Outage{outage}}} },
			NeedsAttention, "warning|ftp://a cannot be reached||it holds up dataset d",
		},
		{
			"failed tasks", func(s *SiteStatus) { s.Jobs[0].Tasks.Failed = 1200 },
			NeedsAttention, "warning|job j has 1,200 failed tasks||its other tasks go on, but it will end as failed",
		},
		{
			"a full disk outranks them", func(s *SiteStatus) { s.Jobs[0].Tasks.Failed, s.Jobs[0].DiskFull, s.DiskFullSince = 2, true, now },
			NeedsAttention, "error|the disk is full||it holds up job j",
		},
		{
			"a listing", func(s *SiteStatus) { s.Datasets = []DatasetStatus{{Name: "d", Error: "no such folder"}} },
			NeedsAttention, "error|dataset d cannot be listed|no such folder|it holds up job j",
		},
		{
			"an outage outranks a job that has failed since",
			func(s *SiteStatus) { cutOff(s); s.Jobs = append(s.Jobs, JobStatus{State: JobFailed, Finished: now}) },
			NeedsAttention, "error|ftp://a cannot be reached|refused|it holds up job j",
		},
		{
			"a hold", func(s *SiteStatus) { s.Jobs[0].HeldSince, s.Jobs[0].Reason = now, "delete some outputs" },
			NeedsAttention, "error|job j is held|delete some outputs|it starts no more tasks",
		},
		{
			"one node of two", func(s *SiteStatus) {
				s.Jobs[0].NodeTroubleSince, s.Jobs[0].Running = outage.Since, 1
				s.Nodes = []NodeStatus{{Name: "a", Job: "j"}, {Name: "b", Job: "j", Trouble: "its disk is full"}}
			},
			NeedsAttention, "warning|job j has 1 node in trouble|b: its disk is full|it may run more slowly",
		},
		{
			"a sensor", func(s *SiteStatus) { s.FailingSensors = []SensorFailure{{Sensor: "cpu", Cause: "no /proc"}} },
			NeedsAttention, "warning|the cpu sensor gives no readings|no /proc|charts have gaps, and the work goes on",
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := SiteStatus{Time: now, Jobs: []JobStatus{{Name: "j", Datasets: []string{"d"}, State: JobRunning, Slots: 4}}}
			tc.change(&s)
			got, first := s.Health(), ""
			if len(got.Alarms) > 0 {
				a := got.Alarms[0]
				first = fmt.Sprintf("%s|%s|%s|%s", a.Severity, a.What, a.Cause, a.Effect)
			}
			if got.Verdict != tc.verdict || first != tc.first {
				t.Errorf("got %q and %q, want %q and %q", got.Verdict, first, tc.verdict, tc.first)
			}
		})
	}
}

func TestEachOutageHasOneAlarmThatNamesTheJobsItStarves(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	now := time.Unix(1e9, 0)
	kinds := []TroubleKind{TroubleUnreachable, TroubleErrors, TroubleLogin, TroubleThrottled}
	for range 200 {
		s := SiteStatus{Time: now}
		starved := map[string][]string{}
		for i := range random.IntN(12) {
			host := random.IntN(len(kinds))
			outage := Outage{Origin: fmt.Sprint("ftp://", host), Kind: kinds[host], Since: now.Add(-time.Hour)}
			job := JobStatus{Name: fmt.Sprint("j", i), State: JobRunning, Slots: 1, Ready: random.IntN(2), Outages: []Outage{outage}}
			s.Jobs = append(s.Jobs, job)
			names := starved[outage.Origin]
			if job.Ready == 0 {
				names = append(names, job.Name)
			}
			starved[outage.Origin] = names
		}
		alarms := s.Health().Alarms
		if len(alarms) != len(starved) {
			t.Fatalf("got %d alarms for %d outages", len(alarms), len(starved))
		}
		for _, a := range alarms {
			if !slices.Equal(a.HoldsUp, starved[a.Subject]) || a.Remedy == "" || a.Effect == "" || a.Since.IsZero() {
				t.Fatalf("got %+v, want all its parts, and the jobs %q", a, starved[a.Subject])
			}
		}
	}
}
