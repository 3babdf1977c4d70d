package remote

import (
	"errors"
	"math/rand/v2"
	"testing"
)

var errMishandled = Errorf(Unusable, "mishandled")

func suspecting(suspicion Suspicion) func(error) Suspicion {
	return func(err error) Suspicion {
		if errors.Is(err, errMishandled) {
			return suspicion
		}
		return Innocent
	}
}

func TestExactlyTheMishandledExtrasAreDropped(t *testing.T) {
	const all = Extra(0b1111)
	for _, suspicion := range []Suspicion{Possible, Likely} {
		for mishandled := range all + 1 {
			var extras Extras
			attempts := 0
			for range confirmationsToDrop + 1 {
				attempts = 0
				err := extras.Try(all, suspecting(suspicion), func(used Extra) error {
					attempts++
					if used&mishandled != 0 {
						return errMishandled
					}
					return nil
				})
				if err != nil {
					t.Fatal(err)
				}
			}
			if allowed := extras.Allowed(all); allowed != all&^mishandled || attempts != 1 {
				t.Errorf("with %04b mishandled, %04b are allowed and a request takes %d attempts", mishandled, allowed, attempts)
			}
		}
	}
}

func TestAServerThatFailsAtRandomLosesNoExtra(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for server := range 200 {
		var extras Extras
		for range 50 {
			_ = extras.Try(0b11, suspecting(Possible), func(Extra) error {
				if random.IntN(4) == 0 {
					return errMishandled
				}
				return nil
			})
		}
		if allowed := extras.Allowed(0b11); allowed != 0b11 {
			t.Fatalf("server %d is left with %02b", server, allowed)
		}
	}
}

func TestAServerThatIsDownIsSoonAskedOnlyOnce(t *testing.T) {
	var extras Extras
	attempts := 0
	for range maxFutileSearches + 1 {
		attempts = 0
		err := extras.Try(0b11, suspecting(Possible), func(Extra) error {
			attempts++
			return errMishandled
		})
		if !errors.Is(err, errMishandled) {
			t.Fatalf("got %v", err)
		}
	}
	if attempts != 1 {
		t.Errorf("a request still takes %d attempts", attempts)
	}
}
