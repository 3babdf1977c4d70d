package http

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

// A bearer decides which token, if any, one request carries.
//
// A site's token is bound to an origin, and always sent there. The user's own
// is bound to none, so it goes only over TLS, to a server that has asked for it
// and that the user or the token itself vouches for.
type bearer struct {
	access *remote.Access
	server *server
	target *url.URL
	dav    bool
	// ambient says that the user's own token may go to target.
	ambient bool
	// wanted says that a token is to be sent, if there is one.
	wanted bool
	file   string
	token  string
	// withheld says why the user's own token was not sent to a server that asked for it.
	withheld error
}

func (c *conn) newBearer(credential remote.Credential, target *url.URL) *bearer {
	b := &bearer{access: c.access, server: c.server(target), target: target, dav: c.dav, file: credential.TokenFile}
	b.ambient = b.file == "" && !c.access.NoAmbient && target.Scheme == "https"
	b.wanted = b.file != "" || b.ambient && b.server.acceptedToken.Load() != nil
	return b
}

var tokenSyntax = regexp.MustCompile(`^[!-~]*$`)

// load reads the token anew, since another program rotates it.
func (b *bearer) load() error {
	if !b.wanted {
		return nil
	}
	var text string
	if b.ambient {
		text, b.file = discoverToken()
	}
	if b.file != "" {
		content, err := os.ReadFile(b.file)
		if len(content) == 0 && b.server.acceptedToken.Load() != nil {
			// The file may be in the middle of being rewritten.
			return remote.Errorf(remote.Expired, "the bearer token in %s has gone: renew it", b.file)
		}
		if err != nil {
			return remote.Errorf(remote.Unauthorized, "read the bearer token: %w", err)
		}
		text = string(content)
	}
	token := trimToken(text)
	if !tokenSyntax.MatchString(token) {
		return remote.Errorf(remote.Unauthorized, "%s should hold one bearer token and nothing else", b.source())
	}
	b.token, b.withheld = token, nil
	if b.ambient && token != "" && !b.belongs(token) {
		b.token = ""
		b.withheld = fmt.Errorf("your bearer token was not sent: if it is meant for %s, add that name to %s",
			b.target.Hostname(), remote.TrustVariable)
	}
	return nil
}

func trimToken(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")) }

// belongs says whether the user's own token may go to the target. An audience of
// other hosts overrules a source that the user typed, but not their list of trusted hosts.
func (b *bearer) belongs(token string) bool {
	hosts, anywhere := readClaims(token).hosts()
	return slices.Contains(hosts, strings.ToLower(b.target.Hostname())) ||
		b.access.Trusts(b.target) ||
		anywhere && b.access.WasNamed(b.target)
}

// discoverToken follows WLCG Bearer Token Discovery, and returns a token or the file that should hold one.
func discoverToken() (token, file string) {
	if token := os.Getenv("BEARER_TOKEN"); trimToken(token) != "" {
		return token, ""
	}
	name := fmt.Sprintf("bt_u%d", os.Getuid())
	files := []string{
		os.Getenv("BEARER_TOKEN_FILE"),
		remote.OwnFile(filepath.Join(cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), "/tmp"), name)),
		remote.OwnFile(filepath.Join("/tmp", name)),
	}
	for _, file := range files {
		// The search goes on past an empty file, but not past one that cannot be read.
		if content, err := os.ReadFile(file); file != "" && (err != nil || trimToken(string(content)) != "") {
			return "", file
		}
	}
	return "", cmp.Or(files...)
}

func (b *bearer) source() string { return cmp.Or(b.file, "BEARER_TOKEN") }

func (b *bearer) accepted() {
	if b.token != "" {
		b.server.acceptedToken.Store(new(b.token))
	}
}

// shouldRetry says whether a request is worth making again, with a token or a newer one.
func (b *bearer) shouldRetry(response *http.Response, sentToLogin bool) bool {
	var asks bool
	switch {
	case sentToLogin:
		asks = true
	case response.StatusCode == http.StatusUnauthorized:
		challenge := strings.ToLower(strings.Join(response.Header.Values("WWW-Authenticate"), ","))
		asks = b.dav || challenge == "" || strings.Contains(challenge, "bearer")
	case response.StatusCode == http.StatusForbidden:
		// Grid storage sends no challenge.
		asks = b.dav || isXRootD(response.Header) || b.access.Trusts(b.target)
	default:
		return false
	}
	sent := b.token
	b.wanted = b.wanted || asks && b.ambient
	return b.load() != nil || b.token != sent
}

// refused tells a token that may yet be renewed from one that is simply wrong.
func (b *bearer) refused(refusal *remote.Error) error {
	expiry := readClaims(b.token).Expiry
	saysExpired := expiry > 0 && expiry <= float64(time.Now().Unix())
	accepted := b.server.acceptedToken.Load()
	stoppedWorking := accepted != nil && *accepted == b.token && refusal.Kind == remote.Unauthorized

	state := "was refused: check its scope and audience"
	if saysExpired || stoppedWorking {
		state = "has expired: renew it"
		refusal.Kind = remote.Expired
		if b.file == "" {
			refusal.Kind = remote.Unauthorized // No renewal can reach a variable of this process.
		}
	}
	refusal.Err = fmt.Errorf("%w: the bearer token in %s %s", refusal.Err, b.source(), state)
	return refusal
}

// claims are what a JSON Web Token says of itself. Other tokens have none.
type claims struct {
	Expiry   float64         `json:"exp"`
	Audience json.RawMessage `json:"aud"` // a string or a list of them
}

func readClaims(token string) (c claims) {
	if parts := strings.Split(token, "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		if json.Unmarshal(payload, &c) != nil {
			return claims{}
		}
	}
	return c
}

// anyAudience marks a token of the WLCG profile that is meant for every server.
const anyAudience = "https://wlcg.cern.ch/jwt/v1/any"

// hosts returns those that the audience names, and whether the token may be good elsewhere too.
func (c claims) hosts() (hosts []string, anywhere bool) {
	audiences := make([]string, 1)
	if json.Unmarshal(c.Audience, &audiences[0]) != nil && json.Unmarshal(c.Audience, &audiences) != nil {
		return nil, true
	}
	for _, audience := range audiences {
		if named, err := url.Parse(audience); err == nil && named.Host != "" && audience != anyAudience {
			hosts = append(hosts, strings.ToLower(named.Hostname()))
		}
	}
	return hosts, len(hosts) == 0 || len(hosts) < len(audiences)
}
