package wire

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

func TestOnlyTheLaunchsOwnCredentialsAreServed(t *testing.T) {
	own, _ := NewCredentials()
	other, _ := NewCredentials()
	long := bytes.Repeat([]byte("0123456789"), maxMessage/2) // more than one message of gRPC's holds
	var served atomic.Int64
	server, err := Listen("127.0.0.1", own, func(_ context.Context, topic string, conn io.ReadWriter) error {
		served.Add(1)
		_, err := conn.Write(append([]byte(topic), long...))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	fetch := func(client *Client, err error) ([]byte, error) {
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		conn, err := client.Open(t.Context(), "é\n")
		if err != nil {
			return nil, err
		}
		return io.ReadAll(conn)
	}
	if got, err := fetch(NewClient(server.Address, own)); err != nil || string(got) != "é\n"+string(long) {
		t.Errorf("with its own credentials: %d bytes, %v", len(got), err)
	}
	if _, err := fetch(NewClient(server.Address, other)); err == nil {
		t.Error("a client accepted another launch's server")
	}
	trusting := func(certificates ...tls.Certificate) credentials.TransportCredentials {
		return credentials.NewTLS(&tls.Config{InsecureSkipVerify: true, Certificates: certificates})
	}
	for name, transport := range map[string]credentials.TransportCredentials{
		"no TLS": insecure.NewCredentials(), "no certificate": trusting(),
		"another launch's certificate": trusting(tls.Certificate{Certificate: [][]byte{other.Certificate},
			PrivateKey: other.Key}),
	} {
		conn, err := grpc.NewClient(server.Address, grpc.WithTransportCredentials(transport), grpc.WithNoProxy())
		if _, err := fetch(&Client{conn}, err); err == nil || served.Load() != 1 {
			t.Errorf("a client with %s was served", name)
		}
	}
}
