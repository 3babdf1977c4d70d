package protocol

import (
	"bytes"
	"testing"
)

func FuzzReadReply(f *testing.F) {
	f.Add([]byte("{\"op\":\"emit\",\"size\":3}\na\nb{\"op\":\"done\"}\n"))
	f.Add([]byte("{\"op\":\"emit\",\"size\":-1}\n"))
	f.Add([]byte("{\"op\":\"emit\",\"size\":9}\nshort"))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := NewConn(bytes.NewReader(data), nil).ReadReply()
		if err != nil {
			return
		}
		var pipe bytes.Buffer
		conn := NewConn(&pipe, &pipe)
		if err := conn.WriteReply(m); err != nil {
			t.Fatal(err)
		}
		again, err := conn.ReadReply()
		if err != nil || again.Op != m.Op || len(m.Payload) != m.Size || !bytes.Equal(again.Payload, m.Payload) {
			t.Errorf("%+v came back as %+v, %v", m, again, err)
		}
	})
}
