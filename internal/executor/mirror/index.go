package mirror

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/executor/upload"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	// checksAtOnce is how many files are compared with the destination at once. Most checks wait for a server.
	checksAtOnce = 64
	// hashesAtOnce is how many of those may read a local copy, since many readers make a disk seek.
	hashesAtOnce = 8
)

// An index knows what the destination held before the copy. It lists each directory when it first needs to.
type index struct {
	to      string
	lister  upload.Lister
	skipped atomic.Int64
	hashing chan struct{} // has a value for each copy that is being read

	mu          sync.Mutex
	directories map[string]func() (map[string]remote.Entry, error)
	// claims has the file that is to have each path.
	claims map[string]model.FileID
	// outdated has the paths at which the destination had an older version of the file.
	outdated map[string]bool
}

func newIndex(to string, lister upload.Lister) *index {
	return &index{
		to:          to,
		lister:      lister,
		hashing:     make(chan struct{}, hashesAtOnce),
		directories: map[string]func() (map[string]remote.Entry, error){},
		claims:      map[string]model.FileID{},
		outdated:    map[string]bool{},
	}
}

// Skipped counts the files that were at the destination already.
func (x *Executor) Skipped() int64 { return x.index.skipped.Load() }

// Wanted implements executor.Filter.
func (x *Executor) Wanted(ctx context.Context, files []model.File) ([]bool, error) {
	wanted := make([]bool, len(files))
	var checking errgroup.Group
	checking.SetLimit(checksAtOnce)
	for i, file := range files {
		checking.Go(func() (err error) {
			wanted[i], err = x.index.lacks(ctx, file)
			return err
		})
	}
	return wanted, checking.Wait()
}

func (x *index) lacks(ctx context.Context, file model.File) (bool, error) {
	if err := x.claim(file); err != nil {
		return false, err
	}
	entries, err := x.list(ctx, path.Dir(file.Path))
	if err != nil {
		return false, fmt.Errorf("list the destination: %w", err)
	}
	there, exists := entries[file.Name()]
	if !exists {
		return true, nil
	}
	same, err := x.compare(ctx, there, file)
	// A copy that was killed may have left a file under both its names. Its task clears the temporary one away.
	_, unfinished := entries[upload.TemporaryName(file.Path)]
	if !same || unfinished {
		return true, err
	}
	x.skipped.Add(1)
	return false, nil
}

// compare says whether what is at the destination can be taken for the file. If not, it notes whether that is outdated.
func (x *index) compare(ctx context.Context, there remote.Entry, file model.File) (same bool, err error) {
	digestChecked := false
	if file.Digest != "" && !timesKnown(there, file) && !sizesDiffer(there, file) {
		same, digestChecked = x.hasDigest(file)
	}
	if same {
		return true, nil
	}
	if file.Modified.IsZero() {
		file = x.describeSource(ctx, file)
	}
	if isOlder(there.ModTime, file.Modified) {
		// A listing may give only the day or the minute.
		if there, err = x.stat(ctx, file.Path); err != nil {
			return false, fmt.Errorf("look at the destination: %w", err)
		}
	}
	if !digestChecked && looksSame(there, file) {
		return true, nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.outdated[file.Path] = isOlder(there.ModTime, file.Modified)
	return false, nil
}

// describeSource asks the source for the time and the size, which a list seldom gives.
func (x *index) describeSource(ctx context.Context, file model.File) model.File {
	entry, err := x.lister.Stat(ctx, file.URLs[0])
	if err != nil {
		return file // The fetch may still work, and says why if it does not.
	}
	file.Modified = entry.ModTime
	if !file.Declared && entry.Size != model.UnknownSize {
		file.Size = entry.Size
		file.Listed = true
	}
	return file
}

func (x *index) stat(ctx context.Context, path string) (remote.Entry, error) {
	location, err := upload.Locate(x.to, path)
	if err != nil {
		return remote.Entry{}, err
	}
	return x.lister.Stat(ctx, location)
}

// claim refuses a second file with the same path, which would replace the first.
func (x *index) claim(file model.File) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if other, claimed := x.claims[file.Path]; claimed && other != file.ID {
		return model.Invalidf("%s and another file would both be copied to %q: copy each source to a folder of its own",
			file.URLs[0], file.Path)
	}
	x.claims[file.Path] = file.ID
	return nil
}

// looksSame compares sizes and times. It needs at least one of them as evidence.
func looksSame(there remote.Entry, file model.File) bool {
	if there.Dir || sizesDiffer(there, file) || isOlder(there.ModTime, file.Modified) {
		return false
	}
	return timesKnown(there, file) || sizesKnown(there, file)
}

func timesKnown(there remote.Entry, file model.File) bool {
	return !file.Modified.IsZero() && !there.ModTime.IsZero()
}

func sizesKnown(there remote.Entry, file model.File) bool {
	return (file.Declared || file.Listed) && there.Size != model.UnknownSize
}

func sizesDiffer(there remote.Entry, file model.File) bool {
	return sizesKnown(there, file) && there.Size != file.Size
}

// hasDigest reads the copy, which is cheap only if the destination is local.
func (x *index) hasDigest(file model.File) (same, checked bool) {
	location, err := upload.Locate(x.to, file.Path)
	path, local := localPath(location)
	if err != nil || !local {
		return false, false
	}
	x.hashing <- struct{}{}
	defer func() { <-x.hashing }()
	content, err := os.Open(path)
	if err != nil {
		return false, true
	}
	defer content.Close()
	algorithm := file.Digest.Algorithm()
	hash := algorithm.New()
	_, err = io.Copy(hash, content)
	return err == nil && model.NewDigest(algorithm, hash.Sum(nil)) == file.Digest, true
}

// isOutdated says whether the destination had an older version of the file, which a mirror replaces.
func (x *index) isOutdated(path string) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.outdated[path]
}

// list returns a directory's entries by name. One that does not exist is empty.
func (x *index) list(ctx context.Context, dir string) (map[string]remote.Entry, error) {
	x.mu.Lock()
	once := x.directories[dir]
	if once == nil {
		once = sync.OnceValues(func() (map[string]remote.Entry, error) { return x.listNow(ctx, dir) })
		x.directories[dir] = once
	}
	x.mu.Unlock()
	return once()
}

func (x *index) listNow(ctx context.Context, dir string) (map[string]remote.Entry, error) {
	if dir != "." {
		// A new mirror then costs one request, however many folders the source has.
		above, err := x.list(ctx, path.Dir(dir))
		if _, exists := above[path.Base(dir)]; err != nil || !exists {
			return nil, err
		}
	}
	location, err := upload.Locate(x.to, strings.TrimPrefix(dir+"/", "./"))
	if err != nil {
		return nil, err
	}
	entries := map[string]remote.Entry{}
	err = x.lister.List(ctx, location, func(entry remote.Entry) error {
		entries[entry.Name] = entry
		return nil
	})
	if remote.Is(err, remote.Missing) {
		return nil, nil
	}
	return entries, err
}
