package ftp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"

	"github.com/sluice/sluice/transfer/remote"
)

// A writer is what Put and Rename need of either kind of session.
type writer interface {
	// store sends a file. Began says that the server had agreed to take it.
	store(name string, content io.Reader) (began bool, err error)
	// makeDirs does not report failures, most of which say that a directory exists already.
	makeDirs(dirs []string)
	isFile(name string) bool
	// rename first sets the time in options, if the server can.
	rename(from, to string, options remote.WriteOptions) error
}

func (l *link) put(ctx context.Context, w writer, u *url.URL, content *io.SectionReader) error {
	name, err := l.pathOf(u)
	if err != nil {
		return err
	}
	defer l.watch(ctx)()
	began, err := w.store(name, io.NewSectionReader(content, 0, content.Size()))
	// Servers give no sure sign that it was the directory that was missing.
	if _, refused := errors.AsType[replyError](err); refused && !began {
		w.makeDirs(l.parents(name))
		_, err = w.store(name, io.NewSectionReader(content, 0, content.Size()))
	}
	if refusal, ok := errors.AsType[replyError](err); ok && remote.Is(err, remote.Missing) {
		return remote.Errorf(remote.Unusable, "the file may not be written: %w", refusal)
	}
	return err
}

// move looks before it renames, since FTP cannot refuse to replace a file.
func (l *link) move(ctx context.Context, w writer, from, to *url.URL, options remote.WriteOptions) error {
	oldName, oldErr := l.pathOf(from)
	newName, newErr := l.pathOf(to)
	if err := cmp.Or(oldErr, newErr); err != nil {
		return err
	}
	defer l.watch(ctx)()
	if !options.Replace && w.isFile(newName) {
		return remote.Errorf(remote.Exists, "the file is there already")
	}
	return w.rename(oldName, newName, options)
}

// Put implements remote.Uploader.
func (s *session) Put(ctx context.Context, u *url.URL, content *io.SectionReader, _ remote.WriteOptions) error {
	return s.put(ctx, s, u, content)
}

// Rename implements remote.Renamer.
func (s *session) Rename(ctx context.Context, from, to *url.URL, options remote.WriteOptions) error {
	return s.move(ctx, s, from, to, options)
}

// Remove implements remote.Renamer.
func (s *session) Remove(ctx context.Context, u *url.URL) error {
	name, err := s.pathOf(u)
	if err != nil {
		return err
	}
	defer s.watch(ctx)()
	if r := s.ask("DELE " + name); !r.ok() {
		return s.errorOf(r)
	}
	return nil
}

// Splits implements remote.Splitter. Plain FTP has no safe way for two sessions to write one file.
func (s *session) Splits() bool { return s.isGlobus && s.supports("ESTO") && s.algorithm != "" }

// Begin implements remote.Splitter.
func (s *session) Begin(ctx context.Context, u *url.URL, options remote.WriteOptions) (string, error) {
	return "", s.Put(ctx, u, io.NewSectionReader(nil, 0, 0), options)
}

// PutPart implements remote.Splitter.
func (s *session) PutPart(ctx context.Context, u *url.URL, part remote.Part) (string, error) {
	name, err := s.pathOf(u)
	if err != nil {
		return "", err
	}
	defer s.watch(ctx)()
	content := io.NewSectionReader(part.Content, 0, part.Content.Size())
	_, err = s.upload(fmt.Sprintf("ESTO A %d ", part.Offset), name, content)
	return "", err
}

func (s *session) store(name string, content io.Reader) (began bool, err error) {
	return s.upload("STOR ", name, content)
}

func (s *session) upload(verb, name string, content io.Reader) (began bool, err error) {
	t, err := s.startTransfer(verb+name, 0, "")
	if err != nil {
		return false, err
	}
	defer t.data.close()
	if _, err = io.Copy(t.data.stream, content); err == nil {
		err = t.data.closeWrite()
	}
	if err != nil {
		t.data.close()
		defer s.limitWaits()() // The reply may say why, such as that the disk is full.
	}
	if s.queuesCommands && verb == "STOR " { // Other sessions may yet add to a file in parts.
		s.expectStat(name)
	}
	last := s.await(t.command)
	if t.nextPort != nil {
		s.prepareData(t.nextPort)
	}
	if !last.ok() && (s.err != nil || !remote.IsError(err)) {
		return true, s.errorOf(last)
	}
	return true, err
}

func (s *session) makeDirs(dirs []string) {
	for _, dir := range dirs {
		s.send("MKD " + dir)
	}
}

func (s *session) isFile(name string) bool { return s.ask("SIZE " + name).ok() }

func (s *session) rename(from, to string, options remote.WriteOptions) error {
	if !options.ModTime.IsZero() {
		verb := "MFMT"
		if !s.supports(verb) {
			verb = "MDTM" // vsftpd sets the time if it is given one. To other servers it is a question.
		}
		s.send(verb + " " + options.ModTime.UTC().Format(timeLayout) + " " + from)
	}
	source, target := s.send("RNFR "+from), s.send("RNTO "+to)
	s.expectStat(to)
	s.await(target)
	if source.final.code != 350 {
		return s.errorOf(source.final)
	}
	if !target.final.ok() {
		return s.errorOf(target.final)
	}
	return nil
}
