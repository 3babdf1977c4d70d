package xrootd

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"path"
	"strings"
	"sync/atomic"

	"github.com/sluice/sluice/transfer/remote"
)

// tapeBatch is the most paths that XRootD's plug-in for staging scripts takes by default.
const tapeBatch = 48

// The options of a prepare request. To evict is an extended option, which has a field of its own.
const (
	prepareCancel = 0x01
	prepareStage  = 0x08
	prepareEvict  = 0x0001
)

// noPrepareHandler is the answer to a query of a server that has nothing to hand prepare requests to.
const noPrepareHandler = "No information found."

// tapeSigns are what the streams have seen of one server's tape.
type tapeSigns struct {
	// found says that a file has been seen to be on tape.
	found atomic.Bool
	// blindStat says that the server has begun to stage a file that it says does not exist.
	// It knows only of its disk, so any file that it calls missing may be on tape.
	blindStat atomic.Bool
}

// noteStaging follows a wait that a data server has asked of a reader.
func (c *conn) noteStaging(ctx context.Context, u *url.URL) {
	if _, err := c.localityOf(ctx, u); remote.Is(err, remote.Missing) {
		c.tape.blindStat.Store(true)
		c.tape.found.Store(true)
	}
}

// Tape implements remote.Recaller.
func (c *conn) Tape() remote.Tape {
	tape := remote.Tape{Batch: tapeBatch, ShownInListings: true}
	if c.tape.found.Load() {
		tape.Presence = remote.TapeFound
	}
	return tape
}

// locality also notes that the server has tape, if the file is there.
func (c *conn) locality(d description) remote.Locality {
	if d.flags&flagOffline == 0 || d.flags&flagDirectory != 0 {
		return remote.Online
	}
	c.tape.found.Store(true)
	return remote.OnTape
}

func (c *conn) localityOf(ctx context.Context, u *url.URL) (remote.Locality, error) {
	d, err := c.describe(ctx, u)
	return c.locality(d), err
}

// Locate implements remote.Recaller.
func (c *conn) Locate(ctx context.Context, files []*url.URL) ([]remote.FileState, error) {
	states, err := remote.EachState(files, func(u *url.URL) (remote.Locality, error) { return c.localityOf(ctx, u) })
	for i := range states {
		if remote.Is(states[i].Err, remote.Missing) && c.tape.blindStat.Load() {
			states[i].Locality = remote.OnTape
		}
		states[i].Err = nil // The download will say what is wrong.
	}
	return states, err
}

// aboutAll sends a request whose data is a line for each file, after any first line.
func (c *conn) aboutAll(ctx context.Context, r request, firstLine string, files []*url.URL) (string, error) {
	var others strings.Builder
	for _, u := range files[1:] {
		name, err := targetOf(u)
		if err != nil {
			return "", err
		}
		others.WriteString("\n" + name.String())
	}
	answer, err := c.call(ctx, files[0], func(name string) request {
		r.data = strings.TrimPrefix(firstLine+"\n"+name, "\n") + others.String()
		return r
	})
	return trimText(answer), err
}

// Recall implements remote.Recaller.
func (c *conn) Recall(ctx context.Context, files []*url.URL) (string, error) {
	id, err := c.aboutAll(ctx, request{code: codePrepare, parameters: [16]byte{prepareStage}}, "", files)
	if err == nil && (id == "" || strings.Contains(id, "\n")) {
		err = remote.Errorf(remote.Unusable, "the server gave %q for the ID of a request", id)
	}
	return id, err
}

// A prepareState is a file in the JSON with which EOS, dCache and most staging scripts answer a query.
type prepareState struct {
	Path      string
	Exists    *looseBool `json:"path_exists"`
	Online    looseBool
	Requested *looseBool
	ErrorText string `json:"error_text"`
}

// A looseBool may be written as true or as 1, in quotes or not.
type looseBool bool

func (b *looseBool) UnmarshalJSON(data []byte) error {
	word := strings.Trim(string(data), `"`)
	*b = word == "true" || word == "1"
	return nil
}

func (b *looseBool) isFalse() bool { return b != nil && !bool(*b) }

// Poll implements remote.Recaller. The protocol leaves the form of a query's answer
// to the site, so each file that the answer does not settle is asked about by itself.
func (c *conn) Poll(ctx context.Context, id string, files []*url.URL) ([]remote.FileState, error) {
	answer, err := c.aboutAll(ctx, queryRequest(queryPrepare), id, files)
	if err != nil && !remote.IsError(err) {
		return nil, err
	}
	var document struct{ Responses []prepareState }
	_ = json.Unmarshal([]byte(answer), &document)
	byPath := map[string]prepareState{}
	for _, state := range document.Responses {
		byPath[path.Join("/", state.Path)] = state
	}
	return remote.EachState(files, func(u *url.URL) (remote.Locality, error) {
		state, found := byPath[path.Join("/", u.Path)]
		switch {
		case answer == noPrepareHandler:
			return c.stageByOpening(ctx, u)
		case !found:
			locality, err := c.localityOf(ctx, u)
			if remote.Is(err, remote.Missing) {
				return c.stageByOpening(ctx, u) // Only that tells a file on tape from one that is nowhere.
			}
			return locality, err
		case bool(state.Online):
			return remote.Online, nil
		case state.ErrorText != "" || state.Exists.isFalse():
			return 0, remote.Errorf(remote.Unusable, "the site failed: %s", cmp.Or(withoutQueries(state.ErrorText), "no such file"))
		case state.Requested.isFalse():
			return remote.Forgotten, nil
		}
		return remote.OnTape, nil
	})
}

// stageByOpening is for a server that does nothing about a prepare request, or cannot say how
// one stands. Such a server stages a file when someone tries to open it, and asks them to wait.
func (c *conn) stageByOpening(ctx context.Context, u *url.URL) (remote.Locality, error) {
	file, err := c.open(ctx, u, openRead, 0)
	switch {
	case err == nil:
		file.release()
		return remote.Online, nil
	case remote.Is(err, remote.NotReady):
		return remote.OnTape, nil
	case remote.Is(err, remote.Faulty):
		return 0, remote.Errorf(remote.Unusable, "the site failed: %w", err)
	}
	return 0, err
}

// Release implements remote.Recaller.
func (c *conn) Release(ctx context.Context, id string, files []*url.URL, pending bool) error {
	if pending {
		_, err := c.aboutAll(ctx, request{code: codePrepare, parameters: [16]byte{prepareCancel}}, id, files)
		if err != nil && !remote.IsError(err) {
			return err
		}
	}
	// This follows a cancel too, since a file may have come online after the last poll.
	evict := request{code: codePrepare}
	wire.PutUint16(evict.parameters[4:], prepareEvict)
	_, err := c.aboutAll(ctx, evict, "", files)
	if pending && remote.IsError(err) || remote.Is(err, remote.Unusable) {
		return nil // Not every site lets its clients evict.
	}
	return err
}
