package sluice

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/atomicfile"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
)

// A run needs no listener to be asked about or cancelled. Other processes use
// these files, which also work from another machine that shares the directory.
const (
	// statusFile holds the site's model.SiteStatus, as JSON.
	statusFile = "sluice.status"
	// cancelFile holds the name of a job. The site removes the file once it has cancelled that job.
	cancelFile = "sluice.cancel"
)

// controlFiles keeps the status file current, and obeys the cancel file.
type controlFiles struct {
	engine  *scheduler.Engine
	cancel  context.CancelFunc
	serving sync.WaitGroup
}

func serveControlFiles(engine *scheduler.Engine) *controlFiles {
	ctx, cancel := context.WithCancel(context.Background())
	c := &controlFiles{engine: engine, cancel: cancel}
	// Whatever is there was meant for an earlier process.
	c.remove()
	c.serving.Go(func() {
		seconds := time.Tick(time.Second)
		for {
			select {
			case <-ctx.Done():
				return
			case <-seconds:
				c.obeyCancel(ctx)
				c.writeStatus()
			}
		}
	})
	return c
}

func (c *controlFiles) obeyCancel(ctx context.Context) {
	path := filepath.Join(c.engine.Dir(), cancelFile)
	name, err := os.ReadFile(path)
	if err != nil {
		return
	}
	// This fails only if the job has ended, which the asker reads in the journal.
	_ = c.engine.Jobs().Cancel(ctx, strings.TrimSpace(string(name)))
	_ = os.Remove(path)
}

// writeStatus ignores errors, because readers make do with the journal when the disk is full.
func (c *controlFiles) writeStatus() {
	if text, err := json.Marshal(c.engine.Status()); err == nil {
		_ = writeControlFile(c.engine.Dir(), statusFile, text)
	}
}

func (c *controlFiles) stop() {
	c.cancel()
	c.serving.Wait()
	c.remove()
}

func (c *controlFiles) remove() {
	_ = os.Remove(filepath.Join(c.engine.Dir(), statusFile))
	_ = os.Remove(filepath.Join(c.engine.Dir(), cancelFile))
}

// writeControlFile never lets a reader see part of the text.
func writeControlFile(dir, name string, text []byte) error {
	return atomicfile.Write(filepath.Join(dir, name), 0o600, atomicfile.Text(string(text)))
}

// readStatusFile returns the last status that the holder of a directory wrote, if there is one.
func readStatusFile(dir string) (status model.SiteStatus, found bool) {
	text, err := os.ReadFile(filepath.Join(dir, statusFile))
	return status, err == nil && json.Unmarshal(text, &status) == nil
}
