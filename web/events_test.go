package web_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

func TestEventsResumeOrAdmitAGap(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "")
	read := func(filter client.EventFilter, until string) (ids []int64, story []string) {
		for e, err := range s.Admin.Events(t.Context(), filter) {
			if err != nil {
				t.Fatal(err)
			}
			ids = append(ids, e.ID)
			story = append(story, strings.TrimSpace(string(e.Kind)+" "+e.State))
			if story[len(story)-1] == until {
				break
			}
		}
		return ids, story
	}
	start, _ := read(client.EventFilter{}, "gap")
	s.Admin.NewDataset("d", apitest.Source(t, 2, 2))
	s.Admin.NewJob("j", "d", `"command": ["true"]`)
	ids, story := read(client.EventFilter{After: start[0], Job: "j"}, "job done")
	want := []string{"job running", "task done", "task done", "job done"}
	if !slices.Equal(story, want) || !slices.IsSorted(ids) {
		t.Errorf("got %q as %v, want %q", story, ids, want)
	}
	_, story = read(client.EventFilter{After: ids[0], Kinds: []api.EventKind{api.JobChanged}}, "job done")
	if len(story) != 1 {
		t.Errorf("resuming gave %q", story)
	}
	s.Stop()
	s.Start()
	if later, story := read(client.EventFilter{After: ids[1]}, "gap"); len(story) != 1 || later[0] <= ids[len(ids)-1] {
		t.Errorf("after a restart: got %q as %v", story, later)
	}
}
