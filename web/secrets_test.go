package web_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// filesWith returns the modes of the files under a folder that hold some text.
func filesWith(t *testing.T, dir, text string) (modes []fs.FileMode) {
	t.Helper()
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if content, _ := os.ReadFile(path); err == nil && strings.Contains(string(content), text) {
			modes = append(modes, info.Mode())
		}
		return nil
	})
	return modes
}

func TestAnAuthorStoresRotatesAndDeletesACredential(t *testing.T) {
	t.Parallel()
	server := testbed.Nginx(t, `if ($http_authorization != "Bearer hush-right") { return 401; }`)
	server.Write(t, "secret", []byte("x"))
	s := apitest.Serve(t, apitest.AllowLoopback+"  datasets: ['ann/*']\n")
	ann, bob := s.Grant(api.Author, "ann"), s.Grant(api.Author, "bob")
	var shown string
	store := func(token string) {
		shown += ann.Send(200, "PUT /credentials", fmt.Sprintf(`{"origin": %q, "token": %q}`, server.URL, token))
	}
	datasets := 0
	wantAccess := func(c *apitest.Caller, want bool) {
		t.Helper()
		datasets++
		c.NewDataset(fmt.Sprint(datasets), server.URL)
		d := awaitListing(t, c, fmt.Sprint(datasets))
		shown += d.Error
		if (d.Files == 1) != want {
			t.Fatalf("dataset %d is %+v", datasets, d.DatasetStatus)
		}
	}
	store("hush-wrong")
	wantAccess(ann, false)
	store("hush-right\n")
	wantAccess(ann, true)
	wantAccess(bob, false)
	wantAccess(s.Admin, false)
	bob.Send(403, "POST /jobs", `{"name": "j", "datasets": ["ann:2"], "lease": true}`, "its owner has stored")
	bob.Send(200, "GET /credentials", "", `"items":[]`)
	bob.Send(404, "DELETE /credentials?origin="+server.URL, "")
	shown += s.Log()

	s.Stop()
	s.Start()
	ann = s.As(ann.Token)
	wantAccess(ann, true)
	shown += ann.Send(200, "GET /credentials", "", `"has":["token"]`)
	if modes := filesWith(t, s.Dir, "hush-"); len(modes) != 1 || modes[0] != 0o600 {
		t.Errorf("the secret is in files with the modes %v", modes)
	}
	ann.Send(204, "DELETE /credentials?origin="+server.URL, "")
	wantAccess(ann, false)
	for field, body := range map[string]string{
		"origin":      `{"origin": "https://ann:hush@example.org/x", "token": "hush"}`,
		"password":    `{"origin": "https://example.org"}`,
		"user":        `{"origin": "https://example.org", "password": "hush"}`,
		"token":       `{"origin": "https://example.org", "token": "hush\r\nX: y"}`,
		"key":         `{"origin": "sftp://example.org", "key": "hush"}`,
		"certificate": `{"origin": "https://example.org", "certificate": "hush"}`,
	} {
		shown += ann.Refused(422, field, "PUT /credentials", body).Detail
	}
	if shown += s.Log(); strings.Contains(shown, "hush") || len(filesWith(t, s.Dir, "hush-")) > 0 {
		t.Errorf("a secret is left on the disk, or is in %s", shown)
	}
}

func TestAJobOnASharedDatasetStopsWhenItsCredentialIsWithdrawn(t *testing.T) {
	t.Parallel()
	source := apitest.Source(t, 3, 2)
	allowing := func(accounts string) string {
		return fmt.Sprintf("authors: {datasets: [d]}\ncredentials: [{origin: %q, user: u, password: p, accounts: [%s]}]", source, accounts)
	}
	s := apitest.Serve(t, allowing("ann, bob"))
	ann, bob := s.Grant(api.Author, "ann"), s.Grant(api.Author, "bob")
	s.Admin.NewDataset("d", source)
	ann.NewJob("j", "d", `"lease": true`)
	bob.NewJob("j", "d", `"lease": true`)
	s.Reload(allowing("ann"))
	bob.Send(200, "POST /jobs/j/leases", `{"wait": 0}`, `"answer":"wait"`, `"state":"paused"`)
	bob.Send(403, "POST /jobs/j/resume", "", "may not use")
	ann.TakeLease("j", 0)
}

