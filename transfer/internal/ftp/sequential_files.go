package ftp

import (
	"context"
	"errors"
	"io"
	"net/url"
	"strconv"
	"strings"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

var notImplemented = reply{code: 502, text: "Command not implemented."}

// Stat implements remote.Conn.
func (s *sequentialSession) Stat(ctx context.Context, u *url.URL) (remote.Entry, error) {
	return s.stat(ctx, s, u)
}

// List implements remote.Conn.
func (s *sequentialSession) List(ctx context.Context, dir *url.URL, each func(remote.Entry) error) error {
	return s.list(ctx, s, dir, each)
}

func (s *sequentialSession) describe(paths []string) []description {
	found := make([]description, len(paths))
	for i, name := range paths {
		found[i] = description{size: s.askSize(name), modified: s.askTime(name), enter: s.changeDir(name)}
	}
	return found
}

func (*sequentialSession) askAhead(string) {}

func (s *sequentialSession) askSize(name string) reply {
	size, err := s.client.FileSize(name)
	if err != nil {
		return s.replyOf(err)
	}
	return reply{code: 213, text: strconv.FormatInt(size, 10)}
}

func (s *sequentialSession) askTime(name string) reply {
	if !s.client.IsGetTimeSupported() {
		return notImplemented
	}
	modified, err := s.client.GetTime(name)
	if err != nil {
		return s.replyOf(err)
	}
	return reply{code: 213, text: modified.Format(timeLayout + ".999")}
}

func (s *sequentialSession) changeDir(dir string) reply { return s.replyOf(s.client.ChangeDir(dir)) }

func (s *sequentialSession) hasMLSD() bool { return s.client.IsTimePreciseInList() }

// readListing passes on the lines as they came, since the library drops without a
// word those that it cannot read. It does not return the closing reply either.
func (s *sequentialSession) readListing(verb, option string, each func(line string) error) (_ reply, err error) {
	if verb == "LIST" && s.hasMLSD() {
		return reply{}, s.errorOf(notImplemented) // The library would send MLSD.
	}
	s.transcript.start()
	s.listing.start()
	if verb == "NLST" {
		_, err = s.client.NameList(option)
	} else {
		_, err = s.client.List(option)
	}
	transcript, listing := s.transcript.stop(), s.listing.stop()
	if err := s.check(err); err != nil {
		return reply{}, err
	}
	closing := lastReply(strings.Replace(transcript, listing, "", 1)) // The transcript has the data too.
	return closing, eachLine(strings.NewReader(listing), each)
}

// Open implements remote.Conn.
func (s *sequentialSession) Open(ctx context.Context, r remote.Request) (*remote.Body, error) {
	name, err := s.pathOf(r.URL)
	if err != nil {
		return nil, err
	}
	b := &body{link: s.link, unwatch: s.watch(ctx), position: r.Offset, size: model.UnknownSize}
	if size := s.askSize(name); size.ok() {
		b.size = parseSize(size.text)
	}
	b.modified = s.modified(name)
	response, err := s.client.RetrFrom(name, uint64(r.Offset))
	err = s.check(err)
	if refusal, ok := errors.AsType[replyError](err); ok && r.Offset > 0 && refusal.unknownCommand() {
		b.position = 0
		response, err = s.client.Retr(name)
		err = s.check(err)
		s.server.noRestart.Store(err == nil)
	}
	b.data = response
	s.direction = download
	b.finish = func() (last reply, modified string) {
		defer s.limitWaits()()
		last = s.replyOf(response.Close())
		return last, s.modified(name)
	}
	return b.open(r, err)
}

// modified returns what MDTM says of a file, or "".
func (s *sequentialSession) modified(name string) string {
	if s.err == nil {
		if r := s.askTime(name); r.ok() {
			return r.text
		}
	}
	return ""
}

// Put implements remote.Uploader.
func (s *sequentialSession) Put(ctx context.Context, u *url.URL, content *io.SectionReader, _ remote.WriteOptions) error {
	return s.put(ctx, s, u, content)
}

// Rename implements remote.Renamer.
func (s *sequentialSession) Rename(ctx context.Context, from, to *url.URL, options remote.WriteOptions) error {
	return s.move(ctx, s, from, to, options)
}

// Remove implements remote.Renamer.
func (s *sequentialSession) Remove(ctx context.Context, u *url.URL) error {
	name, err := s.pathOf(u)
	if err != nil {
		return err
	}
	defer s.watch(ctx)()
	return s.check(s.client.Delete(name))
}

func (s *sequentialSession) store(name string, content io.Reader) (began bool, err error) {
	s.direction = notBegun
	err = s.client.Stor(name, uploadReader{content, s})
	s.data.close()
	return s.direction == upload, s.check(err)
}

// An uploadReader notes that an upload has begun, since the library reads none of it before that.
type uploadReader struct {
	content io.Reader
	session *sequentialSession
}

func (r uploadReader) Read(into []byte) (int, error) {
	r.session.direction = upload
	return r.content.Read(into)
}

func (s *sequentialSession) makeDirs(dirs []string) {
	for _, dir := range dirs {
		s.replyOf(s.client.MakeDir(dir))
	}
}

func (s *sequentialSession) isFile(name string) bool { return s.askSize(name).ok() }

func (s *sequentialSession) rename(from, to string, options remote.WriteOptions) error {
	if !options.ModTime.IsZero() && s.client.IsSetTimeSupported() {
		s.replyOf(s.client.SetTime(from, options.ModTime))
	}
	return s.check(s.client.Rename(from, to))
}
