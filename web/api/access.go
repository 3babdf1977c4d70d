package api

import (
	"strings"
	"time"

	"github.com/sluice/sluice/model"
)

// A Role is what a token may do.
type Role string

const (
	// Viewer reads everything, and changes nothing.
	Viewer Role = "viewer"
	// Author manages the datasets and jobs of one account.
	Author Role = "author"
	// Admin does anything, and so can run any command as the daemon's user.
	Admin Role = "admin"
	// Worker reads one job and leases its tasks.
	Worker Role = "worker"
)

// A Grant is what a token stands for.
type Grant struct {
	Role Role `json:"role" enum:"viewer,author,admin,worker"`
	// Account says whose it is. An author's tokens share their account's datasets, jobs and quota.
	Account string `json:"account,omitempty"`
	// Job is a worker's job.
	Job string `json:"job,omitempty"`
}

// A TokenRequest asks for a token, which lasts until it is revoked unless Lifetime is set.
type TokenRequest struct {
	Grant
	Lifetime model.Duration `json:"lifetime,omitempty"`
	// NewAccount confirms an author's account whose name looks like a mistyping of another's.
	NewAccount bool `json:"new_account,omitempty"`
}

// A Token is a token's record. Only the reply that creates it holds Secret.
type Token struct {
	ID int64 `json:"id"`
	Grant
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"`
	Secret  string    `json:"secret,omitempty"`
}

// A Caller is who made a request, and what the site offers them.
type Caller struct {
	Grant
	Quota     model.Bytes `json:"quota,omitempty"`
	Templates []Template  `json:"templates"`
	Keys      AllowedKeys `json:"keys"`
	// Fixed says that the site is a `sluice run`, which takes no new datasets or jobs.
	Fixed bool `json:"fixed,omitempty"`
}

// A Session is a browser's sign-in. Its cookie is enough to read. A request
// that changes anything must also carry Proof in ProofHeader, because browsers
// send a host's cookies to all of its ports.
type Session struct {
	Proof string `json:"proof"`
}

// ProofHeader carries a Session's Proof.
const ProofHeader = "Sluice-Proof"

// SignInLink returns a link to the dashboard of the daemon at a URL, which signs in with a token.
// The token is in the fragment, which browsers send to no server.
func SignInLink(url, secret string) string { return strings.TrimSuffix(url, "/") + "/#token=" + secret }
