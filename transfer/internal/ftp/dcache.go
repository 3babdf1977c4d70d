package ftp

import (
	"fmt"
	"net/netip"
	"strings"
	"time"
	"unicode"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// codeDelayedPort is the reply that names a delayed port, between a command and its 150.
const codeDelayedPort = 127

// isDCache goes by its own name for CKSM, since its greeting differs from site to site.
func (s *session) isDCache() bool { return s.supports("CKSUM") }

// offerDelayedPorts lets the server name each data port once it knows the file, and so
// the node that holds it. Otherwise all of dCache's data would pass through its door.
// Globus is left out, since there a port that is named early saves a round trip.
func (s *session) offerDelayedPorts() {
	peer, _ := netip.ParseAddr(s.peer)
	if s.security == gsi && !s.isGlobus && !peer.Is6() && strings.Contains(s.features["PASV"], "ALLOWDELAYED") {
		s.delaysPorts = s.ask("OPTS PASV AllowDelayed=1;").ok()
	}
}

// startDelayed is startTransfer for a session whose ports are delayed.
func (s *session) startDelayed(command string, offset model.Bytes, followUp string) (*transfer, error) {
	if s.nextPort == nil || time.Since(s.preparedAt) > maxUnused {
		s.askForPort()
	}
	s.nextPort = nil
	t := s.sendTransfer(command, offset, followUp)
	for s.err == nil && t.command.port.code == 0 && t.command.final.code == 0 && t.command.opening.code == 0 {
		s.receive()
	}
	if t.command.final.code != 0 || s.err != nil {
		return nil, s.errorOf(t.command.final)
	}
	host, port := parseAddress(t.command.port.text)
	if port == "" {
		s.abort()
		return nil, fmt.Errorf("the server began a transfer, and named no port for it: %s", t.command.opening)
	}
	t.data = s.openData(host, port)
	if err := t.data.awaitConnected(); err != nil {
		t.data.close()
		s.abort()                                             // The server would go on waiting for the connection.
		return nil, fmt.Errorf("data node %v: %v", host, err) //nolint:errorlint // The session is spent, which a wrapped refusal would deny.
	}
	if !s.awaitOpening(t.command) {
		t.data.close()
		return nil, s.errorOf(t.command.final)
	}
	return t, nil
}

// dCacheRetrieve returns the command that reads part of a file, and the offset at which its data will start.
// dCache refuses REST, and an ERET that passes the end of the file or has a space in its name.
func dCacheRetrieve(name string, r remote.Request, size model.Bytes) (command string, start model.Bytes) {
	length := size - r.Offset
	if r.Length > 0 {
		length = min(length, r.Length)
	}
	if length <= 0 || length == size || strings.ContainsFunc(name, unicode.IsSpace) {
		return "RETR " + name, 0
	}
	return fmt.Sprintf("ERET P %d %d %s", r.Offset, length, name), r.Offset
}
