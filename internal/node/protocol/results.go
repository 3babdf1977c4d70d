package protocol

import (
	"encoding/json"
	"fmt"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
)

// Fit returns a result that a Report has room for. If its record of the task's files is too large, the task fails.
func (r Result) Fit() Result {
	r.Command = r.Command[:min(len(r.Command), executor.MaxLog)]
	r.Cause = r.Cause[:min(len(r.Cause), executor.MaxLog)]
	if size := r.size(); size > maxResults {
		r.Verdict = Failed
		r.Cause = fmt.Sprintf("the record of its inputs and uploads takes %v, and a node can send at most %v: "+
			"give each task fewer files, or have it pack its outputs into one", model.Bytes(size), model.Bytes(maxResults))
		r.Execution = nil
	}
	return r
}

// SplitResults returns the first results, as many as one Report has room for, and the rest. Each must have been through Fit.
func SplitResults(results []Result) (first, rest []Result) {
	if len(results) <= 1 {
		return results, nil
	}
	total := 0
	for i, result := range results {
		total += result.size() + len(",")
		if total > maxResults && i > 0 {
			return results[:i:i], results[i:]
		}
	}
	return results, nil
}

func (r Result) size() int {
	text, _ := json.Marshal(r) // Sending it reports any failure.
	return len(text)
}
