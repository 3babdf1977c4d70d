package web

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func (s *Server) metrics() http.Handler {
	s.requests = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "sluice_request_duration_seconds", Help: "Time to answer a request of the API, long polls included.",
		Buckets: prometheus.ExponentialBuckets(0.001, 4, 8),
	}, []string{"operation", "status"})
	registry := prometheus.NewRegistry()
	registry.MustRegister(s.requests, statusCollector(s.Engine.Status),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	serve := promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if role := keyOf(r.Context()).Role; role != api.Viewer && role != api.Admin {
			refuse(w, http.StatusForbidden, "metrics cover the whole site: use a viewer's token")
			return
		}
		serve.ServeHTTP(w, r)
	})
}

func (s *Server) count(operation string, status int, took time.Duration) {
	s.requests.WithLabelValues(operation, strconv.Itoa(status)).Observe(took.Seconds())
}

// A statusCollector reads a snapshot at each scrape, so the engine keeps no metrics of its own.
type statusCollector func() model.SiteStatus

func (statusCollector) Describe(chan<- *prometheus.Desc) {}

func (status statusCollector) Collect(to chan<- prometheus.Metric) {
	site := status()
	m := sampler{to, nil}
	m.gauge("budget_bytes", "The disk budget.", float64(site.Budget))
	m.gauge("used_bytes", "Bytes reserved against the budget.", float64(site.Used))
	m.gauge("slots", "Tasks that may run at once.", float64(site.Slots))
	m.gauge("busy_slots", "Tasks that run in the site's slots.", float64(site.BusySlots))
	m.gauge("disk_full", "1 while work waits for room on the disk.", indicator(site.DiskFull))
	for _, d := range site.Datasets {
		m.labels = prometheus.Labels{"dataset": d.Name}
		m.gauge("dataset_files", "Files listed so far.", float64(d.Files))
		m.gauge("dataset_stock_bytes", "Bytes in flight, waiting or in use.", float64(d.Stock))
		m.gauge("dataset_lower_bytes", "The stock below which fetching starts.", float64(d.Lower))
		m.gauge("dataset_upper_bytes", "The stock at which fetching stops.", float64(d.Upper))
		m.gauge("dataset_error", "1 if the dataset could not be listed.", indicator(d.Error != ""))
		m.counter("dataset_fetched_bytes_total", "Bytes fetched.", float64(d.Fetched))
	}
	for _, j := range site.Jobs {
		// Prometheus keeps the label "job" for itself.
		m.labels = prometheus.Labels{"name": j.Name, "state": string(j.State)}
		m.gauge("job_state", "1 for the state that the job is in.", 1)
		for state, n := range map[string]int64{"left": j.Tasks.Left(), "done": j.Tasks.Done, "failed": j.Tasks.Failed} {
			m.labels = prometheus.Labels{"name": j.Name, "state": state}
			m.gauge("job_tasks", "Tasks, by state.", float64(n))
		}
		m.labels = prometheus.Labels{"name": j.Name}
		m.gauge("job_running_tasks", "Tasks that run now.", float64(j.Running))
		m.counter("job_busy_seconds_total", "Slot time of the attempts that have ended.", j.BusySeconds)
		m.counter("job_starved_seconds_total", "Slot time that stood idle for want of data.", j.StarvedSeconds)
	}
	for _, h := range site.Hosts {
		m.labels = prometheus.Labels{"origin": h.Origin, "account": h.Owner}
		m.gauge("host_streams", "Open connections.", float64(h.Streams))
		m.gauge("host_trouble", "1 while the server is being waited for.", indicator(h.Trouble != ""))
		m.counter("host_received_bytes_total", "Bytes received.", float64(h.Received))
	}
}

type sampler struct {
	to     chan<- prometheus.Metric
	labels prometheus.Labels
}

func (s sampler) gauge(name, help string, value float64) {
	s.sample(prometheus.GaugeValue, name, help, value)
}

func (s sampler) counter(name, help string, value float64) {
	s.sample(prometheus.CounterValue, name, help, value)
}

func (s sampler) sample(kind prometheus.ValueType, name, help string, value float64) {
	// A list can name a host in bytes that no label may hold.
	if metric, err := prometheus.NewConstMetric(prometheus.NewDesc("sluice_"+name, help, nil, s.labels), kind, value); err == nil {
		s.to <- metric
	}
}

func indicator(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
