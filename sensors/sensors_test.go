package sensors

import (
	"errors"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"
	"time"

	"github.com/shirou/gopsutil/v3/net"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

func TestThisMachineCanBeRead(t *testing.T) {
	m, now := NewMachine(Standard(t.TempDir())), time.Now()
	seen := Readings{}
	for second := 1; len(seen) < 7 && second < 100; second++ { // a busy machine may keep a sensor waiting
		readings, failing := m.Read(t.Context(), now.Add(time.Duration(second)*time.Second))
		for _, f := range failing {
			if f.Cause != errNoAnswer.Error() {
				t.Fatalf("%+v", f)
			}
		}
		maps.Copy(seen, readings)
	}
	memory := seen[model.MetricMemory]
	if len(seen) != 7 || memory <= 0 || memory > 100 || seen[model.MetricDiskFree] <= 0 || seen[model.MetricCPU] > 100 {
		t.Errorf("read %v", seen)
	}
	if _, err := spaceSensor(filepath.Join(t.TempDir(), "gone"))(now); err == nil {
		t.Error("a folder that is gone has free space")
	}
}

func TestASensorThatFailsOrHangsStopsNoOther(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		release, asked := make(chan struct{}), 0
		m := NewMachine([]Sensor{
			{"hung", func(time.Time) (Readings, error) { asked++; <-release; return nil, nil }},
			{"broken", func(time.Time) (Readings, error) { return nil, errors.New("no such file") }},
			{"sound", func(time.Time) (Readings, error) { return Readings{model.MetricCPU: 5}, nil }},
		})
		began := time.Now()
		m.Read(t.Context(), began)
		readings, failing := m.Read(t.Context(), time.Now())
		if readings[model.MetricCPU] != 5 || len(failing) != 2 || failing[0].Sensor != "hung" || failing[1].Since != began {
			t.Errorf("read %v, with the failures %v", readings, failing)
		}
		close(release)
		_, failing = m.Read(t.Context(), time.Now())
		if len(failing) != 1 || asked != 1 {
			t.Errorf("the failures are %v, and the hung sensor was asked %d times", failing, asked)
		}
	})
}

func TestTheTightestCgroupLimitsApply(t *testing.T) {
	for name, files := range map[string]map[string]string{
		"version 2": {
			"proc/self/cgroup":                   "0::/slice/job\n",
			"sys/fs/cgroup/slice/job/cpu.max":    "max 100000\n",
			"sys/fs/cgroup/slice/job/memory.max": "max\n",
			"sys/fs/cgroup/slice/cpu.max":        "150000 100000\n",
			"sys/fs/cgroup/slice/cpu.stat":       "usage_usec 7000000\nuser_usec 1\n",
			"sys/fs/cgroup/slice/memory.max":     "1000\n",
			"sys/fs/cgroup/slice/memory.current": "900\n",
			"sys/fs/cgroup/slice/memory.stat":    "anon 5\ninactive_file 600\n",
		},
		"version 2, throttled below its hard limit": {
			"proc/self/cgroup":                 "0::/job\n",
			"sys/fs/cgroup/job/cpu.max":        "150000 100000\n",
			"sys/fs/cgroup/job/cpu.stat":       "usage_usec 7000000\n",
			"sys/fs/cgroup/job/memory.max":     "5000\n",
			"sys/fs/cgroup/job/memory.high":    "1000\n",
			"sys/fs/cgroup/job/memory.current": "300\n",
		},
		"version 1, in a container that sees its own group as the root": {
			"proc/self/cgroup":                            "4:memory:/docker/1\n2:cpu,cpuacct:/docker/1\n0::/\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us":  "75000\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "50000\n",
			"sys/fs/cgroup/cpu,cpuacct/cpuacct.usage":     "7000000000\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes":  "1000\n",
			"sys/fs/cgroup/memory/memory.usage_in_bytes":  "900\n",
			"sys/fs/cgroup/memory/memory.stat":            "inactive_file 1\ntotal_inactive_file 600\n",
		},
	} {
		root := fstest.MapFS{}
		for path, text := range files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		group := &cgroup{root}
		cores, seconds := group.cpu(8)
		memory, err := memorySensor(group)(time.Now())
		if cores != 1.5 || seconds != 7 || memory[model.MetricMemory] != 30 || err != nil {
			t.Errorf("%s: %v cores, %v seconds, %v, %v", name, cores, seconds, memory, err)
		}
	}
	none := &cgroup{fstest.MapFS{}}
	cores, _ := none.cpu(8)
	if limit, _ := none.memory(); cores != 8 || !math.IsInf(limit, 1) {
		t.Errorf("with no cgroups: %v cores and %v bytes", cores, limit)
	}
}

