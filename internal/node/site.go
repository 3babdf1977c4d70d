package node

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/internal/node/protocol"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

const (
	// farewellTimeout is how long a node that is leaving waits for the site to have read that.
	farewellTimeout = 2 * time.Second
	// reconnectDelay keeps a node from hammering a site that takes its connections and drops them.
	reconnectDelay = 100 * time.Millisecond
)

// A siteLink makes a node's calls to its site.
type siteLink struct {
	client *client.Client
	job    string
	id     string
}

// call makes one call, whose body may be nil. The caller closes the reply.
func (s siteLink) call(ctx context.Context, name string, header http.Header, body io.Reader) (io.ReadCloser, error) {
	if header == nil {
		header = http.Header{}
	}
	header.Set(protocol.NodeHeader, s.id)
	return s.client.NodeCall(ctx, s.job, name, header, body)
}

// ignoreEnd takes the site's word that the job has ended for no error.
func ignoreEnd(err error) error {
	if errors.Is(err, api.ErrLeaseLost) || errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// setup waits for a site that says that it is not ready. One that does not answer at all
// is reported at once, since this machine may have no route to it.
func (s siteLink) setup(ctx context.Context) (protocol.Setup, error) {
	var noAnswer error
	answered := false
	setup, err := client.RetryWhileUnreachable(ctx, func() (setup protocol.Setup, err error) {
		reply, err := s.call(ctx, protocol.CallSetup, nil, nil)
		if _, isProblem := errors.AsType[*api.Problem](err); isProblem {
			answered = true
		} else if errors.Is(err, client.ErrUnreachable) && !answered {
			noAnswer = fmt.Errorf("%w; a node needs a route to the machine that runs Sluice", err)
			return setup, nil
		}
		if err != nil {
			return setup, err
		}
		defer reply.Close()
		err = gob.NewDecoder(reply).Decode(&setup)
		return setup, err
	})
	return setup, errors.Join(err, noAnswer)
}

// A siteEvent is orders, or a fatal error, or else a change of the connection, which is nil if it has ended.
type siteEvent struct {
	orders     *protocol.Orders
	fatal      error
	connection *connection
}

// A connection is one to the site. Only the work loop sends on it.
type connection struct {
	stream   io.ReadWriteCloser
	patience time.Duration
	// closed is closed once nothing more can be read.
	closed chan struct{}
}

// send ends the connection if it fails, which its reader then reports.
func (c *connection) send(report protocol.Report) {
	stall := time.AfterFunc(c.patience, func() { _ = c.stream.Close() })
	defer stall.Stop()
	if json.NewEncoder(c.stream).Encode(report) != nil {
		_ = c.stream.Close()
	}
}

// awaitClose gives the site time to read a last report, which closing with orders unread could discard.
func (c *connection) awaitClose() {
	select {
	case <-c.closed:
	case <-time.After(farewellTimeout):
	}
}

// stayConnected connects again whenever the connection ends, until ctx does or the site refuses. It then closes done.
func (s siteLink) stayConnected(ctx context.Context, setup protocol.Setup) (events <-chan siteEvent, done <-chan struct{}) {
	// There is room for the last orders, which arrive while nobody is taking them.
	queue := make(chan siteEvent, 64)
	ended := make(chan struct{})
	post := func(event siteEvent) {
		select {
		case queue <- event:
		case <-ctx.Done():
		}
	}
	go func() {
		defer close(ended)
		for ctx.Err() == nil {
			c, err := client.RetryWhileUnreachable(ctx, func() (*connection, error) { return s.connect(ctx, setup) })
			if err != nil {
				post(siteEvent{fatal: err})
				return
			}
			post(siteEvent{connection: c})
			c.read(ctx, post)
			post(siteEvent{})
			delay.For(ctx, reconnectDelay)
		}
	}()
	return queue, ended
}

func (s siteLink) connect(ctx context.Context, setup protocol.Setup) (*connection, error) {
	header := http.Header{}
	header.Set("Connection", "Upgrade")
	header.Set("Upgrade", protocol.Version)
	header.Set(protocol.SetupHeader, setup.Version)
	// The connection outlives the context of the request that has made it.
	asking, cancel := context.WithTimeout(ctx, setup.LostAfter)
	defer cancel()
	reply, err := s.call(asking, protocol.CallConnect, header, nil)
	if errors.Is(err, context.DeadlineExceeded) {
		err = model.Mark(client.ErrUnreachable, fmt.Errorf("the site at %s does not answer", s.client.URL()))
	}
	if err != nil {
		return nil, err
	}
	stream, upgraded := reply.(io.ReadWriteCloser)
	if !upgraded {
		_ = reply.Close()
		return nil, errors.New("the connection to the site was not upgraded: let any proxy pass on the Upgrade header")
	}
	return &connection{stream: stream, patience: setup.LostAfter, closed: make(chan struct{})}, nil
}

// read posts orders until the connection ends, or the site has been silent for too long.
func (c *connection) read(ctx context.Context, post func(siteEvent)) {
	defer close(c.closed)
	hangUp := func() { _ = c.stream.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	silence := time.AfterFunc(c.patience, hangUp)
	defer silence.Stop()
	decoder := gob.NewDecoder(c.stream)
	for {
		var orders protocol.Orders
		if decoder.Decode(&orders) != nil {
			return
		}
		silence.Reset(c.patience)
		post(siteEvent{orders: &orders})
	}
}

// ClaimUpload implements upload.ClaimStore, with the site's journal. Ctx must carry the task's token.
func (s siteLink) ClaimUpload(
	ctx context.Context, _ model.JobID, name string, decide func(model.UploadClaim) (model.UploadClaim, error),
) error {
	token, _ := ctx.Value(tokenKey{}).(string)
	request := protocol.ClaimRequest{Token: token, Name: []byte(name)}
	// Most names are free, so the first try assumes that. A refusal counts only once the site has confirmed what it was based on.
	for {
		next, refusal := decide(request.Seen)
		if refusal != nil {
			next = request.Seen
		}
		request.Next = next
		reply, err := client.RetryWhileUnreachable(ctx, func() (protocol.ClaimReply, error) { return s.claim(ctx, request) })
		if err != nil {
			return err
		}
		if reply.Found == request.Seen {
			return refusal
		}
		request.Seen = reply.Found
	}
}

type tokenKey struct{}

func (s siteLink) claim(ctx context.Context, request protocol.ClaimRequest) (reply protocol.ClaimReply, err error) {
	text, _ := json.Marshal(request) // Numbers and bytes always marshal.
	body, err := s.call(ctx, protocol.CallClaim, nil, bytes.NewReader(text))
	if err != nil {
		return reply, err
	}
	defer body.Close()
	err = json.NewDecoder(body).Decode(&reply)
	return reply, model.Mark(client.ErrUnreachable, err)
}
