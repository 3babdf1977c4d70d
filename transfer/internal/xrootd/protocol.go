package xrootd

import "encoding/binary"

// Every number on the wire is big-endian.
var wire = binary.BigEndian

// A request has a code, sixteen bytes of parameters whose layout depends on the code, and data of any length.
type request struct {
	code       requestCode
	parameters [16]byte
	data       string
}

// header is what precedes dataLength bytes of data. The stream comes back in each reply.
func (r request) header(stream uint16, dataLength int) []byte {
	header := wire.AppendUint16(nil, stream)
	header = wire.AppendUint16(header, uint16(r.code))
	header = append(header, r.parameters[:]...)
	return wire.AppendUint32(header, uint32(dataLength))
}

type requestCode uint16

const (
	codeAuth     requestCode = 3000
	codeQuery    requestCode = 3001
	codeClose    requestCode = 3003
	codeDirlist  requestCode = 3004
	codeProtocol requestCode = 3006
	codeLogin    requestCode = 3007
	codeMove     requestCode = 3009
	codeOpen     requestCode = 3010
	codeRead     requestCode = 3013
	codeRemove   requestCode = 3014
	codeStat     requestCode = 3017
	codeWrite    requestCode = 3019
	codePrepare  requestCode = 3021
	codeLocate   requestCode = 3027
)

// A status begins each frame of a reply.
type status uint16

const (
	statusOK status = 0
	// statusPartial is followed by more frames of the same reply.
	statusPartial status = 4000
	// statusAttention is a message that was not asked for. It may carry a reply that was deferred.
	statusAttention status = 4001
	statusError     status = 4003
	statusRedirect  status = 4004
	// statusWait asks for the request to be made again later.
	statusWait status = 4005
	// statusDeferred says that the reply will come later, inside a statusAttention.
	statusDeferred status = 4006
)

// attentionDeferredReply is the action of a statusAttention that carries a reply.
const attentionDeferredReply = 5008

// A handle names a file that is open in one session.
type handle [4]byte

// The options of an open request.
const (
	openTruncate   = 0x0002
	openRead       = 0x0010
	openUpdate     = 0x0020
	openMakePath   = 0x0100
	openReturnStat = 0x0400
)

func openRequest(options uint16, mode uint16) request {
	r := request{code: codeOpen}
	wire.PutUint16(r.parameters[0:], mode)
	wire.PutUint16(r.parameters[2:], options)
	return r
}

// fileRequest acts on an open file, at an offset if the code takes one.
func fileRequest(code requestCode, file handle, offset int64) request {
	r := request{code: code}
	copy(r.parameters[0:], file[:])
	wire.PutUint64(r.parameters[4:], uint64(offset))
	return r
}

// The kinds of query.
const (
	queryPrepare  = 2
	queryChecksum = 3
	queryConfig   = 7
)

func queryRequest(kind uint16) request {
	r := request{code: codeQuery}
	wire.PutUint16(r.parameters[0:], kind)
	return r
}
