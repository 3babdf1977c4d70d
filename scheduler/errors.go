package scheduler

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/sluice/sluice/model"
)

func conflictf(format string, args ...any) error {
	return model.Mark(model.ErrConflict, fmt.Errorf(format, args...))
}

func messageOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// checkSameRequest allows a request to be repeated, and refuses another for the same name.
func checkSameRequest[Spec model.DatasetSpec | model.JobSpec](kind, name string, sameOwner bool, old, now Spec) error {
	// JSON makes no difference between an empty list and none.
	oldText, _ := json.Marshal(old)
	nowText, _ := json.Marshal(now)
	if sameOwner && bytes.Equal(oldText, nowText) {
		return nil
	}
	return conflictf("a different %s is named %q: choose another name, or remove it first", kind, name)
}
