package dispatch

import (
	"archive/tar"
	"bufio"
	"crypto/sha256"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/node/protocol"
	"github.com/sluice/sluice/internal/outputs"
	"github.com/sluice/sluice/model"
)

var (
	// ErrNotReady says that a call may succeed if it is made again soon.
	ErrNotReady = errors.New("the job is starting or stopping")

	errClosed = model.Mark(ErrNotReady, errors.New("the job is ending"))
)

// Serve answers one of a node's calls. If it returns an error, it has written nothing.
// Allowed says whether the caller's token is still good, and is called for as long as a connection lasts.
func (d *Dispatcher) Serve(call string, w http.ResponseWriter, r *http.Request, allowed func() bool) error {
	switch call {
	case protocol.CallSetup:
		setup, err := d.setup()
		if err == nil {
			_ = gob.NewEncoder(w).Encode(setup) // This fails only if the node has gone.
		}
		return err
	case protocol.CallCode:
		return d.sendCode(w)
	case protocol.CallConnect:
		return d.connect(w, r, allowed)
	case protocol.CallResult:
		return d.takeResult(w, r)
	case protocol.CallClaim:
		return d.claimUpload(w, r)
	default:
		return model.Mark(model.ErrNotFound, fmt.Errorf("nodes have no call %q", call))
	}
}

func (d *Dispatcher) setup() (protocol.Setup, error) {
	shared, listed := d.site.Shared()
	if !listed {
		return protocol.Setup{}, ErrNotReady
	}
	setup := d.options.Setup
	setup.Job = d.job
	setup.Job.JobSpec = d.job.Redacted()
	if d.nodesFetch() {
		setup.Job.UploadTo = string(model.URL(d.job.UploadTo).WithoutPassword())
	}
	setup.SiteID = d.site.ID
	setup.PassesOutput = d.output.Stdout != nil || d.output.Stderr != nil
	setup.Shared = map[string][]model.File{}

	j := setup.Job
	version := sha256.New()
	fmt.Fprintf(version, "%s %d %q %q %q %q %q\n", d.site.ID, j.ID, j.FetchOn, j.Command, j.Shell, j.WorkDir, j.Parameters)
	fmt.Fprintf(version, "%q %q %t %t %t %q\n",
		j.OutputTemplates(), j.UploadTo, j.Overwrite, j.HashInputs, setup.PassesOutput, d.options.Code)
	for _, name := range slices.Sorted(maps.Keys(shared)) {
		setup.Shared[name] = d.filesForNode(shared[name])
		for _, f := range shared[name] {
			fmt.Fprintln(version, name, f.ID, f.Revision)
		}
	}
	setup.Version = fmt.Sprintf("%x", version.Sum(nil))
	return setup, nil
}

// sendCode sends the programs, scripts and other dependencies that lie in the working directory.
func (d *Dispatcher) sendCode(w http.ResponseWriter) error {
	byName := map[string]protocol.Item{}
	for _, code := range d.options.Code {
		name := outputs.Relative(filepath.Clean(code.Location), d.job.WorkDir)
		if !filepath.IsLocal(name) && code.Location != d.job.WorkDir {
			continue
		}
		info, err := os.Stat(code.Location)
		items := []protocol.Item{{Name: name, Path: code.Location, Info: info}}
		if err == nil && info.IsDir() {
			// Hidden files do not count as code, and the site's own directory is usually one.
			isHidden := func(path string) bool { return filepath.Base(path)[0] == '.' || path == d.siteDir() }
			items, err = protocol.Gather(nil, outputs.Relative(code.Location+"/", d.job.WorkDir), code.Location, isHidden)
		}
		if err != nil {
			return model.Invalidf("send the job's code to a node: %w", err)
		}
		for _, item := range items {
			byName[item.Name] = item
		}
	}
	archive := tar.NewWriter(patientWriter{w, d.options.Setup.LostAfter})
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if byName[name].Write(archive) != nil {
			// The node must not take what has been sent for the whole.
			panic(http.ErrAbortHandler)
		}
	}
	_ = archive.Close() // This fails only if the node has gone.
	return nil
}

// siteDir is the site's directory, which holds the job's folder two levels down.
func (d *Dispatcher) siteDir() string { return filepath.Dir(filepath.Dir(d.site.Dir)) }

