// Package timing holds the engine's delays that the simulator must reproduce.
package timing

import "time"

// CommitGap separates commits that no attempt waits for, so that a busy site makes few and large ones.
const CommitGap = 8 * time.Millisecond
