package scheduler

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	// recallBatch is the most files in one call to the transfer pool, whose answers are all taken together.
	recallBatch = 200
	// gatherDelay is how long recalls and releases wait for others, so that they go in bulk.
	gatherDelay = 200 * time.Millisecond
)

// A recaller carries out the policy's decisions about tape: it locates files, asks
// for them in bulk, polls the requests, and releases them. It belongs to the loop.
type recaller struct {
	site *services

	recalls map[model.FileID]*recall
	// foundAt has the mirror at which a fetch found a file to be on tape, until that is recalled.
	foundAt  map[model.FileID]model.URL
	datasets map[model.DatasetID]*datasetRecalls

	toLocate         []*recall // these are only descriptions, and are not in recalls
	toAsk, toRelease []*recall
	gathering        bool // a timer will send toAsk and toRelease

	requests  []*stageRequest // those with files still on tape, oldest first
	pollTimer *time.Timer
}

// A recall is one file, from the policy's Recall to its Release. Its Request is empty until the server has accepted it.
type recall struct {
	store.Recall
	size    model.Bytes
	online  bool
	dropped bool // nothing is left to do but to release it
	asks    int  // how often this process has asked for it
}

// datasetRecalls is what the recaller keeps of a dataset while jobs use it.
type datasetRecalls struct {
	calls   int             // to ask or to release, under way
	waiters []chan struct{} // for those calls to end
	// The files that were not recalled for want of consent to pay.
	unrestored      int64
	unrestoredBytes model.Bytes
}

func newRecaller(site *services) *recaller {
	return &recaller{
		site:     site,
		recalls:  map[model.FileID]*recall{},
		foundAt:  map[model.FileID]model.URL{},
		datasets: map[model.DatasetID]*datasetRecalls{},
	}
}

// adopt takes over the recalls of earlier processes. They are polled once the policy asks for their files.
func (r *recaller) adopt(saved []store.Recall) {
	for _, record := range saved {
		if older := r.recalls[record.File]; older != nil {
			r.drop(older)
		}
		c := &recall{Recall: record}
		r.recalls[record.File] = c
		r.site.policy.HasTape(record.URL.Origin())
		if record.Orphaned {
			r.drop(c)
		}
	}
}

func (r *recaller) ofDataset(id model.DatasetID) *datasetRecalls {
	if r.datasets[id] == nil {
		r.datasets[id] = &datasetRecalls{}
	}
	return r.datasets[id]
}

// tapeCheck says how a file's fetch is to treat tape.
func (r *recaller) tapeCheck(id model.FileID) transfer.TapeCheck {
	if r.site.policy.IsOnline(id) {
		return transfer.RecheckTape
	}
	return transfer.CheckTape
}

// learn takes what a fetch has found out about tape. Offline says that its file is there.
func (r *recaller) learn(fetch *transfer.Fetch, id model.FileID, urls []model.URL, offline bool) {
	location, found := fetch.Tape()
	switch {
	case !found:
	case len(urls) == 1:
		r.site.policy.HasTape(location.Origin())
	case offline: // Other files on the same mirrors may be online at any of them, so each is tried first.
		r.foundAt[id] = location
	}
}

func (r *recaller) describe(file *model.File) *recall {
	location, found := r.foundAt[file.ID]
	if !found {
		location = file.URLs[0]
	}
	delete(r.foundAt, file.ID)
	owner := r.site.datasets.byID[file.Dataset].Owner
	return &recall{Recall: store.Recall{File: file.ID, Dataset: file.Dataset, Owner: owner, URL: location}, size: max(0, file.Size)}
}

// locate has a file located at the next flush.
func (r *recaller) locate(file *model.File) {
	if r.recalls[file.ID] != nil { // An earlier process asked for it, and only a poll can tell how that stands.
		r.site.loop.post(func() { r.site.policy.Located(file.ID, false) })
		return
	}
	r.toLocate = append(r.toLocate, r.describe(file))
}

// flush sends the questions of one step together.
func (r *recaller) flush() {
	for _, batch := range inBatches(r.toLocate) {
		client := r.clientFor(batch[0])
		r.beside(func() func() {
			states := client.Locate(r.site.ctx, urlsOf(batch))
			return func() {
				for i, state := range states {
					r.located(batch[i], state)
				}
			}
		})
	}
	r.toLocate = nil
}

