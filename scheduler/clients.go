package scheduler

import (
	"sync"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
)

// clients holds the transfer client of each dataset and job, and with it the
// passwords that belong to that work alone. It is safe for concurrent use.
type clients struct {
	pool *transfer.Pool

	mu     sync.Mutex
	byName map[reservedName]*transfer.Client
}

func newClients(pool *transfer.Pool) *clients {
	return &clients{pool: pool, byName: map[reservedName]*transfer.Client{}}
}

func (c *clients) get(name reservedName, owner string) *transfer.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byName[name] == nil {
		c.byName[name] = c.pool.Client(owner)
	}
	return c.byName[name]
}

func (c *clients) ofJob(j model.Job) *transfer.Client { return c.get(jobName(j.Name), j.Owner) }

func (c *clients) ofDataset(d model.Dataset) *transfer.Client {
	return c.get(datasetName(d.Name), d.Owner)
}

// forget closes the client of a dataset or job that has been removed.
func (c *clients) forget(name reservedName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if client := c.byName[name]; client != nil {
		client.Close()
		delete(c.byName, name)
	}
}

// takePasswords strips the passwords from a job and the datasets that it brings.
// They are one request, so a password that is given anywhere in it serves all of it.
func (c *clients) takePasswords(job model.Job, brought []model.Dataset) (model.Job, []model.Dataset) {
	client := c.ofJob(job)
	job.JobSpec = job.MapLocations(passwordKeeper(client))
	stripped := make([]model.Dataset, len(brought))
	for i, d := range brought {
		d.DatasetSpec = takeSecrets(d.DatasetSpec, client)
		stripped[i] = d
	}
	for _, d := range brought {
		c.ofDataset(d).CopySecrets(client)
	}
	return job, stripped
}

// takeSecrets hands a dataset's passwords and headers to a client, and returns the dataset without them.
func takeSecrets(d model.DatasetSpec, client *transfer.Client) model.DatasetSpec {
	for _, location := range d.HeaderLocations() {
		if u, err := catalog.Locate(location, ""); err == nil && len(d.Headers) > 0 {
			client.KeepHeaders(u, d.Headers)
		}
	}
	d.Headers = nil
	return d.MapLocations(passwordKeeper(client))
}

// passwordKeeper returns a function that takes the password out of a location
// and hands it to a client, so that it is not copied into every file's URL.
func passwordKeeper(client *transfer.Client) func(location string) string {
	return func(location string) string {
		bare := string(model.URL(location).WithoutPassword())
		u, err := catalog.Locate(location, "")
		if err != nil || bare == location {
			return location
		}
		client.KeepPassword(u)
		return bare
	}
}
