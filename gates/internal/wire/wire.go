// Package wire joins the nodes of a launch by gRPC over mutual TLS. Its one
// method is a named, two-way stream of bytes:
//
//	service Node { rpc Open(stream google.protobuf.BytesValue) returns (stream google.protobuf.BytesValue); }
package wire

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

const (
	service  = "sluice.gates.v1.Node"
	topicKey = "topic-bin"

	maxMessage = 1 << 20
	// The windows are wider than any queue, so that flow control is never mistaken for a slow link.
	streamWindow     = 8 << 20
	connectionWindow = 64 << 20
	// A peer that has been silent for probeAfter is probed, and has probeTimeout to answer.
	probeAfter   = 10 * time.Second
	probeTimeout = 50 * time.Second
)

var method = grpc.StreamDesc{StreamName: "Open", ServerStreams: true, ClientStreams: true}

// A Handler serves a stream, which ends when it returns. The context is done if the peer leaves first.
type Handler func(ctx context.Context, topic string, conn io.ReadWriter) error

// A Server accepts streams from the holders of its credentials.
type Server struct {
	// Address is the host and port on which it listens.
	Address string
	grpc    *grpc.Server
	serving sync.WaitGroup
}

// Listen serves on a free port of host.
func Listen(host string, c Credentials, handle Handler) (*Server, error) {
	transport, err := c.transport()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	s := &Server{Address: net.JoinHostPort(host, port), grpc: grpc.NewServer(
		grpc.Creds(transport), grpc.WaitForHandlers(true),
		grpc.InitialWindowSize(streamWindow), grpc.InitialConnWindowSize(connectionWindow),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: probeAfter, Timeout: probeTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: probeAfter / 2}),
	)}
	open := method
	open.Handler = func(_ any, stream grpc.ServerStream) error {
		topic := strings.Join(metadata.ValueFromIncomingContext(stream.Context(), topicKey), "")
		return handle(stream.Context(), topic, &conn{stream: stream})
	}
	s.grpc.RegisterService(&grpc.ServiceDesc{ServiceName: service, Streams: []grpc.StreamDesc{open}}, nil)
	s.serving.Go(func() { _ = s.grpc.Serve(listener) }) // The peers report a server that has stopped.
	return s, nil
}

// Close cuts every stream, and waits for the handlers.
func (s *Server) Close() {
	s.grpc.Stop()
	s.serving.Wait()
}

// A Client opens streams to one server.
type Client struct{ grpc *grpc.ClientConn }

// NewClient connects when it is first used.
func NewClient(address string, c Credentials) (*Client, error) {
	transport, err := c.transport()
	if err != nil {
		return nil, err
	}
	client, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(transport), grpc.WithNoProxy(),
		grpc.WithInitialWindowSize(streamWindow), grpc.WithInitialConnWindowSize(connectionWindow),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: probeAfter, Timeout: probeTimeout}),
	)
	return &Client{client}, err
}

// Open starts a stream, which lasts until ctx is done or the server's handler returns.
func (c *Client) Open(ctx context.Context, topic string) (io.ReadWriter, error) {
	ctx = metadata.AppendToOutgoingContext(ctx, topicKey, topic)
	stream, err := c.grpc.NewStream(ctx, &method, "/"+service+"/"+method.StreamName)
	return &conn{stream: stream}, withoutCode(err)
}

// Close cuts every stream.
func (c *Client) Close() { _ = c.grpc.Close() }

// LocalHost returns the address of this machine on its route to a server. It sends nothing.
func LocalHost(server string) (string, error) {
	route, err := net.Dial("udp", server)
	if err != nil {
		return "", err
	}
	defer route.Close()
	host, _, err := net.SplitHostPort(route.LocalAddr().String())
	return host, err
}

// A conn may be read by one goroutine while another writes.
type conn struct {
	stream interface {
		SendMsg(m any) error
		RecvMsg(m any) error
	}
	unread []byte
}

func (c *conn) Read(p []byte) (int, error) {
	for len(c.unread) == 0 {
		var message wrapperspb.BytesValue
		if err := c.stream.RecvMsg(&message); err != nil {
			return 0, withoutCode(err)
		}
		c.unread = message.Value
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *conn) Write(p []byte) (n int, err error) {
	for part := range slices.Chunk(p, maxMessage) {
		if err := c.stream.SendMsg(wrapperspb.Bytes(part)); err != nil {
			return n, withoutCode(err)
		}
		n += len(part)
	}
	return n, nil
}

// withoutCode leaves out gRPC's codes, which mean nothing to a user.
func withoutCode(err error) error {
	if s, ok := status.FromError(err); ok && err != nil {
		return errors.New(s.Message())
	}
	return err
}