func TestAnAuthorUploadsOnlyWithACredentialThatIsMeantForIt(t *testing.T) {
	t.Parallel()
	server := testbed.Vsftpd(t, testbed.VsftpdOptions{Password: "hush", Writable: true})
	origin := "ftp://" + server.Address
	config := func(uploads bool) string {
		return apitest.AllowLoopback + "outputs: $HERE/out\ntemplates: {copy: {command: [cat], stdout: '{out}/{/}'}}\n" +
			fmt.Sprintf("credentials: [{origin: %q, user: ftp, password: hush, accounts: [ann], uploads: %v}]", origin, uploads)
	}
	s := apitest.Serve(t, config(false))
	ann := s.Grant(api.Author, "ann")
	ann.NewDataset("d", apitest.Source(t, 1, 2))
	job := func(name, to string) string {
		return fmt.Sprintf(`{"name": %q, "datasets": ["d"], "template": "copy", "upload_to": %q, "paused": true}`, name, to)
	}
	for to, says := range map[string]string{
		origin + "/x/": "only for reading", "file://" + s.Dir: "daemon's own disk", "ftp://127.0.0.2/": "not at a public address",
	} {
		apitest.MustContain(t, ann.Refused(403, "upload_to", "POST /jobs", job("refused", to)).Detail, says)
	}
	finish := func(name string, want model.JobState) {
		t.Helper()
		ann.Send(200, "POST /jobs/"+name+"/resume", "")
		ann.AwaitEnd(name, want)
		if _, err := os.Stat(filepath.Join(server.Dir, name, "00")); (err == nil) != (want == model.JobDone) {
			t.Errorf("the upload of %s: %v", name, err)
		}
	}
	ann.Send(200, "PUT /credentials", fmt.Sprintf(`{"origin": %q, "user": "ftp", "password": "hush"}`, origin))
	for _, name := range []string{"own", "deleted", "sites"} {
		ann.Send(201, "POST /jobs", job(name, origin+"/"+name+"/"))
	}
	finish("own", model.JobDone)
	ann.Send(204, "DELETE /credentials?origin="+origin, "")
	finish("deleted", model.JobFailed)
	s.Reload(config(true))
	finish("sites", model.JobDone)
}

func TestASignedWebhookIsDeliveredThoughTheDaemonRestarts(t *testing.T) {
	t.Parallel()
	var accepting atomic.Bool
	requests := make(chan apitest.Reply, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		status := http.StatusNoContent
		if !accepting.Load() {
			w.Header().Set("Location", "/elsewhere")
			status = http.StatusFound
		}
		w.WriteHeader(status)
		requests <- apitest.Reply{Status: status, Header: r.Header, Body: string(body)}
	}))
	defer receiver.Close()
	s := apitest.Serve(t, "accounts: {ann: {networks: [127.0.0.1]}}")
	ann, bob := s.Grant(api.Author, "ann"), s.Grant(api.Author, "bob")
	secret := apitest.Decode[api.WebhookSecret](t, ann.Send(201, "POST /webhook-secret", "")).Secret
	job := func(webhook string) string {
		return fmt.Sprintf(`{"name": "j", "datasets": ["d"], "lease": true, "webhook": %q}`, webhook)
	}
	awaitError := func(c *apitest.Caller, phrase string) {
		t.Helper()
		testbed.Await(t, "the job says "+phrase, func() bool { return strings.Contains(c.Send(200, "GET /jobs/j", ""), phrase) })
	}

	// A name can be judged only when it has been resolved.
	bob.Send(201, "POST /datasets", `{"name": "d"}`)
	bob.Refused(403, "webhook", "POST /jobs", job(receiver.URL))
	bob.Refused(422, "webhook", "POST /jobs", job("ftp://example.org/"))
	bob.Send(201, "POST /jobs", job(strings.Replace(receiver.URL, "127.0.0.1", "localhost", 1)))
	awaitError(bob, "given up")

	ann.NewDataset("d", apitest.Source(t, 1, 2))
	shown := ann.Send(201, "POST /jobs", job(receiver.URL+"/hush"))
	report(ann, "j", ann.TakeLease("j", 0), api.Succeeded)
	awaitError(ann, "answered 302")
	ann.Send(204, "DELETE /jobs/j", "")
	shown += s.Log()
	s.Stop()
	accepting.Store(true)
	s.Start()

	key, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	ids := map[string]bool{}
	for delivered := false; !delivered; {
		r := <-requests
		delivered = r.Status == http.StatusNoContent
		ids[r.Header.Get("Webhook-Id")] = true
		signature := hmac.New(sha256.New, key)
		fmt.Fprintf(signature, "%s.%s.%s", r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"), r.Body)
		if got := r.Header.Get("Webhook-Signature"); got != "v1,"+base64.StdEncoding.EncodeToString(signature.Sum(nil)) {
			t.Errorf("the signature of %s is %q", r.Body, got)
		}
		apitest.MustContain(t, r.Body, `"type":"job.done"`, `"job":"j","owner":"ann"`, `"tasks":{"total":1,"done":1,"failed":0}`)
	}
	if len(ids) != 1 || strings.Contains(shown, "hush") {
		t.Errorf("the IDs are %v, or the URL's path is in %s", ids, shown)
	}
}
