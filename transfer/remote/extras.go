package remote

import "sync"

// An Extra is a set of optional things that a request can do without, such as a
// Want-Digest header or EPSV. Each protocol names its own, one to a bit. The
// lowest bit is the first to be given up.
type Extra uint8

// A Suspicion says how far an error may be due to an Extra.
type Suspicion int

const (
	// Innocent errors have some other cause.
	Innocent Suspicion = iota
	// Possible errors have many causes, as HTTP 500 has.
	Possible
	// Likely errors say that the request itself was at fault, as HTTP 501 does.
	Likely
)

const (
	// On no more than a Possible error, an extra is dropped once so many requests in a row have needed that.
	confirmationsToDrop = 3
	// After so many searches that found nothing, Possible errors are taken for the server's own trouble.
	maxFutileSearches = 2
)

// Extras remembers which extras one server mishandles, so that whatever a plain
// client can fetch, Sluice can. The zero value is ready, and safe for concurrent use.
type Extras struct {
	mu             sync.Mutex
	dropped        Extra
	proven         Extra // have been part of a request that succeeded
	suspected      Extra // the latest requests succeeded only without these
	confirmations  int
	futileSearches int
}

// Allowed returns those of wanted that have not been dropped.
func (x *Extras) Allowed(wanted Extra) Extra {
	x.mu.Lock()
	defer x.mu.Unlock()
	return wanted &^ x.dropped
}

// Proven says whether all of extras have worked on this server.
func (x *Extras) Proven(extras Extra) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return extras&^x.proven == 0
}

// Drop gives up extras for good, for a caller that cannot make its attempts through Try.
func (x *Extras) Drop(extras Extra) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.dropped |= extras
}

// Try calls attempt with the wanted extras that are still allowed. If it fails
// in a way that judge suspects, Try looks for the fewest extras to leave out, and
// remembers them. If leaving them out does not help, it returns the first error.
func (x *Extras) Try(wanted Extra, judge func(error) Suspicion, attempt func(Extra) error) error {
	all := x.Allowed(wanted)
	firstErr := attempt(all)
	if firstErr == nil {
		x.succeeded(all, 0, Innocent)
		return nil
	}
	suspicion := judge(firstErr)
	if all == 0 || !x.worthSearching(all, suspicion) {
		return firstErr
	}
	for omitted := range all + 1 {
		// A Possible error may pass by itself, so the same request gets a second chance.
		if omitted&^all != 0 || omitted == 0 && suspicion == Likely {
			continue
		}
		err := attempt(all &^ omitted)
		if err == nil {
			x.succeeded(all&^omitted, omitted, suspicion)
			return nil
		}
		if judge(err) != Innocent {
			continue
		}
		if IsError(err) && !Is(err, Missing) && !Is(err, Busy) {
			break
		}
		return err // It says more than the first did, or it has cost the connection.
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.futileSearches++
	return firstErr
}

func (x *Extras) worthSearching(used Extra, suspicion Suspicion) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	if suspicion == Possible {
		return used&^x.proven != 0 && x.futileSearches < maxFutileSearches
	}
	return suspicion == Likely
}

func (x *Extras) succeeded(used, omitted Extra, suspicion Suspicion) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.proven |= used
	if omitted == 0 {
		x.suspected &^= used
		return
	}
	if omitted != x.suspected {
		x.suspected = omitted
		x.confirmations = 0
	}
	x.confirmations++
	if suspicion == Likely || x.confirmations >= confirmationsToDrop {
		x.dropped |= omitted
	}
}
