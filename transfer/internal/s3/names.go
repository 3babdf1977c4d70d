package s3

import (
	"context"
	"hash/maphash"
	"strings"
	"sync"
	"time"
)

// Before each upload the engine asks whether the name is taken, which for a small
// object doubles the requests. One listing answers that for a whole directory.
//
// A listing goes stale. It is used only on a store that has been seen to refuse a
// conditional write, so that an object which has appeared since is still never replaced.

const (
	// lookupsPerPage is how many lookups must have been made in a directory for each page that is spent on listing it.
	lookupsPerPage = 16
	maxListedPages = 50
	maxListingAge  = 30 * time.Second
	// maxDirectories bounds the memory of a job that writes each file to a directory of its own.
	maxDirectories = 64
)

var nameSeed = maphash.MakeSeed()

// takenNames knows which keys may exist in the directories that are being uploaded to. It is safe for concurrent use.
type takenNames struct {
	mu          sync.Mutex
	directories map[string]*directory
}

type directory struct {
	// keys holds the hash of every key that has been listed or asked about, since an upload follows the question.
	keys    map[uint64]struct{}
	lookups int
	// triedAt is when the latest listing began, and listedAt when the latest whole one did.
	triedAt, listedAt time.Time
}

func prefixOf(key string) string { return key[:strings.LastIndexByte(key, '/')+1] }

// lookUp says whether a key is known to be free, and counts it as taken from now on.
// If pages is not zero, the caller should list up to that many pages of its directory.
func (n *takenNames) lookUp(key string, mayList bool) (isFree bool, dir *directory, pages int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	dir = n.directories[prefixOf(key)]
	if dir == nil {
		if len(n.directories)%maxDirectories == 0 {
			n.directories = map[string]*directory{}
		}
		dir = &directory{keys: map[uint64]struct{}{}}
		n.directories[prefixOf(key)] = dir
	}
	if len(dir.keys) > maxListedPages*fullPage {
		return false, dir, 0
	}
	hash := maphash.String(nameSeed, key)
	_, mayExist := dir.keys[hash]
	dir.keys[hash] = struct{}{}
	dir.lookups++
	if mayList && dir.lookups >= lookupsPerPage && time.Since(dir.triedAt) > maxListingAge/2 {
		dir.triedAt = time.Now()
		pages = min(maxListedPages, dir.lookups/lookupsPerPage)
	}
	return !mayExist && time.Since(dir.listedAt) < maxListingAge, dir, pages
}

// isKnownFree says whether a key is free, where that can be told without asking about it.
func (c *conn) isKnownFree(ctx context.Context, key string) bool {
	names := &c.bucket.names
	isFree, dir, pages := names.lookUp(key, c.bucket.enforcesConditions.Load())
	began := time.Now()
	for token := ""; pages > 0; pages-- {
		page, err := c.listPage(ctx, prefixOf(key), token, fullPage)
		if err != nil {
			break // Each name is then asked about.
		}
		names.mu.Lock()
		for _, object := range page.Contents {
			dir.keys[maphash.String(nameSeed, object.Key)] = struct{}{}
		}
		if !page.IsTruncated {
			dir.listedAt = began
			pages = 0
		}
		names.mu.Unlock()
		token = page.NextContinuationToken
	}
	return isFree
}
