package link

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
)

var passiveReply = regexp.MustCompile(`^(?:229 .*\|\|\|(\d+)\||227 .*,(\d+),(\d+)\))`)

// A portRewriter reads an FTP server's replies, and puts the link in front of each port that they name.
type portRewriter struct {
	link      *Link
	ctx       context.Context
	host      string
	replies   *bufio.Reader
	rewritten bytes.Buffer
	withdraw  []context.CancelFunc
}

func (l *Link) rewritePorts(ctx context.Context, server net.Conn) *portRewriter {
	return &portRewriter{link: l, ctx: ctx, host: server.RemoteAddr().(*net.TCPAddr).IP.String(), replies: bufio.NewReader(server)}
}

func (p *portRewriter) Read(into []byte) (int, error) {
	for p.rewritten.Len() == 0 || p.replies.Buffered() > 0 {
		line, err := p.replies.ReadString('\n')
		if line == "" {
			return 0, err
		}
		if m := passiveReply.FindStringSubmatch(line); m != nil {
			if line, err = p.redirect(m[1], m[2], m[3]); err != nil {
				return 0, err
			}
		}
		p.rewritten.WriteString(line)
	}
	return p.rewritten.Read(into)
}

func (p *portRewriter) redirect(port, high, low string) (reply string, err error) {
	if high != "" {
		h, _ := strconv.Atoi(high)
		l, _ := strconv.Atoi(low)
		port = strconv.Itoa(h<<8 | l)
	}
	// The last port stays open, since the client may not even have heard of it yet.
	ctx, cancel := context.WithCancel(p.ctx)
	p.withdraw = append(p.withdraw, cancel)
	if len(p.withdraw) > 2 {
		p.withdraw[0]()
		p.withdraw = p.withdraw[1:]
	}
	address, err := p.link.listen(ctx, "127.0.0.1:0", route{target: net.JoinHostPort(p.host, port), data: true})
	if err != nil {
		return "", err
	}
	front := netip.MustParseAddrPort(address).Port()
	if high != "" {
		return fmt.Sprintf("227 Entering Passive Mode (127,0,0,1,%d,%d).\r\n", front>>8, front&0xff), nil
	}
	return fmt.Sprintf("229 Entering Extended Passive Mode (|||%d|)\r\n", front), nil
}
