package ftp

import (
	"crypto/tls"
	"fmt"

	"github.com/sluice/sluice/model"
)

// A transfer is one command that moves data on a session.
type transfer struct {
	session *session
	data    *dataConn
	restart *exchange // nil if the transfer starts at the first byte
	command *exchange

	// followUp, if it is not empty, is a command for when the data has gone.
	followUp      string
	followUpReply *exchange
	nextPort      *exchange
	// settled is closed once the final reply has come and the next transfer is prepared.
	settled chan struct{}
}

// startTransfer sends a command that moves data, and returns once the server has begun.
func (s *session) startTransfer(command string, offset model.Bytes, followUp string) (*transfer, error) {
	if s.delaysPorts {
		return s.startDelayed(command, offset, followUp)
	}
	data, err := s.takeData()
	if err != nil {
		return nil, err
	}
	t := s.sendTransfer(command, offset, followUp)
	t.data = data
	if s.queuesCommands {
		t.sendFollowUps()
	}
	if s.awaitOpening(t.command) {
		return t, nil
	}
	data.close()
	if t.nextPort != nil {
		s.prepareData(t.nextPort)
	}
	return nil, s.errorOf(t.command.final)
}

func (s *session) sendTransfer(command string, offset model.Bytes, followUp string) *transfer {
	t := &transfer{session: s, followUp: followUp, settled: make(chan struct{})}
	if offset > 0 {
		t.restart = s.send(fmt.Sprintf("REST %d", offset))
	}
	t.command = s.send(command)
	return t
}

func (t *transfer) sendFollowUps() {
	if t.followUp != "" {
		t.followUpReply = t.session.send(t.followUp)
	}
	t.nextPort = t.session.askForPort()
}

// startDownload is startTransfer for data that the server sends. Until finish
// returns, the control connection belongs to a goroutine that prepares the next transfer.
func (s *session) startDownload(command string, offset model.Bytes, followUp string) (*transfer, error) {
	t, err := s.startTransfer(command, offset, followUp)
	if err != nil {
		return nil, err
	}
	go func() {
		t.endWriting()
		t.settle()
	}()
	return t, nil
}

// endWriting tells the server that a download's client will send nothing.
// After the data, vsftpd would spend a round trip waiting for that.
func (t *transfer) endWriting() {
	secure, isTLS := t.data.stream.(*tls.Conn)
	if isTLS && t.session.queuesCommands && secure.Handshake() == nil {
		_ = secure.CloseWrite() // A read reports whatever is wrong with the connection.
	}
}

// settle waits for the server's last word on a download, and prepares the next transfer.
func (t *transfer) settle() {
	defer close(t.settled)
	t.session.await(t.command)
	if t.nextPort == nil {
		t.sendFollowUps()
	}
	t.session.prepareData(t.nextPort)
}

// finish ends a download, and returns the server's last word on it. That is the zero
// reply if the control connection has died meanwhile, as idle ones do behind NAT.
// It never sends ABOR, which some servers ignore and others answer by ending the session.
func (t *transfer) finish() reply {
	t.data.hangUp()
	defer t.session.limitWaits()()
	<-t.settled
	return t.command.final
}
