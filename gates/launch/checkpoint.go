package launch

import "github.com/sluice/sluice/model"

// A Checkpoint is the state of an application between two tasks: the stages
// have handled all the records of the tasks that are Done, and none of any other.
type Checkpoint struct {
	Done     TaskSet           `json:"done"`
	Read     model.Bytes       `json:"read"`     // the size of their files
	Versions uint64            `json:"versions"` // the sum of their versions
	States   map[string][]byte `json:"states"`   // by copy of a stage
	Usage    map[string]Usage  `json:"usage"`    // likewise
}

// Usage records under what parameter values a stage has worked.
type Usage struct {
	Bytes int64 `json:"bytes"`
	// Weighted holds, for each parameter, the sum of its value over those bytes.
	Weighted []float64 `json:"weighted"`
}

// A TaskSet has a bit for each task number.
type TaskSet []byte

// Has says whether the task is in the set.
func (s TaskSet) Has(number int64) bool {
	return number/8 < int64(len(s)) && s[number/8]&(1<<(number%8)) != 0
}

func (s *TaskSet) add(number int64) {
	*s = append(*s, make([]byte, max(int(number/8)+1-len(*s), 0))...)
	(*s)[number/8] |= 1 << (number % 8)
}
