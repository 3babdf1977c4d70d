package bridge

import (
	"bytes"
	"encoding/json"
	"errors"
	"testing"

	"github.com/sluice/sluice/model"
)

// A request is either read, or refused with an error that Python raises as an InvalidError.
func FuzzReadRequest(f *testing.F) {
	f.Add([]byte(`{"sources": ["a"], "budget": "1GB", "max_rate": "5MB/s", "cover": 1.5, "window": "3:1", "shard": "1/2"}`))
	f.Add([]byte(`{"op": "work", "job": "j", "lease": {"ttl": "1m"}, "body": {"a": []}}`))
	f.Add([]byte(`{"budget": [[]]}`))
	f.Add([]byte(`{"bugdet": 1`))
	f.Fuzz(func(t *testing.T, data []byte) {
		sent := func() *conn { return &conn{in: json.NewDecoder(bytes.NewReader(data))} }
		_, errLoop := readRequest[loopRequest](sent())
		_, errDaemon := readRequest[daemonRequest](sent())
		for _, err := range []error{errLoop, errDaemon} {
			if err != nil && !errors.Is(err, model.ErrInvalid) {
				t.Errorf("%v is not marked as invalid", err)
			}
		}
	})
}
