package xrootd

import (
	"bytes"
	"io"
	"net"
	"slices"
	"testing"
)

// A scriptedSocket is a server that has said all that it ever will, and ignores what it is sent.
type scriptedSocket struct {
	net.Conn
	said io.Reader
}

func (s scriptedSocket) Read(p []byte) (int, error) { return s.said.Read(p) }
func (scriptedSocket) Write(p []byte) (int, error)  { return len(p), nil }
func (scriptedSocket) Close() error                 { return nil }

func sessionThatHears(said []byte) *session {
	return newSession("server:1094", scriptedSocket{said: bytes.NewReader(said)})
}

func frame(stream uint16, s status, data []byte) []byte {
	header := wire.AppendUint16(nil, stream)
	header = wire.AppendUint16(header, uint16(s))
	header = wire.AppendUint32(header, uint32(len(data)))
	return append(header, data...)
}

// deferredFrame is a frame that comes late, inside a message that was not asked for.
func deferredFrame(inner []byte) []byte {
	action := wire.AppendUint32(nil, attentionDeferredReply)
	reserved := make([]byte, 4)
	return frame(0, statusAttention, slices.Concat(action, reserved, inner))
}

func FuzzAnyAnswerEndsInDataOrAnError(f *testing.F) {
	f.Add(frame(1, statusOK, []byte("id 12 0 1700000000\x00")))
	f.Add(frame(1, statusError, []byte("\x00\x00\x0b\xc3no such file\x00")))
	f.Add(slices.Concat(frame(1, statusDeferred, make([]byte, 4)), deferredFrame(frame(1, statusOK, []byte("late")))))
	f.Add(frame(1, statusPartial, []byte("cut off")))
	f.Fuzz(func(t *testing.T, said []byte) {
		s := sessionThatHears(said)
		data, err := s.call(t.Context(), request{code: codeStat})
		if err != nil {
			return
		}
		if len(data) > len(said) || s.closed {
			t.Errorf("%d bytes were answered with %d, and the session is closed: %v", len(said), len(data), s.closed)
		}
		if d, err := parseDescription(trimText(data)); err == nil && d.size < 0 {
			t.Errorf("%q describes a file of %d bytes", data, d.size)
		}
	})
}

func FuzzAReplyIsTheSameHoweverItIsFramed(f *testing.F) {
	f.Add([]byte("the whole of a short reply"), []byte{0, 3, 4, 5, 200})
	f.Fuzz(func(t *testing.T, want, cuts []byte) {
		const ours, anothers = 1, 2
		var said []byte
		left := want
		for _, cut := range cuts {
			length := min(len(left), int(cut)/3)
			next := frame(ours, statusPartial, left[:length])
			left = left[length:]
			switch cut % 3 {
			case 1:
				next = deferredFrame(next)
			case 2:
				said = append(said, frame(anothers, statusOK, []byte("a reply that nobody awaits"))...)
			}
			said = append(said, next...)
		}
		said = append(said, frame(ours, statusOK, left)...)

		got, err := sessionThatHears(said).call(t.Context(), request{code: codeStat})
		if len(want) <= maxShortReply && (err != nil || !bytes.Equal(got, want)) {
			t.Errorf("got %q (%v), want %q", got, err, want)
		}
		cutOff := sessionThatHears(said[:len(said)-1])
		if _, err := cutOff.call(t.Context(), request{code: codeStat}); err == nil || !cutOff.closed {
			t.Errorf("a reply that lacks its last byte gave %v, and the session is closed: %v", err, cutOff.closed)
		}
	})
}
