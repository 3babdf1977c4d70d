package web

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/model"
)

// A usageCollector reads each account's usage at each scrape.
type usageCollector func(context.Context) ([]model.Usage, error)

func (usageCollector) Describe(chan<- *prometheus.Desc) {}

func (usage usageCollector) Collect(to chan<- prometheus.Metric) {
	accounts, err := usage(context.Background())
	if err != nil {
		to <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	m := metricWriter{to: to}
	for _, u := range accounts {
		for state, tasks := range map[string]int64{"done": u.TasksDone, "failed": u.TasksFailed} {
			m.labels = prometheus.Labels{"account": u.Account, "state": state}
			m.counter("account_tasks_total", "Tasks that have ended.", float64(tasks))
		}
		m.labels = prometheus.Labels{"account": u.Account}
		m.counter("account_busy_seconds_total", "Slot time of the attempts that have ended.", u.BusySeconds)
		m.counter("account_consumed_bytes_total", "Input of the attempts that have ended.", float64(u.Consumed))
		m.counter("account_fetched_bytes_total", "Bytes fetched for the account's datasets.", float64(u.Fetched))
		m.gauge("account_running_tasks", "Tasks that run now.", float64(u.Running))
		m.gauge("account_held_bytes", "Space that counts against the quota.", float64(u.Held))
		m.gauge("account_suspended", "1 while the account is suspended.", oneIf(u.Suspended))
	}
}
