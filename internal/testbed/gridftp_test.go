package testbed

import (
	"net"
	"net/textproto"
	"strings"
	"testing"
)

func TestGridFTPListensForDataOnOneAddress(t *testing.T) {
	control, err := textproto.Dial("tcp", AnonymousGridFTP(t).Address)
	must(t, err)
	defer control.Close()
	var reply string
	for _, command := range []string{"USER anonymous", "PASS sluice@", "EPSV", ""} {
		_, reply, err = control.ReadResponse(0)
		if must(t, err); command != "" {
			must(t, control.PrintfLine("%s", command))
		}
	}
	_, port, _ := strings.Cut(strings.TrimRight(reply, "|)"), "|||")
	for host, want := range map[string]bool{"127.0.0.1": true, "127.0.0.2": false} {
		data, err := net.Dial("tcp", net.JoinHostPort(host, port))
		if err == nil {
			defer data.Close()
		}
		if (err == nil) != want {
			t.Errorf("after %q, connecting to %s gave %v", reply, host, err)
		}
	}
}
