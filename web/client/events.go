package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/sluice/sluice/web/api"
)

// An EventFilter selects events. Its zero value selects all that are to come.
type EventFilter struct {
	Job   string
	Kinds []api.EventKind
	// After is the ID of the last event seen. If it is zero, or the stream cannot carry on from there, a gap comes first.
	After int64
}

// Events yields events as they happen, and ends with the error that broke the stream.
func (c *Client) Events(ctx context.Context, f EventFilter) iter.Seq2[api.Event, error] {
	kinds := make([]string, len(f.Kinds))
	for i, kind := range f.Kinds {
		kinds[i] = string(kind)
	}
	query := url.Values{"job": {f.Job}, "kinds": {strings.Join(kinds, ",")}, "after": {strconv.FormatInt(f.After, 10)}}
	return func(yield func(api.Event, error) bool) {
		reply, err := c.send(ctx, http.MethodGet, "/events?"+query.Encode(), nil)
		if err != nil {
			yield(api.Event{}, err)
			return
		}
		defer reply.Body.Close()
		lines := bufio.NewScanner(reply.Body)
		for lines.Scan() {
			data, isData := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
			if !isData {
				continue
			}
			var event api.Event
			err := json.Unmarshal(data, &event)
			if !yield(event, err) || err != nil {
				return
			}
		}
		yield(api.Event{}, c.unreachable(ctx, cmp.Or(lines.Err(), io.ErrUnexpectedEOF)))
	}
}

// Wait returns a job once it has ended, however often the daemon restarts meanwhile.
func (c *Client) Wait(ctx context.Context, name string) (api.Job, error) {
	return RetryWhileUnreachable(ctx, func() (job api.Job, err error) {
		// The stream opens with a gap, so the job is read at least once.
		for _, err = range c.Events(ctx, EventFilter{Job: name, Kinds: []api.EventKind{api.JobChanged}}) {
			if err != nil {
				break
			}
			job, err = c.Job(ctx, name)
			if err != nil || job.State.Ended() {
				break
			}
		}
		return job, err
	})
}
