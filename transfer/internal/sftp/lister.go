package sftp

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/ssh"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// From version 3 of the protocol.
const (
	packetInit    = 1
	packetVersion = 2
	packetClose   = 4
	packetOpenDir = 11
	packetReadDir = 12
	packetStatus  = 101
	packetHandle  = 102
	packetName    = 104

	statusEOF     = 1
	statusMissing = 2
	statusDenied  = 3

	hasSize       = 1
	hasOwner      = 2
	hasMode       = 4
	hasTimes      = 8
	hasExtensions = 1 << 31

	maxPacket = 4 << 20
)

var errMalformed = errors.New("the server sent a malformed listing")

// A lister reads directories on a channel of its own. The library's ReadDir
// takes a round trip for each hundred names and returns nothing before the
// last, which for a large directory far away cannot be told from a stall.
type lister struct {
	channel io.ReadWriteCloser
	id      uint32
	err     error // of a write
}

func newLister(client *ssh.Client) (*lister, error) {
	channel, requests, err := client.OpenChannel("session", nil)
	if err != nil {
		return nil, fmt.Errorf("open a channel for listing: %w", err)
	}
	go ssh.DiscardRequests(requests)
	l := &lister{channel: channel}
	_, l.err = channel.SendRequest("subsystem", false, ssh.Marshal(struct{ Name string }{"sftp"}))
	if l.err == nil {
		_, l.err = channel.Write([]byte{0, 0, 0, 5, packetInit, 0, 0, 0, 3})
	}
	return l, l.err
}

// send makes a request whose one argument is a path or a handle.
func (l *lister) send(kind byte, argument string) {
	l.id++
	_, err := l.channel.Write(ssh.Marshal(struct {
		Length   uint32
		Kind     byte
		ID       uint32
		Argument string
	}{uint32(9 + len(argument)), kind, l.id, argument}))
	l.err = errors.Join(l.err, err)
}

// receive returns the next answer to a request from the id first onward.
func (l *lister) receive(first uint32) (kind byte, rest packet, err error) {
	for l.err == nil {
		var length uint32
		if err := binary.Read(l.channel, binary.BigEndian, &length); err != nil {
			return 0, packet{}, fmt.Errorf("read the listing: %w", err)
		}
		if length < 5 || length > maxPacket {
			return 0, packet{}, errMalformed
		}
		content := make([]byte, length)
		if _, err := io.ReadFull(l.channel, content); err != nil {
			return 0, packet{}, fmt.Errorf("read the listing: %w", err)
		}
		rest = packet{String: content[1:]}
		if content[0] != packetVersion && rest.number() >= first {
			return content[0], rest, nil
		}
	}
	return 0, packet{}, l.err
}

func (l *lister) list(dir string, each func(remote.Entry, fs.FileMode) error) error {
	l.send(packetOpenDir, dir)
	first := l.id
	kind, answer, err := l.receive(first)
	if err != nil {
		return err
	}
	if kind != packetHandle {
		return statusError(answer.number())
	}
	handle := answer.text()
	defer l.send(packetClose, handle)

	// Each page of names is met with two more requests, up to a limit.
	const maxInFlight = 32
	inFlight, wanted := 0, 4
	for ended := false; inFlight > 0 || !ended; {
		for ; inFlight < wanted && !ended; inFlight++ {
			l.send(packetReadDir, handle)
		}
		kind, answer, err := l.receive(first)
		if err != nil {
			return err
		}
		inFlight--
		if kind == packetName {
			wanted = min(wanted+1, maxInFlight)
			if err := answer.names(each); err != nil {
				return err
			}
			continue
		}
		if status := answer.number(); status != statusEOF {
			return statusError(status)
		}
		ended = true
	}
	return nil
}

func statusError(status uint32) error {
	switch status {
	case statusMissing:
		return classify(fs.ErrNotExist)
	case statusDenied:
		return classify(fs.ErrPermission)
	}
	return classify(&sftp.StatusError{Code: status})
}

// A packet gives its fields in turn, and remembers if one was not there.
type packet struct {
	cryptobyte.String
	short bool
}

func (p *packet) number() (n uint32) {
	p.short = !p.ReadUint32(&n) || p.short
	return n
}

func (p *packet) text() string {
	var text []byte
	p.short = !p.ReadBytes(&text, int(p.number())) || p.short
	return string(text)
}

func (p *packet) names(each func(remote.Entry, fs.FileMode) error) error {
	for range p.number() {
		entry := remote.Entry{Name: p.text(), Size: model.UnknownSize}
		p.text() // This is the line that ls would print.
		has := p.number()
		kind := fs.ModeSymlink // If the server does not say what it is, it is asked about as a link would be.
		if has&hasSize != 0 {
			entry.Size = max(model.UnknownSize, model.Bytes(p.number())<<32|model.Bytes(p.number()))
		}
		if has&hasOwner != 0 {
			p.Skip(8)
		}
		if has&hasMode != 0 {
			kind = (&sftp.FileStat{Mode: p.number()}).FileMode().Type()
		}
		if has&hasTimes != 0 {
			p.Skip(4)
			entry.ModTime = time.Unix(int64(p.number()), 0).UTC()
		}
		if has&hasExtensions != 0 {
			for n := p.number(); n > 0 && !p.short; n-- {
				_, _ = p.text(), p.text()
			}
		}
		entry.Dir = kind.IsDir()
		if p.short {
			break
		}
		if err := each(entry, kind); err != nil {
			return err
		}
	}
	if p.short {
		return errMalformed
	}
	return nil
}
