package ftp

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// Open implements remote.Conn. The size, the time and the data share one round trip.
func (s *session) Open(ctx context.Context, r remote.Request) (*remote.Body, error) {
	name, err := s.pathOf(r.URL)
	if err != nil {
		return nil, err
	}
	b := &body{link: s.link, unwatch: s.watch(ctx), position: r.Offset, size: model.UnknownSize}
	size, modified := s.send("SIZE "+name), s.send("MDTM "+name)
	checksum := s.earlyChecksum(name, r, size)

	var t *transfer
	switch {
	case s.isDCache():
		var command string
		command, b.position = dCacheRetrieve(name, r, parseSize(s.await(size).text))
		t, err = s.startDownload(command, 0, modified.command)
	case r.Length > 0 && s.supports("ERET"):
		t, err = s.startDownload(fmt.Sprintf("ERET P %d %d %s", r.Offset, r.Length, name), 0, modified.command)
	default:
		t, err = s.startDownload("RETR "+name, r.Offset, modified.command)
	}
	if size.final.ok() {
		b.size = parseSize(size.final.text)
	}
	if modified.final.ok() {
		b.modified = modified.final.text
	}
	if err == nil {
		b.data = t.data.stream
		b.finish = func() (last reply, modified string) {
			last = t.finish()
			if after := t.followUpReply.final; after.ok() {
				modified = after.text
			}
			return last, modified
		}
		if t.restart != nil && t.restart.final.code != 350 {
			b.position = 0 // The server is sending the whole file.
			s.server.noRestart.Store(t.restart.final.unknownCommand())
		}
	}
	answer, err := b.open(r, err)
	if err == nil && checksum != nil && checksum.final.ok() {
		answer.Digest, _ = s.parseChecksum(checksum.final) // Failing that, the caller asks.
	}
	return answer, err
}
