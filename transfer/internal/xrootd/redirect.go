package xrootd

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	maxRedirects = 16
	// maxReplicas is how many data servers are tried for one request.
	maxReplicas = 3
	// maxWait is how long a request may be kept waiting here. A redirector takes some seconds to
	// look for a file. A longer wait, as for one on tape, is left to the engine, which frees the stream.
	maxWait = 12 * time.Second
)

// A target is a file's name as requests give it: a path, and then parameters after a "?".
type target struct {
	path       string
	parameters []string
}

// targetOf takes root://host/data and root://host//data alike for the absolute path.
func targetOf(u *url.URL) (target, error) {
	if strings.ContainsAny(u.Path, "?\x00\r\n") {
		return target{}, remote.Errorf(remote.Unusable, "XRootD cannot name a file with a question mark or a control character")
	}
	return target{path: path.Join("/", u.Path)}.with(u.RawQuery), nil
}

func (t target) with(parameters string) target {
	if parameters != "" {
		t.parameters = append(slices.Clip(t.parameters), parameters)
	}
	return t
}

func (t target) String() string {
	if len(t.parameters) == 0 {
		return t.path
	}
	return t.path + "?" + strings.Join(t.parameters, "&")
}

// A requestMaker makes a request for a file's name, to which each redirect may add parameters.
type requestMaker func(name string) request

// about makes requests whose data is only the name.
func about(r request) requestMaker {
	return func(name string) request {
		r.data = name
		return r
	}
}

// call is start for a short reply.
func (c *conn) call(ctx context.Context, u *url.URL, makeRequest requestMaker) ([]byte, error) {
	rep, err := c.start(ctx, u, makeRequest)
	if err != nil {
		return nil, err
	}
	return rep.readAll()
}

// start takes a request about u to the server that answers it. If a data
// server fails, the redirector is asked for another. The caller closes the reply.
func (c *conn) start(ctx context.Context, u *url.URL, makeRequest requestMaker) (*reply, error) {
	name, err := targetOf(u)
	if err != nil {
		return nil, err
	}
	var tried []string
	var firstErr error
	for asked := name; ; asked = name.with("tried=" + strings.Join(tried, ",")) {
		entry, err := c.entrySession(ctx)
		if err != nil {
			return nil, err
		}
		rep, server, err := c.follow(ctx, entry, asked, makeRequest)
		if err == nil || ctx.Err() != nil {
			return rep, err
		}
		if server == entry.address || remote.IsError(err) && !remote.Is(err, remote.Faulty) {
			// That there is no other replica says less than why the first one failed.
			return nil, cmp.Or(firstErr, err)
		}
		firstErr = cmp.Or(firstErr, dataServerError(server, err))
		host, _, _ := net.SplitHostPort(server)
		tried = append(tried, host)
		if len(tried) == maxReplicas {
			return nil, firstErr
		}
	}
}

// dataServerError keeps the failure of one data server from passing for that of the path to all of them.
func dataServerError(address string, err error) error {
	if remote.IsError(err) {
		return fmt.Errorf("data server %s: %w", address, err)
	}
	return remote.Errorf(remote.Faulty, "data server %s: %w", address, err)
}

// follow obeys redirects and short waits. It also returns the address of the last server that it turned to.
func (c *conn) follow(ctx context.Context, s *session, name target, makeRequest requestMaker) (*reply, string, error) {
	var waited time.Duration
	asked := name
	for redirects := 0; redirects <= maxRedirects; {
		r := makeRequest(asked.String())
		rep, err := s.start(ctx, r)
		if err != nil || rep.isData() {
			return rep, s.address, err
		}
		number, text, err := rep.notice()
		rep.Close()
		switch {
		case err != nil:
			return nil, s.address, err
		case rep.status == statusError:
			return nil, s.address, serverError(number, text)
		case rep.status == statusWait:
			wait := max(time.Second, time.Duration(number)*time.Second)
			waited += wait
			// A data server that delays a reader is staging the file.
			isStaging := !s.redirector && r.code == codeOpen && wire.Uint16(r.parameters[2:])&openRead != 0
			if waited > maxWait || isStaging {
				cause := fmt.Errorf("the server asks for a wait of %v: %s", wait, withoutQueries(text))
				return nil, s.address, &remote.Error{Kind: remote.NotReady, RetryAfter: wait, Err: cause}
			}
			if !delay.For(ctx, wait) {
				return nil, s.address, context.Cause(ctx)
			}
		case rep.status == statusRedirect:
			redirects++
			address, parameters := redirectTarget(number, text)
			asked = name.with(parameters)
			if s, err = c.sessionAt(ctx, address, s); err != nil {
				return nil, address, err
			}
		default:
			return nil, s.address, remote.Errorf(remote.Unusable, "the server answered with the unknown status %d", rep.status)
		}
	}
	return nil, s.address, remote.Errorf(remote.Faulty, "the request was redirected more than %d times", maxRedirects)
}

// redirectTarget reads "host?parameters?token", of which the last two parts are optional.
func redirectTarget(port int32, text string) (address, parameters string) {
	host, rest, _ := strings.Cut(text, "?")
	parameters, _, _ = strings.Cut(rest, "?")
	portText := model.DefaultPort("root")
	if port > 0 {
		portText = strconv.Itoa(int(port))
	}
	return net.JoinHostPort(strings.Trim(host, "[]"), portText), strings.TrimPrefix(parameters, "&")
}