func TestRatesArePerBusySecond(t *testing.T) {
	busy := model.HostStatus{Origin: "ftp://busy"}
	idle := model.HostStatus{Origin: "ftp://idle", Received: 500, BusySeconds: 9}
	job := model.JobStatus{ID: 1, Name: "scan"}
	before := model.SiteStatus{Time: time.Unix(0, 0), Hosts: []model.HostStatus{busy, idle}, Jobs: []model.JobStatus{job}}
	busy.Received, busy.BusySeconds = 100, 0.1
	job = model.JobStatus{ID: 1, Name: "scan", Consumed: 60, BusySeconds: 2, QueuedSeconds: 0.5, StarvedSeconds: 30}
	now := model.SiteStatus{
		Time:  time.Unix(2, 0),
		Hosts: []model.HostStatus{busy, idle},
		Jobs:  []model.JobStatus{job, {ID: 2, Name: "starved"}},
	}
	got := map[model.SeriesID]float64{}
	for _, s := range Samples(before, now, HostActivities(before, now), nil) {
		got[s.SeriesID] = s.Value
	}
	want := map[model.SeriesID]float64{
		OfSite(model.MetricUsed): 0, OfSite(model.MetricBusySlots): 0, OfSite(model.MetricThroughput): 50,
		OfHost("ftp://busy", "", model.MetricBandwidth): 1000,
		OfJob(job, model.MetricConsumption):             30,
		OfJob(job, model.MetricQueued):                  25,
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTwoLoginsOnOneOriginAreOneHost(t *testing.T) {
	login := func(received model.Bytes, busy float64) model.HostStatus {
		return model.HostStatus{Origin: "ftp://a", Received: received, BusySeconds: busy}
	}
	before := model.SiteStatus{Time: time.Unix(0, 0), Hosts: []model.HostStatus{login(9000, 90), login(10, 1)}}
	now := model.SiteStatus{Time: time.Unix(1, 0), Hosts: []model.HostStatus{login(9100, 91), login(60, 2)}}
	want := map[Host]Activity{{Origin: "ftp://a"}: {Received: 150, BusySeconds: 1}}
	if got := HostActivities(before, now); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNoNetworkTrafficCountsTwice(t *testing.T) {
	for name, tc := range map[string]struct {
		root      fstest.MapFS
		all, want []string
	}{
		"hardware, with devices of any name on top": {
			root: fstest.MapFS{"sys/class/net/eno1/device": {}, "sys/class/net/ib0/device": {}},
			all:  []string{"lo", "eno1", "ib0", "uplink", "office-vpn"},
			want: []string{"eno1", "ib0"},
		},
		"a container": {
			all:  []string{"lo", "eth0", "cali12ab", "cni0", "wg0", "team0", "eth0.7"},
			want: []string{"eth0"},
		},
	} {
		var devices []net.IOCountersStat
		for _, device := range tc.all {
			devices = append(devices, net.IOCountersStat{Name: device})
		}
		got := externalDevices(tc.root, devices)
		if !slices.EqualFunc(got, tc.want, func(d net.IOCountersStat, name string) bool { return d.Name == name }) {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}
