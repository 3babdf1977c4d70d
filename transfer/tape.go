package transfer

import (
	"context"
	"errors"
	"net/url"
	"sync"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/internal/hostpool"
	"github.com/sluice/sluice/transfer/remote"
)

// The methods here take any number of files that are all on one server. They
// split them into the calls that its protocol allows, and make those at once.

// Tape says what is known of tape on a location's server.
func (c *Client) Tape(ctx context.Context, location model.URL) (tape remote.Tape, err error) {
	r, err := c.request(location)
	if err != nil {
		return tape, err
	}
	err = c.pool.hosts.Do(ctx, r, func(lease *hostpool.Lease) error {
		tape = remote.Tape{Presence: remote.TapeAbsent}
		if recaller, ok := lease.Conn.(remote.Recaller); ok {
			tape = recaller.Tape()
		}
		return nil
	})
	return tape, err
}

// Locate says where each file is.
func (c *Client) Locate(ctx context.Context, files []model.URL) []FileState {
	return c.states(ctx, files, func(call tapeCall) ([]remote.FileState, error) {
		return call.Locate(call.ctx, call.files)
	})
}

// Poll says how a request stands for each file.
func (c *Client) Poll(ctx context.Context, request string, files []model.URL) []FileState {
	return c.states(ctx, files, func(call tapeCall) ([]remote.FileState, error) {
		return call.Poll(call.ctx, request, call.files)
	})
}

func (c *Client) states(
	ctx context.Context, files []model.URL, ask func(tapeCall) ([]remote.FileState, error),
) []FileState {
	states := make([]FileState, len(files))
	errs := c.inBatches(ctx, files, func(call tapeCall) error {
		answers, err := ask(call)
		for i, answer := range answers {
			states[call.first+i].FileState = answer
		}
		return err
	})
	for i, err := range errs {
		if err != nil {
			states[i] = FileState{FileState: remote.FileState{Err: err}, Unanswered: true}
		}
	}
	return states
}

// A FileState is the answer to a question about a file.
type FileState struct {
	remote.FileState
	// Unanswered says that Err is the failure of the question, and says nothing of the file itself.
	Unanswered bool
}

// Recall asks for files to be brought online. For each it returns the ID of its request, or else an error.
func (c *Client) Recall(ctx context.Context, files []model.URL) (requests []string, errs []error) {
	requests = make([]string, len(files))
	errs = c.inBatches(ctx, files, func(call tapeCall) error {
		request, err := call.Recall(call.ctx, call.files)
		for i := range call.files {
			requests[call.first+i] = request
		}
		return err
	})
	return requests, errs
}

// Release gives up a request for some files. Pending says that they have not come online.
func (c *Client) Release(ctx context.Context, request string, files []model.URL, pending bool) error {
	errs := c.inBatches(ctx, files, func(call tapeCall) error {
		return call.Release(call.ctx, request, call.files, pending)
	})
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// A tapeCall is one try at a call about a batch of files.
type tapeCall struct {
	remote.Recaller
	ctx   context.Context
	files []*url.URL
	first int // the index of its first file among all of them
}

var errNoTape = errors.New("the server's protocol cannot recall files")

// inBatches returns for each file the error of its batch.
func (c *Client) inBatches(ctx context.Context, files []model.URL, do func(tapeCall) error) []error {
	errs := make([]error, len(files))
	tape, err := c.Tape(ctx, files[0])
	if err == nil && tape.Batch == 0 {
		err = errNoTape
	}
	if err != nil {
		for i := range errs {
			errs[i] = err
		}
		return errs
	}
	var calls sync.WaitGroup
	for first := 0; first < len(files); first += tape.Batch {
		end := min(first+tape.Batch, len(files))
		calls.Go(func() {
			err := c.callOnBatch(ctx, files[first:end], first, do)
			for i := first; i < end; i++ {
				errs[i] = err
			}
		})
	}
	calls.Wait()
	return errs
}

func (c *Client) callOnBatch(ctx context.Context, files []model.URL, first int, do func(tapeCall) error) (err error) {
	var r hostpool.Request
	urls := make([]*url.URL, len(files))
	for i, location := range files {
		if r, err = c.request(location); err != nil {
			return err
		}
		urls[i] = r.URL
	}
	return c.pool.hosts.Do(ctx, r, func(lease *hostpool.Lease) error {
		recaller, ok := lease.Conn.(remote.Recaller)
		if !ok {
			return hostpool.Local(errNoTape)
		}
		return do(tapeCall{Recaller: recaller, ctx: lease.Context(), files: urls, first: first})
	})
}