// connect takes over the request's connection, and serves it until the node or the job ends.
func (d *Dispatcher) connect(w http.ResponseWriter, r *http.Request, allowed func() bool) error {
	setup, err := d.setup()
	switch {
	case err != nil:
		return err
	case r.Header.Get("Upgrade") != protocol.Version:
		return model.Invalidf("this site speaks %s to its nodes: run the same version of Sluice on both", protocol.Version)
	case r.Header.Get(protocol.SetupHeader) != setup.Version:
		return model.Mark(model.ErrConflict, errors.New("the job has changed since this worker started: start it again"))
	}
	d.mu.Lock()
	open := d.IsOpen()
	if open {
		d.serving.Add(1)
	}
	d.mu.Unlock()
	if !open {
		return errClosed
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		d.serving.Done()
		return model.Invalidf("a node's connection needs HTTP/1.1: %w", err)
	}
	// The handler returns, so that its deep stack is not kept for each of thousands of nodes.
	go func() {
		defer d.serving.Done()
		// If this fails, so does the first read.
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", protocol.Version)
		d.serve(conn, allowed)
	}()
	return nil
}

// heldByCaller returns the task with a token, if the node that has made a request holds it.
func (d *Dispatcher) heldByCaller(r *http.Request, token string) (*task, *node, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n := d.byID[r.Header.Get(protocol.NodeHeader)]
	if n == nil {
		// It has yet to connect again, after a restart or an absence.
		return nil, nil, ErrNotReady
	}
	t := d.board.heldBy(n, token)
	switch {
	case t != nil:
		return t, n, nil
	case d.detached || !d.IsOpen():
		return nil, nil, errClosed
	}
	d.board.forget(n, token)
	return nil, nil, model.Mark(model.ErrConflict, errors.New("the task is no longer this node's"))
}

func (d *Dispatcher) takeResult(w http.ResponseWriter, r *http.Request) error {
	body := bufio.NewReader(patientReader{r.Body, w, d.options.Setup.LostAfter})
	var result protocol.Result
	decoder := json.NewDecoder(io.LimitReader(body, protocol.MaxReport))
	if err := decoder.Decode(&result); err != nil {
		return model.Invalidf("read a node's result: %w", err)
	}
	t, n, err := d.heldByCaller(r, result.Token)
	if err != nil {
		return err
	}
	arrived := delivery{result: result, from: n, parcel: io.MultiReader(decoder.Buffered(), body), taken: make(chan error, 1)}
	t.attempt.deliver(arrived)
	select {
	case err = <-arrived.taken:
	case <-t.attempt.ended:
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(d.options.Setup.LostAfter))
	return model.Mark(ErrNotReady, err)
}

// errClaimChanged leaves a claim as it is.
var errClaimChanged = errors.New("the claim has changed")

func (d *Dispatcher) claimUpload(w http.ResponseWriter, r *http.Request) error {
	var request protocol.ClaimRequest
	if err := json.NewDecoder(io.LimitReader(r.Body, protocol.MaxInline)).Decode(&request); err != nil {
		return model.Invalidf("read a node's claim: %w", err)
	}
	if d.job.UploadTo == "" {
		return model.Invalidf("job %q uploads nothing", d.job.Name)
	}
	if _, _, err := d.heldByCaller(r, request.Token); err != nil {
		return err
	}
	var reply protocol.ClaimReply
	err := d.options.Claims.ClaimUpload(r.Context(), d.job.ID, string(request.Name),
		func(found model.UploadClaim) (model.UploadClaim, error) {
			if reply.Found = found; found != request.Seen {
				return found, errClaimChanged
			}
			return request.Next, nil
		})
	if err != nil && !errors.Is(err, errClaimChanged) {
		return err
	}
	_ = json.NewEncoder(w).Encode(reply) // This fails only if the node has gone.
	return nil
}

// A patientReader lets a request's body take as long as it needs, while it keeps arriving.
type patientReader struct {
	body     io.Reader
	reply    http.ResponseWriter
	patience time.Duration
}

func (r patientReader) Read(p []byte) (int, error) {
	_ = http.NewResponseController(r.reply).SetReadDeadline(time.Now().Add(r.patience)) // If this fails, so does the read.
	return r.body.Read(p)
}

// A patientWriter does the same for a reply.
type patientWriter struct {
	reply    http.ResponseWriter
	patience time.Duration
}

func (w patientWriter) Write(p []byte) (int, error) {
	_ = http.NewResponseController(w.reply).SetWriteDeadline(time.Now().Add(w.patience)) // If this fails, so does the write.
	return w.reply.Write(p)
}
