package model

import (
	"strings"
	"testing"
)

func TestBottleneck(t *testing.T) {
	const origin = "ftp://ftp.example.org"
	refuse := func(s *SiteStatus) {
		s.Hosts[0].Trouble = "refused"
		s.Jobs[0].Outages = []Outage{{Origin: origin}}
	}
	for want, change := range map[string]func(*SiteStatus){
		"ftp.example.org: the network sets the pace": func(*SiteStatus) {},
		"ftp.example.org, which allows 3 logins":     func(s *SiteStatus) { s.Hosts[0].Allowed = 3 },
		"Waiting on ftp.example.org: refused":        func(s *SiteStatus) { refuse(s) },
		"running on stock":                           func(s *SiteStatus) { refuse(s); s.Jobs[0].Running = 4 },
		"the budget is too small":                    func(s *SiteStatus) { s.Used, s.Hosts[0].Busy = 99, 1 },
		"every slot is busy":                         func(s *SiteStatus) { s.BusySlots = 4 },
		"the disk or its quota is full":              func(s *SiteStatus) { s.DiskFull = true },
		"is paused":                                  func(s *SiteStatus) { s.Jobs[0].State = JobPaused },
		"Job j: waiting for a worker":                func(s *SiteStatus) { s.Jobs[0].Ready, s.Jobs[0].Reason = 1, "waiting for a worker" },
	} {
		s := SiteStatus{
			Budget: 100, Slots: 4, BusySlots: 1,
			Datasets: []DatasetStatus{{Name: "d", Hosts: []string{origin}}},
			Jobs:     []JobStatus{{Name: "j", Datasets: []string{"d"}, State: JobRunning, Slots: 4, Running: 1, Fetching: 3}},
			Hosts:    []HostStatus{{Origin: origin, Streams: 3, Busy: 3}},
		}
		if change(&s); !strings.Contains(s.Bottleneck(), want) {
			t.Errorf("%q lacks %q", s.Bottleneck(), want)
		}
	}
}
