package model

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

// RecallStatus is a snapshot of a job's recall window: the files that it has asked
// to have brought from tape to the server's disk, and has not fetched yet.
type RecallStatus struct {
	// Window is how many files may be Recalling or Online at once.
	Window int `json:"window"`
	// Recalling files have been asked for, and are still on tape.
	Recalling      int   `json:"recalling"`
	RecallingBytes Bytes `json:"recalling_bytes"`
	// Online files have come from tape, and wait on the server's disk to be fetched.
	Online      int   `json:"online"`
	OnlineBytes Bytes `json:"online_bytes"`
	// Recalled counts the files that have come from tape so far.
	Recalled int64 `json:"recalled"`
	// RecallTime is the mean time that recent recalls took. It is zero until one has ended.
	RecallTime Duration `json:"recall_time"`
}

// String describes the window in one line.
func (r RecallStatus) String() string {
	text := fmt.Sprintf("%s being recalled, %s online, in a window of %s files",
		humanize.Comma(int64(r.Recalling)), humanize.Comma(int64(r.Online)), humanize.Comma(int64(r.Window)))
	if r.RecallTime > 0 {
		text += fmt.Sprintf("; a recall takes %v", r.RecallTime)
	}
	return text
}
