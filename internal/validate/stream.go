package validate

import (
	"github.com/sluice/sluice/internal/pipefeed"
	"github.com/sluice/sluice/model"
)

// stream refuses to stream where pipes cannot reach the tasks, or cannot stand for their inputs.
func stream(j model.JobSpec, datasets []model.DatasetSpec) error {
	switch {
	case !j.Stream:
		return nil
	case !pipefeed.Supported:
		return model.FieldErrorf("stream", "`stream` works only on Linux: leave it out")
	case !j.CanStream():
		return model.FieldErrorf("stream",
			"a pipe cannot reach a task on another machine: leave out `stream`, "+
				"or have workers fetch for themselves, with `fetch_on` workers, or with `pilots` and `node_dir`")
	}
	for _, d := range datasets {
		if d.Unpack {
			return model.FieldErrorf("stream", "the members of an archive are staged whole: leave out either `stream` or `unpack`")
		}
		if d.Dirs {
			return model.FieldErrorf("stream", "a directory cannot be read from a pipe: leave out either `stream` or `dirs`")
		}
	}
	return nil
}
