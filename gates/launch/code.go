package launch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/gates/internal/app"
	"github.com/sluice/sluice/model"
)

// These bound the code of one stage.
const (
	maxCodeBytes = 256 << 20
	maxCodeFiles = 10_000
)

// stageCode is the files that are shipped for one stage.
type stageCode struct {
	// Main is the file that is run.
	Main string
	// Files holds the content of each, by its relative path.
	Files map[string][]byte
}

// readCode reads a program, and the folder around it if it ships one.
func (l Library) readCode(ctx context.Context, p *app.Program) (stageCode, error) {
	main, err := l.read(ctx, p.Source, maxCodeBytes)
	if err != nil {
		return stageCode{}, err
	}
	if found := digestOf(main); p.Digest != "" && found != p.Digest {
		return stageCode{}, fmt.Errorf("%s has the digest %s, not %s; if you trust the new code, update sha256",
			model.Redact(p.Source), found, p.Digest)
	}
	// The extension is kept, because some interpreters know their scripts by it.
	withoutQuery, _, _ := strings.Cut(p.Source, "?")
	code := stageCode{Main: "stage" + path.Ext(withoutQuery), Files: map[string][]byte{}}
	if p.Folder != "" {
		if code.Main, err = p.SourceInFolder(); err != nil {
			return stageCode{}, err
		}
		if code.Files, err = readFolder(p.Folder); err != nil {
			return stageCode{}, err
		}
	}
	code.Files[code.Main] = main
	return code, nil
}

// readFolder leaves out hidden files and folders, such as .git and a site's directory, and Python's caches.
func readFolder(folder string) (map[string][]byte, error) {
	files := map[string][]byte{}
	var size int64
	tree := os.DirFS(folder)
	var visit fs.WalkDirFunc
	visit = func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if strings.HasPrefix(entry.Name(), ".") || entry.Name() == "__pycache__" {
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		info, err := fs.Stat(tree, name)
		switch {
		case err != nil:
			return err
		case info.IsDir() && !entry.IsDir():
			// This is a link to a folder. A cycle of them ends in an error from the system.
			return fs.WalkDir(tree, name, visit)
		case !info.Mode().IsRegular():
			return nil
		}
		size += info.Size()
		if size > maxCodeBytes || len(files) == maxCodeFiles {
			return fmt.Errorf("it is over the limit of %dMiB or %d files: keep the code in a folder of its own",
				maxCodeBytes>>20, maxCodeFiles)
		}
		files[filepath.FromSlash(name)], err = fs.ReadFile(tree, name)
		return err
	}
	if err := fs.WalkDir(tree, ".", visit); err != nil {
		return nil, fmt.Errorf("read the folder %q: %w", folder, err)
	}
	return files, nil
}

// writeDigests writes text that changes when any of the files does.
func (c stageCode) writeDigests(to io.Writer) {
	fmt.Fprint(to, digestOf(c.Files[c.Main]))
	for _, name := range slices.Sorted(maps.Keys(c.Files)) {
		if name != c.Main {
			fmt.Fprintf(to, "%q %s", name, digestOf(c.Files[name]))
		}
	}
}

func digestOf(data []byte) model.Digest {
	sum := sha256.Sum256(data)
	return model.NewDigest(model.SHA256, sum[:])
}
