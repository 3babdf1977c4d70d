package web

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func newRequestHistogram() *prometheus.HistogramVec {
	return prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "sluice_request_duration_seconds",
		Help:    "Time to answer a request of the API, long polls included.",
		Buckets: prometheus.ExponentialBuckets(0.001, 4, 8),
	}, []string{"operation", "status"})
}

func (s *server) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		s.requestDuration,
		statusCollector(s.engine.Status),
		usageCollector(s.usage),
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	scrape := promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := callerOf(r.Context())
		if c.key.Role != api.Viewer && c.key.Role != api.Admin {
			s.refuse(w, c, http.StatusForbidden, "metrics cover the whole site: use a viewer's token")
			return
		}
		scrape.ServeHTTP(w, r)
	})
}

// A statusCollector reads a snapshot at each scrape, so the engine keeps no metrics of its own.
type statusCollector func() model.SiteStatus

func (statusCollector) Describe(chan<- *prometheus.Desc) {}

func (status statusCollector) Collect(to chan<- prometheus.Metric) {
	site := status()
	m := metricWriter{to: to}
	m.gauge("budget_bytes", "The disk budget.", float64(site.Budget))
	m.gauge("used_bytes", "Bytes reserved against the budget.", float64(site.Used))
	m.gauge("slots", "Tasks that may run at once.", float64(site.Slots))
	m.gauge("busy_slots", "Tasks that run in the site's slots.", float64(site.BusySlots))
	m.gauge("disk_full", "1 while work waits for room on the disk.", oneIf(site.DiskFull))
	m.writeHealth(site.Health())
	for _, d := range site.Datasets {
		m.labels = withAccount(d.Owner, prometheus.Labels{"dataset": model.ShortName(d.Name)})
		m.gauge("dataset_files", "Files listed so far.", float64(d.Files))
		m.gauge("dataset_stock_bytes", "Bytes in flight, waiting or in use.", float64(d.Stock))
		m.gauge("dataset_lower_bytes", "The stock below which fetching starts.", float64(d.Lower))
		m.gauge("dataset_upper_bytes", "The stock at which fetching stops.", float64(d.Upper))
		m.gauge("dataset_error", "1 if the dataset could not be listed.", oneIf(d.Error != ""))
		m.counter("dataset_fetched_bytes_total", "Bytes fetched.", float64(d.Fetched))
	}
	for _, j := range site.Jobs {
		name := model.ShortName(j.Name)
		// Prometheus keeps the label "job" for itself.
		m.labels = withAccount(j.Owner, prometheus.Labels{"name": name, "state": string(j.State)})
		m.gauge("job_state", "1 for the state that the job is in.", 1)
		counts := map[string]int64{"left": j.Tasks.Left(), "done": j.Tasks.Done, "failed": j.Tasks.Failed}
		for state, n := range counts {
			m.labels = withAccount(j.Owner, prometheus.Labels{"name": name, "state": state})
			m.gauge("job_tasks", "Tasks, by state.", float64(n))
		}
		m.labels = withAccount(j.Owner, prometheus.Labels{"name": name})
		m.gauge("job_running_tasks", "Tasks that run now.", float64(j.Running))
		m.counter("job_busy_seconds_total", "Slot time of the attempts that have ended.", j.BusySeconds)
		m.counter("job_starved_seconds_total", "Slot time that stood idle for want of data.", j.StarvedSeconds)
	}
	for _, n := range site.Nodes {
		m.labels = prometheus.Labels{"name": n.Job, "account": n.Owner, "node": n.Name, "id": n.ID}
		m.gauge("node_slots", "Tasks that a node can run at once.", float64(n.Slots))
		m.gauge("node_running_tasks", "Tasks that it runs now.", float64(n.Running))
		m.gauge("node_stock_bytes", "Bytes reserved against its budget.", float64(n.Stock))
		m.gauge("node_trouble", "1 while it is held up, or if it has left for a fault.", oneIf(n.Trouble != ""))
		m.counter("node_fetched_bytes_total", "Bytes that it has fetched.", float64(n.Fetched))
	}
	for _, h := range site.Hosts {
		m.labels = prometheus.Labels{"origin": h.Origin, "account": h.Owner}
		m.gauge("host_streams", "Open connections.", float64(h.Streams))
		m.gauge("host_trouble", "1 while the server is being waited for.", oneIf(h.Trouble != ""))
		m.counter("host_received_bytes_total", "Bytes received.", float64(h.Received))
	}
}

// withAccount adds the label of an author's dataset or job. Those of the site have none.
func withAccount(owner string, labels prometheus.Labels) prometheus.Labels {
	if owner != "" {
		labels["account"] = owner
	}
	return labels
}

// writeHealth has a count for every kind of alarm, so that a rule can tell "none" from "not scraped".
func (w metricWriter) writeHealth(health model.Health) {
	type class struct {
		kind     model.AlarmKind
		severity model.Severity
	}
	counts := map[class]float64{}
	for _, alarm := range health.Alarms {
		counts[class{alarm.Kind, alarm.Severity}]++
		w.labels = prometheus.Labels{"kind": string(alarm.Kind), "subject": alarm.Subject, "account": alarm.Owner}
		w.gauge("alarm_start_time_seconds", "When the cause of an alarm began, in Unix time.", float64(alarm.Since.Unix()))
	}
	for _, kind := range model.AlarmKinds {
		for _, severity := range []model.Severity{model.SeverityError, model.SeverityWarning} {
			w.labels = prometheus.Labels{"kind": string(kind), "severity": string(severity)}
			w.gauge("alarms", "Alarms that are raised now.", counts[class{kind, severity}])
		}
	}
}

// A metricWriter sends samples that all have the same labels.
type metricWriter struct {
	to     chan<- prometheus.Metric
	labels prometheus.Labels
}

func (w metricWriter) gauge(name, help string, value float64) {
	w.write(prometheus.GaugeValue, name, help, value)
}

func (w metricWriter) counter(name, help string, value float64) {
	w.write(prometheus.CounterValue, name, help, value)
}

func (w metricWriter) write(kind prometheus.ValueType, name, help string, value float64) {
	desc := prometheus.NewDesc("sluice_"+name, help, nil, w.labels)
	// A list can name a host in bytes that no label may hold. Such a sample is left out.
	if metric, err := prometheus.NewConstMetric(desc, kind, value); err == nil {
		w.to <- metric
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
