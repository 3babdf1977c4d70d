package xrootd

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/sluice/sluice/transfer/remote"
)

// greeting opens every connection. The server answers it with a frame of its own.
var greeting = []byte{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 4, 0, 0, 0x07, 0xdc}

// What the client says of itself.
const (
	protocolVersion = 0x500
	clientCanTLS    = 0x02
	clientWantsTLS  = 0x04
	expectLogin     = 0x03
	// hasIPv4AndIPv6 lets a redirector choose any server.
	hasIPv4AndIPv6 = 0x08
	// capabilities says that the client speaks version 5, and takes deferred replies.
	capabilities = 0x80 | 5
	defaultUser  = "sluice"
)

// What the server says of itself.
const (
	serverIsManager = 0x00000002
	serverIsProxy   = 0x00000200
	serverHasTLS    = 0x80000000
	serverStartsTLS = 0x40000000
	// serverNeedsTLSLater covers the flags for data, logins and sessions.
	serverNeedsTLSLater = 0x0d000000
)

// sessionIDLength is how much of the reply to a login precedes the ways to authenticate.
const sessionIDLength = 16

// errNeedsTLS says that a session must be made again, with TLS from its start.
var errNeedsTLS = errors.New("the server needs TLS")

// logIn opens a session. NamedBy is the server that redirected to this one, or nil.
func (c *conn) logIn(ctx context.Context, address string, namedBy *session) (*session, error) {
	wantTLS := c.origin.Scheme == "roots"
	s, err := c.tryLogIn(ctx, address, namedBy, wantTLS)
	if errors.Is(err, errNeedsTLS) && !wantTLS {
		return c.tryLogIn(ctx, address, namedBy, true)
	}
	return s, err
}

func (c *conn) tryLogIn(ctx context.Context, address string, namedBy *session, wantTLS bool) (*session, error) {
	credential, err := c.access.Credential(c.origin)
	if err != nil {
		return nil, err
	}
	server := &url.URL{Scheme: c.origin.Scheme, Host: address}
	proxy, err := c.access.Proxy(server)
	if err != nil {
		return nil, err
	}
	socket, err := c.access.Tunnel(ctx, proxy, address)
	if err != nil {
		return nil, err
	}
	l := login{conn: c, session: newSession(address, socket), credential: credential, namedBy: namedBy}
	if err := l.run(ctx, wantTLS); err != nil {
		l.session.close()
		return nil, err
	}
	return l.session, nil
}

// A login takes a new session through the steps that precede its first request.
type login struct {
	conn       *conn
	session    *session
	credential remote.Credential
	namedBy    *session

	serverFlags uint32
	secure      bool
}

func (l *login) run(ctx context.Context, wantTLS bool) error {
	if err := l.greet(ctx, wantTLS); err != nil {
		return err
	}
	switch {
	case l.serverFlags&serverStartsTLS != 0:
		if err := l.startTLS(ctx); err != nil {
			return err
		}
	case wantTLS:
		return remote.Errorf(remote.Unusable, "%s does not offer TLS: use root:// in place of roots://", l.session.address)
	case l.serverFlags&serverNeedsTLSLater != 0:
		return errNeedsTLS
	}
	// A server that may have the token could pass it on itself, so it may as well name others that get it.
	l.session.mayHaveToken = l.secure && (l.namedBy == nil || l.namedBy.mayHaveToken)
	// A proxy has a redirector's flag, but gives whole listings by itself.
	l.session.redirector = l.serverFlags&serverIsManager != 0 && l.serverFlags&serverIsProxy == 0

	r := request{code: codeLogin}
	wire.PutUint32(r.parameters[0:], uint32(os.Getpid()))
	copy(r.parameters[4:12], l.user())
	r.parameters[13] = hasIPv4AndIPv6
	r.parameters[14] = capabilities
	answer, err := l.session.call(ctx, r)
	if err != nil || len(answer) <= sessionIDLength {
		return err
	}
	return l.authenticate(ctx, trimText(answer[sessionIDLength:]))
}

