package pipeline

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
)

// eachTask visits all of a job's tasks, done or not.
func eachTask(ctx context.Context, site executor.Site, visit func(model.Task)) error {
	const page = 2000
	var after int64
	for {
		tasks, err := site.Tasks(ctx, after, page)
		for _, t := range tasks {
			after = t.Number
			visit(t.Task)
		}
		if err != nil || len(tasks) < page {
			return err
		}
	}
}

// version changes when a listing shows that any of a task's files has. Checkpoints store a sum of these.
func version(t model.Task) uint64 {
	text := fmt.Append(nil, t.Number)
	for _, f := range t.Files {
		text = fmt.Appendf(text, " %d.%d", f.ID, f.Revision)
	}
	sum := sha256.Sum256(text)
	return binary.BigEndian.Uint64(sum[:])
}

func sumVersions(ctx context.Context, site executor.Site) (sum uint64, err error) {
	err = eachTask(ctx, site, func(t model.Task) { sum += version(t) })
	return sum, err
}

// localCodeVersion changes with any file that the stages' command lines name. Such
// code is not shipped, so the application's digest does not cover it.
func localCodeVersion(words []string, workDir string) string {
	hash := sha256.New()
	for _, word := range words {
		path := word
		if !filepath.IsAbs(path) {
			path = filepath.Join(workDir, path)
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			fmt.Fprintln(hash, word, info.Size(), info.ModTime().UnixNano())
		}
	}
	return fmt.Sprintf("%.16x", hash.Sum(nil))
}
