package xrootd

import (
	"strings"

	"github.com/sluice/sluice/transfer/remote"
)

// errorKinds classifies the protocol's error numbers. Any other is a fault on the server's side that may pass.
var errorKinds = map[int32]remote.Kind{
	3000: remote.Unusable,     // an invalid argument
	3001: remote.Unusable,     // a missing argument
	3002: remote.Unusable,     // an argument that is too long
	3006: remote.Unusable,     // an invalid request
	3010: remote.Forbidden,    // not authorized
	3011: remote.Missing,      // not found
	3013: remote.Unusable,     // unsupported
	3015: remote.Unusable,     // not a file
	3016: remote.Unusable,     // is a directory
	3018: remote.Exists,       // exists
	3020: remote.NotReady,     // in progress
	3022: remote.Unusable,     // the request was not signed
	3024: remote.Busy,         // overloaded
	3025: remote.Forbidden,    // read-only
	3028: remote.Unusable,     // TLS is required
	3030: remote.Unauthorized, // the login failed
}

func serverError(number int32, text string) error {
	kind, known := errorKinds[number]
	if !known {
		kind = remote.Faulty
	}
	return remote.Errorf(kind, "XRootD error %d: %s", number, withoutQueries(text))
}

// withoutQueries drops what follows a "?" in each word, since a path that the server repeats may carry a token there.
func withoutQueries(text string) string {
	words := strings.Split(text, " ")
	for i, word := range words {
		words[i], _, _ = strings.Cut(word, "?")
	}
	return strings.Join(words, " ")
}

// trimText drops the NUL or newline that ends the protocol's strings.
func trimText(data []byte) string { return strings.TrimRight(string(data), "\x00\n") }