func (r *recaller) located(c *recall, state transfer.FileState) {
	if state.Err != nil && !state.Unanswered {
		r.site.policy.RecallFailed(c.File, fmt.Sprintf("locate %s: %v", c.URL, state.Err))
		return
	}
	// If the server will not say, the fetch finds out what is wrong.
	r.site.policy.Located(c.File, state.Locality != remote.OnTape)
}

// recall has a file asked for soon, unless an earlier process has done that.
func (r *recaller) recall(file *model.File) {
	if c := r.recalls[file.ID]; c != nil {
		r.await(c)
		return
	}
	c := r.describe(file)
	r.recalls[file.ID] = c
	r.toAsk = append(r.toAsk, c)
	r.gather()
}

func (r *recaller) gather() {
	if !r.gathering {
		r.gathering = true
		time.AfterFunc(gatherDelay, func() { r.site.loop.post(r.sendGathered) })
	}
}

func (r *recaller) sendGathered() {
	r.gathering = false
	for _, batch := range inBatches(r.toRelease) {
		r.sendRelease(batch)
	}
	for _, batch := range inBatches(slices.DeleteFunc(r.toAsk, func(c *recall) bool { return c.dropped })) {
		r.ask(batch)
	}
	r.toAsk, r.toRelease = nil, nil
}

// ask makes the request, and has its ID in the journal before anything depends on it.
func (r *recaller) ask(batch []*recall) {
	client := r.clientFor(batch[0])
	records := recordsOf(batch)
	urls := urlsOf(batch)
	r.countedCall(batch[0].Dataset, func() func() {
		ids, errs := client.Recall(r.site.ctx, urls)
		now := time.Now()
		var accepted []store.Recall
		for i := range records {
			if errs[i] == nil {
				records[i].Request = ids[i]
				records[i].Asked = now
				accepted = append(accepted, records[i])
			}
		}
		saveErr := r.write(r.site.store.SaveRecalls, accepted)
		return func() {
			if saveErr != nil {
				r.site.fail(saveErr)
			}
			for i, c := range batch {
				c.Recall = records[i]
				r.asked(c, errs[i])
			}
		}
	})
}

func (r *recaller) asked(c *recall, err error) {
	c.asks++
	switch {
	case c.dropped:
		r.drop(c) // Only now is there a request to release.
	case err == nil:
		r.await(c)
	default:
		if errors.Is(err, model.ErrNeedsRestore) {
			d := r.ofDataset(c.Dataset)
			d.unrestored++
			d.unrestoredBytes += c.size
		}
		r.fail(c, err)
	}
}

func (r *recaller) fail(c *recall, err error) {
	r.drop(c)
	r.site.policy.RecallFailed(c.File, fmt.Sprintf("recall %s: %v", c.URL, err))
}

// beside runs work on another goroutine, and then on the loop the function that work
// returns. Once the engine is closing it does neither, and the journal has the rest.
func (r *recaller) beside(work func() (then func())) {
	ctx := r.site.ctx
	if ctx.Err() != nil {
		return
	}
	r.site.helpers.Go(func() {
		if then := work(); ctx.Err() == nil {
			r.site.loop.post(then)
		}
	})
}

// clientFor allows for a dataset that has been removed, or that this process has not loaded.
func (r *recaller) clientFor(c *recall) *transfer.Client {
	if d := r.site.datasets.byID[c.Dataset]; d != nil {
		return d.client
	}
	return r.site.pool.Client(c.Owner)
}

// A batchKey is equal for the files that one call can name together.
type batchKey struct {
	dataset         model.DatasetID
	origin, request string
	online          bool
}

func (c *recall) key() batchKey { return batchKey{c.Dataset, c.URL.Origin(), c.Request, c.online} }

// inBatches keeps the order of the files within each batch.
func inBatches(recalls []*recall) (batches [][]*recall) {
	open := map[batchKey]int{}
	for _, c := range recalls {
		i, found := open[c.key()]
		if !found || len(batches[i]) == recallBatch {
			i = len(batches)
			open[c.key()] = i
			batches = append(batches, nil)
		}
		batches[i] = append(batches[i], c)
	}
	return batches
}

func urlsOf(recalls []*recall) []model.URL {
	urls := make([]model.URL, len(recalls))
	for i, c := range recalls {
		urls[i] = c.URL
	}
	return urls
}

func recordsOf(recalls []*recall) []store.Recall {
	records := make([]store.Recall, len(recalls))
	for i, c := range recalls {
		records[i] = c.Recall
	}
	return records
}
