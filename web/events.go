package web

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/web/api"
)

const (
	// heartbeat keeps proxies from closing a quiet stream.
	heartbeat = 15 * time.Second
	// gatherTime lets a busy site's events leave in a few writes.
	gatherTime = 50 * time.Millisecond
	streamType = "text/event-stream"
)

func (s *Server) addEvents() {
	register(s, operation{id: "streamEvents", route: "GET /events", summary: "Follow changes of state, as server-sent events", roles: readers}, s.streamEvents)
	document := s.api.OpenAPI()
	document.Paths["/events"].Get.Responses["200"].Content = map[string]*huma.MediaType{
		streamType: {Schema: document.Components.Schemas.Schema(reflect.TypeFor[api.Event](), true, "")},
	}
}

type streamQuery struct {
	Job    string   `query:"job"`
	Kinds  []string `query:"kinds" enum:"dataset,job,task"`
	After  int64    `query:"after" doc:"The ID of the last event seen. Without it, the stream begins with a gap."`
	LastID int64    `header:"Last-Event-ID"`
}

func (q *streamQuery) wants(kind api.EventKind) bool {
	return len(q.Kinds) == 0 || slices.Contains(q.Kinds, string(kind))
}

func (q *streamQuery) apply(key access.Key, events []ownedEvent) (kept []api.Event) {
	for _, e := range events {
		if q.wants(e.Kind) && (q.Job == "" || q.Job == e.Job) && sees(key, e.owner) {
			kept = append(kept, e.Event)
		}
	}
	return kept
}

func (s *Server) streamEvents(ctx context.Context, key access.Key, in *streamQuery) (*huma.StreamResponse, error) {
	return &huma.StreamResponse{Body: func(stream huma.Context) {
		stream.SetHeader("Content-Type", streamType)
		stream.SetStatus(http.StatusOK)
		_, w := humachi.Unwrap(stream)
		control := http.NewResponseController(w)
		for after := max(in.After, in.LastID); ; time.Sleep(gatherTime) {
			r := s.Feed.read(after, in.wants(api.TaskChanged))
			events := []api.Event{{ID: r.last, Time: time.Now(), Kind: api.Gap}}
			if !r.gap {
				events = in.apply(key, r.events)
			}
			if _, inForce := s.keys.Find(visitOf(ctx).secret); !inForce {
				return
			}
			_ = control.SetWriteDeadline(time.Now().Add(heartbeat + writeTime))
			if writeEvents(w, events, r.last == after) != nil || control.Flush() != nil {
				return
			}
			select {
			case <-r.news:
			case <-time.After(heartbeat):
			case <-ctx.Done():
				return
			}
			after = r.last
		}
	}}, nil
}

func writeEvents(w io.Writer, events []api.Event, quiet bool) (err error) {
	if quiet {
		_, err = io.WriteString(w, ":\n\n")
	}
	for i := 0; i < len(events) && err == nil; i++ {
		var data []byte
		if data, err = json.Marshal(events[i]); err == nil {
			_, err = fmt.Fprintf(w, "id: %d\ndata: %s\n\n", events[i].ID, data)
		}
	}
	return err
}
