package sluice_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice"
)

// openSite opens a site that is closed when the test ends. Dir and Budget have defaults.
func openSite(t *testing.T, options sluice.Options) *sluice.Site {
	t.Helper()
	if options.Dir == "" {
		options.Dir = t.TempDir()
	}
	if options.Budget == 0 {
		options.Budget = 10e6
	}
	site, err := sluice.Open(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := site.Close(); err != nil {
			t.Error(err)
		}
	})
	return site
}

// numberedFiles makes a source of files named 01, 02 and so on, each of which holds its own name.
func numberedFiles(t *testing.T, n int) sluice.Dataset {
	t.Helper()
	dir := t.TempDir()
	for i := 1; i <= n; i++ {
		name := fmt.Sprintf("%02d", i)
		writeFile(t, filepath.Join(dir, name), name)
	}
	return sluice.Dataset{Sources: []string{dir}}
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
}

// stagedFiles lists what is in the staging area of a site's directory.
func stagedFiles(t *testing.T, dir string) (paths []string) {
	t.Helper()
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(path, "staging-") && entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}
