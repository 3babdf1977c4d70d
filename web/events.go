package web

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/web/api"
)

const (
	eventStreamType = "text/event-stream"
	// heartbeatInterval keeps proxies from closing a quiet stream.
	heartbeatInterval = 15 * time.Second
	// batchInterval lets a busy site's events leave in a few writes.
	batchInterval = 50 * time.Millisecond
)

func (s *server) registerEvents() {
	register(s, s.streamEvents, operation{
		id: "streamEvents", route: "GET /events", roles: readers,
		summary: "Follow changes of state, as server-sent events",
	})
}

type eventsParams struct {
	Job    string   `query:"job" doc:"Only the events of this job and its tasks."`
	Kinds  []string `query:"kinds" enum:"dataset,job,task" doc:"Only the events of these kinds."`
	After  int64    `query:"after" doc:"The ID of the last event seen. Without it, the stream begins with a gap."`
	LastID int64    `header:"Last-Event-ID" doc:"The same as after. Browsers send it when they reconnect."`
}

func (p *eventsParams) wants(kind api.EventKind) bool {
	return len(p.Kinds) == 0 || slices.Contains(p.Kinds, string(kind))
}

// filterEvents returns what to send of a batch: the events that were asked for and may be seen, or a gap.
func (s *server) filterEvents(key auth.Key, p *eventsParams, batch eventBatch) (events []api.Event) {
	if batch.gap {
		return []api.Event{{ID: batch.lastID, Time: time.Now(), Kind: api.Gap}}
	}
	for _, e := range batch.events {
		if !p.wants(e.Kind) || !canSee(key, e.owner) {
			continue
		}
		shown := e.Event
		if e.Kind == api.DatasetChanged {
			shown.Dataset = s.shownName(key, datasetName, e.Dataset)
		} else {
			shown.Job = s.shownName(key, jobName, e.Job)
		}
		if p.Job == "" || p.Job == e.Job || p.Job == shown.Job {
			events = append(events, shown)
		}
	}
	return events
}

func (s *server) streamEvents(ctx context.Context, key auth.Key, in *eventsParams) (*huma.StreamResponse, error) {
	// The stream stays with the job that the name means now. One that does not exist yet is matched as it is written.
	if full, err := s.fullName(key, jobName, in.Job); err == nil {
		in.Job = full
	}
	return &huma.StreamResponse{Body: func(stream huma.Context) {
		stream.SetHeader("Content-Type", eventStreamType)
		stream.SetStatus(http.StatusOK)
		_, w := humachi.Unwrap(stream)
		s.sendEvents(ctx, w, key, in)
	}}, nil
}

// sendEvents returns once the client has gone, or its token is no longer valid.
func (s *server) sendEvents(ctx context.Context, w http.ResponseWriter, key auth.Key, in *eventsParams) {
	controller := http.NewResponseController(w)
	after := max(in.After, in.LastID)
	for {
		batch := s.feed.read(after, in.wants(api.TaskChanged))
		if !s.stillValid(ctx) {
			return
		}
		// If the connection is broken, the write fails too.
		_ = controller.SetWriteDeadline(time.Now().Add(heartbeatInterval + replyTimeout))
		if writeEvents(w, s.filterEvents(key, in, batch)) != nil || controller.Flush() != nil {
			return
		}
		after = batch.lastID
		select {
		case <-batch.more:
			time.Sleep(batchInterval)
		case <-time.After(heartbeatInterval):
		case <-ctx.Done():
			return
		}
	}
}

// writeEvents writes a comment if there are no events, so that the stream is never silent for long.
func writeEvents(w io.Writer, events []api.Event) error {
	if len(events) == 0 {
		_, err := io.WriteString(w, ":\n\n")
		return err
	}
	for _, event := range events {
		data, err := json.Marshal(event)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(w, "id: %d\ndata: %s\n\n", event.ID, data); err != nil {
			return err
		}
	}
	return nil
}
