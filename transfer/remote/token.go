package remote

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/textfile"
)

// A Token is a bearer token that may be shown to one server, over TLS unless a credential binds it there.
type Token struct {
	// Text is empty if there is none.
	Text string
	// File is where it was read from, or empty for the variable BEARER_TOKEN.
	File string
	// Withheld says why Text is empty though the user has a token.
	Withheld error
}

var tokenSyntax = regexp.MustCompile(`^[!-~]*$`)

// Token reads the token for a server. Call it for each use, since another program rotates tokens.
//
// A credential's token is bound to its origin. The user's own is bound to none, so it is
// given only for a server that the user or the token itself vouches for. File is set even with an error.
func (a *Access) Token(server *url.URL, c Credential) (Token, error) {
	token := Token{File: c.TokenFile}
	ambient := c.TokenFile == "" && !a.NoAmbient
	var text string
	if ambient {
		text, token.File = discoverToken()
	}
	if token.File != "" {
		var err error
		if text, err = textfile.Read(token.File); err != nil {
			return token, Errorf(Unauthorized, "read the bearer token: %w", err)
		}
	}
	text = strings.TrimSpace(text)
	switch {
	case !tokenSyntax.MatchString(text):
		return token, Errorf(Unauthorized, "%s should hold one bearer token and nothing else", token.source())
	case ambient && text != "" && !a.mayHaveOwnToken(server, text):
		token.Withheld = fmt.Errorf("your bearer token was not sent: if it is meant for %s, add that name to %s",
			server.Hostname(), TrustVariable)
	default:
		token.Text = text
	}
	return token, nil
}

// String keeps the token out of logs.
func (t Token) String() string { return "the bearer token in " + t.source() }

func (t Token) source() string { return cmp.Or(t.File, "BEARER_TOKEN") }

// Refused adds to a server's refusal whether the token may yet be renewed, or is simply wrong.
// WorkedBefore says that the server has accepted this very token.
func (t Token) Refused(refusal *Error, workedBefore bool) error {
	expiry := readClaims(t.Text).Expiry
	saysExpired := expiry > 0 && expiry <= float64(time.Now().Unix())
	state := "was refused: check its scope and audience"
	if saysExpired || workedBefore && refusal.Kind == Unauthorized {
		state = "has expired: renew it"
		refusal.Kind = Expired
		if t.File == "" {
			// No renewal can reach a variable of this process.
			refusal.Kind = Unauthorized
		}
	}
	refusal.Err = fmt.Errorf("%w: %v %s", refusal.Err, t, state)
	return refusal
}

// mayHaveOwnToken says whether the user's own token may go to a server. An audience of
// other hosts overrules a source that the user typed, but not their list of trusted hosts.
func (a *Access) mayHaveOwnToken(server *url.URL, token string) bool {
	hosts, anywhere := readClaims(token).hosts()
	return slices.Contains(hosts, strings.ToLower(server.Hostname())) ||
		a.Trusts(server) ||
		anywhere && a.WasNamed(server)
}

// discoverToken follows WLCG Bearer Token Discovery, and returns a token or the file that should hold one.
func discoverToken() (token, file string) {
	if token := os.Getenv("BEARER_TOKEN"); strings.TrimSpace(token) != "" {
		return token, ""
	}
	name := fmt.Sprintf("bt_u%d", os.Getuid())
	files := []string{
		os.Getenv("BEARER_TOKEN_FILE"),
		OwnFile(filepath.Join(cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), "/tmp"), name)),
		OwnFile(filepath.Join("/tmp", name)),
	}
	for _, file := range files {
		// The search goes on past an empty file, but not past one that cannot be read.
		if content, err := textfile.Read(file); file != "" && (err != nil || strings.TrimSpace(content) != "") {
			return "", file
		}
	}
	return "", cmp.Or(files...)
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
