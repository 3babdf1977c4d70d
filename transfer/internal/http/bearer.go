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
	conn    *conn
	target  *url.URL
	ambient bool // the user's own token may go to target
	wanted  bool
	file    string
	token   string
	// withheld says why the user's own token was not sent to a server that asked for it.
	withheld error
}

func (c *conn) bearerAt(credential remote.Credential, target *url.URL) *bearer {
	b := &bearer{conn: c, target: target, file: credential.TokenFile, wanted: credential.TokenFile != ""}
	b.ambient = !b.wanted && !c.dialer.access.NoAmbient && target.Scheme == "https"
	if b.ambient {
		_, b.wanted = c.bearers.Load(remote.Origin(target))
	}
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
		if _, served := b.conn.bearers.Load(remote.Origin(b.target)); served && len(content) == 0 {
			return remote.Errorf(remote.Expired, "the bearer token in %s has gone: renew it", b.file) // perhaps it is being rewritten
		} else if err != nil {
			return remote.Errorf(remote.Unauthorized, "read the bearer token: %w", err)
		}
		text = string(content)
	}
	token := strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if !tokenSyntax.MatchString(token) {
		return remote.Errorf(remote.Unauthorized, "%s should hold one bearer token and nothing else", b.source())
	}
	b.token, b.withheld = token, nil
	if b.ambient && token != "" && !b.belongs(token) {
		b.token = ""
		b.withheld = fmt.Errorf("your bearer token was not sent: if it is meant for %s, add that name to %s", b.target.Hostname(), remote.TrustVariable)
	}
	return nil
}

// belongs lets a token's audience overrule a source that the user named, but not their setting.
func (b *bearer) belongs(token string) bool {
	access := b.conn.dialer.access
	hosts, anywhere := readClaims(token).hosts()
	return slices.Contains(hosts, strings.ToLower(b.target.Hostname())) || access.Trusts(b.target) || anywhere && access.WasNamed(b.target)
}

// discoverToken follows WLCG Bearer Token Discovery.
func discoverToken() (token, file string) {
	if token := os.Getenv("BEARER_TOKEN"); strings.TrimSpace(token) != "" {
		return token, ""
	}
	if file := os.Getenv("BEARER_TOKEN_FILE"); file != "" {
		return "", file
	}
	name := fmt.Sprintf("bt_u%d", os.Getuid())
	return "", cmp.Or(
		remote.OwnFile(filepath.Join(cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), "/tmp"), name)),
		remote.OwnFile(filepath.Join("/tmp", name)))
}

func (b *bearer) source() string { return cmp.Or(b.file, "BEARER_TOKEN") }

func (b *bearer) accepted() {
	if b.token != "" {
		b.conn.bearers.Store(remote.Origin(b.target), b.token)
	}
}

// answers says whether a refused request is worth making again, with a token or a newer one.
func (b *bearer) answers(response *http.Response) bool {
	challenge := strings.ToLower(strings.Join(response.Header.Values("WWW-Authenticate"), ","))
	var asks bool
	switch response.StatusCode {
	case http.StatusUnauthorized:
		asks = b.conn.dav || challenge == "" || strings.Contains(challenge, "bearer")
	case http.StatusForbidden:
		asks = b.conn.dav // grid storage sends no challenge
	default:
		return false
	}
	sent := b.token
	b.wanted = b.wanted || asks && b.ambient
	return b.load() != nil || b.token != sent
}

// refused tells a token that may yet be renewed from one that is simply wrong.
func (b *bearer) refused(refusal *remote.Error) error {
	state := "was refused: check its scope and audience"
	expiry := readClaims(b.token).Expiry
	last, _ := b.conn.bearers.Load(remote.Origin(b.target))
	if expiry > 0 && expiry <= float64(time.Now().Unix()) || last == b.token && refusal.Kind == remote.Unauthorized {
		state = "has expired: renew it"
		if refusal.Kind = remote.Unauthorized; b.file != "" {
			refusal.Kind = remote.Expired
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
