package transfer

import (
	"math/rand/v2"
	"testing"

	"github.com/sluice/sluice/transfer/remote"
)

func TestPartsStayWithinTheBoundsOfS3(t *testing.T) {
	const largestObject, largestPart = 5 << 40, 5 << 30
	sizes := []int64{0, 2*remote.SmallestPart - 1, 2 * remote.SmallestPart, remote.MostParts*largePart + largePart, largestObject}
	for random := rand.New(rand.NewPCG(1, 1)); len(sizes) < 10_000; {
		sizes = append(sizes, random.Int64N(largestObject>>random.IntN(30)))
	}
	for _, size := range sizes {
		each := partSize(size)
		if splits := size >= 2*remote.SmallestPart; splits != (each < size) {
			t.Fatalf("%d bytes go in parts of %d", size, each)
		}
		if each < size && (each < remote.SmallestPart || each >= largestPart || (size+each-1)/each > remote.MostParts) {
			t.Fatalf("%d bytes go in parts of %d", size, each)
		}
	}
}