func (l *login) user() string { return cmp.Or(l.credential.User, defaultUser) }

// greet learns what kind of server this is. The greeting and the first request share a round trip.
func (l *login) greet(ctx context.Context, wantTLS bool) error {
	r := request{code: codeProtocol}
	wire.PutUint32(r.parameters[0:], protocolVersion)
	r.parameters[4] = clientCanTLS
	if wantTLS {
		r.parameters[4] |= clientWantsTLS
	}
	r.parameters[5] = expectLogin

	s := l.session
	s.lastStream++
	rep := &reply{ctx: ctx, session: s, stream: s.lastStream, stopWatching: s.watch(ctx)}
	_, err := s.stream.Write(slices.Concat(greeting, r.header(rep.stream, 0)))
	// The answer to the greeting is a frame of stream 0, with eight bytes of data.
	var first [16]byte
	if err == nil {
		_, err = io.ReadFull(s.in, first[:])
	}
	if err == nil && wire.Uint64(first[:]) != 8 {
		err = remote.Errorf(remote.Unusable, "%s does not speak XRootD: check the URL's scheme and port", s.address)
	}
	if err == nil {
		err = rep.nextFrame()
	}
	if err != nil {
		rep.Close()
		return rep.explain(err)
	}
	answer, err := rep.readAll()
	if len(answer) >= 8 {
		l.serverFlags = wire.Uint32(answer[4:])
	}
	return err
}

func (l *login) startTLS(ctx context.Context) error {
	s := l.session
	host, _, _ := net.SplitHostPort(s.address)
	config, err := l.conn.access.TLS(host, remote.Credential{CA: l.credential.CA})
	if err != nil {
		return err
	}
	secured := tls.Client(s.socket, config.Config)
	if err := secured.HandshakeContext(ctx); err != nil {
		return remote.ClassifyTLSError(err)
	}
	s.stream = secured
	s.in = bufio.NewReader(secured)
	l.secure = true
	return nil
}

// authenticate chooses among offers such as "&P=ztn,0:4096:&P=unix".
func (l *login) authenticate(ctx context.Context, offers string) error {
	methods := map[string]bool{}
	for offer := range strings.SplitSeq(offers, "&P=") {
		name, _, _ := strings.Cut(offer, ",")
		methods[name] = true
	}
	token, err := l.conn.access.Token(l.conn.origin, l.credential)
	if err != nil {
		return err
	}
	switch {
	case token.Text != "" && !l.secure && l.serverFlags&serverHasTLS != 0:
		// A server offers to take tokens only over TLS.
		return errNeedsTLS
	case token.Text != "" && methods["ztn"] && l.session.mayHaveToken:
		return l.sendToken(ctx, token)
	case methods["unix"]:
		_, err := l.session.call(ctx, authRequest("unix", "unix\x00"+l.user()+" "+l.user()+"\x00"))
		return err
	case token.Withheld != nil:
		return &remote.Error{Kind: remote.Unauthorized, Err: token.Withheld}
	case token.Text != "" && methods["ztn"]:
		return remote.Errorf(remote.Unauthorized,
			"your token was not sent to %s, because it was named over a connection without TLS: use roots://", l.session.address)
	default:
		return remote.Errorf(remote.Unauthorized,
			"%s needs a login: put a token in BEARER_TOKEN_FILE, or use davs:// with a grid proxy", l.session.address)
	}
}

func (l *login) sendToken(ctx context.Context, token remote.Token) error {
	// The method's name is followed by a version, the letter for a token, two reserved bytes and a length.
	data := wire.AppendUint16([]byte("ztn\x00\x00T\x00\x00"), uint16(len(token.Text)+1))
	_, err := l.session.call(ctx, authRequest("ztn", string(data)+token.Text+"\x00"))
	if refusal, refused := errors.AsType[*remote.Error](err); refused {
		refusal.Kind = remote.Unauthorized
		return token.Refused(refusal, false)
	}
	return err
}

func authRequest(method, credentials string) request {
	r := request{code: codeAuth, data: credentials}
	copy(r.parameters[12:], method)
	return r
}
