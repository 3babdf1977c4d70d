// Package apitest runs a real daemon inside a test, and calls its API.
package apitest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

// A Caller uses the API with one token, through the client or with requests written by hand.
// Its own methods fail the test if the reply is not the one expected.
type Caller struct {
	*client.Client
	Token string
	t     testing.TB
}

// NewCaller returns a caller that is closed when the test ends.
func NewCaller(t testing.TB, options client.Options) *Caller {
	t.Helper()
	c, err := client.New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return &Caller{Client: c, Token: options.Token, t: t}
}

// Send makes a request such as "POST /jobs", checks its status and that its body holds each phrase, and returns the body.
func (c *Caller) Send(wantStatus int, route, body string, phrases ...string) string {
	c.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	reply := Exchange(c.t, method, c.URL()+api.Prefix+path, body, "Authorization", "Bearer "+c.Token)
	if reply.Status != wantStatus {
		c.t.Fatalf("%s %.200s: got %d %s, want %d", route, body, reply.Status, reply.Body, wantStatus)
	}
	if kind := reply.Header.Get("Content-Type"); wantStatus >= 400 && kind != "application/problem+json" {
		c.t.Errorf("%s: a refusal came as %q", route, kind)
	}
	MustContain(c.t, reply.Body, phrases...)
	return reply.Body
}

// Refused is Send for a request that is refused because of one field.
func (c *Caller) Refused(wantStatus int, wantField, route, body string) api.Problem {
	c.t.Helper()
	problem := Decode[api.Problem](c.t, c.Send(wantStatus, route, body))
	if problem.Field != wantField {
		c.t.Errorf("%s %.200s: got %+v, want the field %q", route, body, problem, wantField)
	}
	return problem
}

// NewDataset registers a dataset with one source.
func (c *Caller) NewDataset(name, source string) {
	c.t.Helper()
	c.Send(http.StatusCreated, "POST /datasets", fmt.Sprintf(`{"name": %q, "sources": [%q]}`, name, source))
}

// NewJob submits a job on one dataset. More is the rest of its JSON.
func (c *Caller) NewJob(name, dataset, more string) {
	c.t.Helper()
	c.Send(http.StatusCreated, "POST /jobs", fmt.Sprintf(`{"name": %q, "datasets": [%q], %s}`, name, dataset, more))
}

// AwaitJob waits until a condition holds for a job. What describes the condition.
func (c *Caller) AwaitJob(name, what string, holds func(api.Job) bool) (job api.Job) {
	c.t.Helper()
	testbed.Await(c.t, name+" "+what, func() bool {
		var err error
		if job, err = c.Job(c.t.Context(), name); err != nil {
			c.t.Fatal(err)
		}
		if job.State.Ended() && !holds(job) {
			c.t.Fatalf("job %s ended as %s (%s) before it %s", name, job.State, job.Reason, what)
		}
		return holds(job)
	})
	return job
}

// AwaitEnd waits until a job has ended, and checks how.
func (c *Caller) AwaitEnd(name string, want model.JobState) api.Job {
	c.t.Helper()
	job := c.AwaitJob(name, "ends", func(j api.Job) bool { return j.State.Ended() })
	if job.State != want {
		c.t.Fatalf("job %s is %s (%s), want %s", name, job.State, job.Reason, want)
	}
	return job
}

// TakeLease waits for a job's next task. A ttl of zero is the default.
func (c *Caller) TakeLease(job string, ttl time.Duration) api.Lease {
	c.t.Helper()
	request := api.LeaseRequest{TTL: model.Duration(ttl), Wait: new(model.Duration(2 * time.Minute))}
	reply, err := c.Lease(c.t.Context(), job, request)
	if err != nil || reply.Answer != api.Leased {
		c.t.Fatalf("got %+v, %v; want a lease", reply, err)
	}
	return *reply.Lease
}

// NewToken returns the secret of a new token for an account or, for a worker, a job.
func (c *Caller) NewToken(role api.Role, name string) string {
	c.t.Helper()
	grant := api.Grant{Role: role, Account: name}
	if role == api.Worker {
		grant = api.Grant{Role: role, Job: name}
	}
	token, err := c.CreateToken(c.t.Context(), api.TokenRequest{Grant: grant})
	if err != nil {
		c.t.Fatal(err)
	}
	return token.Secret
}

// A Reply is an HTTP response that has been read to its end.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// Exchange sends a body as curl -d does. Headers has pairs of a name and a value.
func Exchange(t testing.TB, method, url, body string, headers ...string) Reply {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return Reply{Status: response.StatusCode, Header: response.Header, Body: string(text)}
}

// Decode parses JSON, or fails the test.
func Decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

// MustContain checks that text holds each phrase.
func MustContain(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}
