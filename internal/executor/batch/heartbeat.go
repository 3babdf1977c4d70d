package batch

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/delay"
)

// A job can run where the queue's listing does not show it, as when a run is resumed on a
// machine with another HTCondor schedd. So the job and Sluice also signal through the job's
// folder. The job rewrites heartbeatFile while it runs, and stops when specFile is removed.

// sendHeartbeats runs on the node, in the job's folder. It returns when ctx is done or the job is withdrawn.
func sendHeartbeats(ctx context.Context, interval time.Duration) {
	for beat := 1; delay.For(ctx, interval) && !withdrawn(); beat++ {
		// A beat that cannot be written matters only if the listing loses the job too.
		_ = os.WriteFile(heartbeatFile, []byte(strconv.Itoa(beat)), 0o666)
	}
}

// withdrawn runs on the node. It opens the spec, because NFS may answer a stat from its cache.
func withdrawn() bool {
	file, err := os.Open(specFile)
	if err == nil {
		_ = file.Close()
	}
	return errors.Is(err, fs.ErrNotExist)
}

// A heartbeatMonitor notes when a job's heartbeat last changed. It goes by
// this machine's clock alone, because the node's may differ.
type heartbeatMonitor struct {
	folder  string
	last    string
	changed time.Time
}

// silence returns how long the heartbeat has not changed, counting from the first call.
func (m *heartbeatMonitor) silence() time.Duration {
	beat := readEnd(filepath.Join(m.folder, heartbeatFile)) // It is missing until the first beat.
	if m.changed.IsZero() || string(beat) != m.last {
		m.last = string(beat)
		m.changed = time.Now()
	}
	return time.Since(m.changed)
}

// awaitStop returns once a withdrawn job is not running, or has been silent for the given time.
func (m *heartbeatMonitor) awaitStop(maxSilence time.Duration) {
	for {
		started, finished := readProgress(m.folder)
		if !started || finished || m.silence() > maxSilence {
			return
		}
		time.Sleep(250 * time.Millisecond)
	}
}
