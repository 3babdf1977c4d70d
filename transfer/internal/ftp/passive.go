package ftp

import (
	"errors"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

// maxUnused is how long a data connection is kept ready. Servers wait only so long for a command to use one.
const maxUnused = 5 * time.Second

var errNoPassive = errors.New("the server refuses passive mode, the only kind that Sluice uses")

var (
	epsvPort    = regexp.MustCompile(`\|\|\|(\d+)\|`)
	pasvAddress = regexp.MustCompile(`(\d+,\d+,\d+,\d+),(\d{1,3}),(\d{1,3})`)
)

// parsePassive reads the reply to EPSV or PASV. The port is empty if the reply names none.
func parsePassive(r reply) (host netip.Addr, port string) {
	if !r.ok() {
		return host, ""
	}
	return parseAddress(r.text)
}

func parseAddress(text string) (host netip.Addr, port string) {
	if match := epsvPort.FindStringSubmatch(text); match != nil {
		return host, match[1]
	}
	if match := pasvAddress.FindStringSubmatch(strings.ReplaceAll(text, " ", "")); match != nil {
		host, _ = netip.ParseAddr(strings.ReplaceAll(match[1], ",", "."))
		high, _ := strconv.Atoi(match[2])
		low, _ := strconv.Atoi(match[3])
		return host, strconv.Itoa(high<<8 | low)
	}
	return host, ""
}

func passiveCommand(extras remote.Extra) string {
	if extras&extraEPSV != 0 {
		return "EPSV"
	}
	return "PASV"
}

// askForPort asks for the next transfer's port before anything needs it.
func (s *session) askForPort() *exchange {
	if s.delaysPorts {
		return s.send("PASV")
	}
	return s.send(passiveCommand(s.server.extras.Allowed(extraEPSV)))
}

// prepareData starts the next transfer's connection, to the port that an exchange has asked for.
func (s *session) prepareData(request *exchange) {
	s.nextData.close()
	s.nextPort, s.nextData = request, nil
	if host, port := parsePassive(s.await(request)); port != "" {
		s.nextData = s.openData(host, port)
	}
	s.preparedAt = time.Now()
}

// takeData returns a connection for the next transfer, which the caller closes.
func (s *session) takeData() (data *dataConn, err error) {
	err = s.server.extras.Try(extraEPSV, s.suspectEPSV, func(extras remote.Extra) error {
		command := passiveCommand(extras)
		if s.nextPort == nil || s.nextPort.command != command || time.Since(s.preparedAt) > maxUnused {
			s.prepareData(s.send(command))
		}
		request := s.nextPort
		data = s.nextData
		s.nextPort, s.nextData = nil, nil
		if data == nil {
			return s.portError(request)
		}
		s.flush() // Earlier commands travel while we wait.
		return data.awaitConnected()
	})
	return data, err
}

// portError explains why a request for a port has not given one.
func (s *session) portError(request *exchange) error {
	r := request.final
	workedBefore := s.server.hasTransferred.Load() && (request.command == "PASV" || s.server.extras.Proven(extraEPSV))
	switch {
	case s.err != nil:
		return s.err
	case workedBefore || strings.Contains(r.text, "in use"):
		return remote.Errorf(remote.Busy, "the server has no port to spare: %s", r)
	case r.code == 534:
		return remote.Errorf(remote.Unusable,
			"the server insists on encrypted data (%s), which Sluice lacks for this protocol: use its https:// or davs:// door", r)
	}
	return remote.Errorf(remote.Unusable, "%w: %s", errNoPassive, r)
}

// suspectEPSV says whether PASV might work where EPSV has not.
func (s *session) suspectEPSV(err error) remote.Suspicion {
	unreachable := errors.Is(err, errNoDataConn) && !remote.IsError(err) && !s.server.extras.Proven(extraEPSV)
	if unreachable || errors.Is(err, errNoPassive) {
		return remote.Likely
	}
	return remote.Innocent
}
