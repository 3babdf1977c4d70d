package results

import (
	"crypto/sha256"
	"fmt"
	"os"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
)

// DescribeInputs returns the size and digest of each of an attempt's files, or nil if the listing has said it all.
// With hash, it works out a digest for each file that has none, or only the checksum of a member.
func DescribeInputs(a executor.Attempt, hash bool) ([]model.StagedInput, error) {
	var inputs []model.StagedInput
	for i, f := range a.Task.Files {
		needsDigest := hash && (f.Digest == "" || f.Member != nil && f.Digest.Algorithm() == model.CRC32)
		if f.Declared && !needsDigest || i >= len(a.Inputs) {
			continue
		}
		// An input that is streamed, or that a worker fetches for itself, is no plain file here.
		info, err := os.Stat(a.Inputs[i])
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		staged := model.StagedInput{Size: model.Bytes(info.Size()), Digest: f.Digest}
		if needsDigest {
			sum := sha256.New()
			if err := copyFile(sum, a.Inputs[i]); err != nil {
				return nil, fmt.Errorf("work out the digest of an input: %w", err)
			}
			staged.Digest = model.NewDigest(model.SHA256, sum.Sum(nil))
		}
		if staged == f.AsListed() {
			continue
		}
		if inputs == nil {
			for _, listed := range a.Task.Files {
				inputs = append(inputs, listed.AsListed())
			}
		}
		inputs[i] = staged
	}
	return inputs, nil
}
