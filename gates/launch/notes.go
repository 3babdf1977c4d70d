package launch

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/model"
)

// notes says how far to trust a result: at what values its stages worked, what
// they say of it themselves, and whether it kept its pace.
func (m *monitor) notes(stages []model.StageStatus) (notes []string) {
	note := func(stage, format string, args ...any) {
		if text := stage + ": " + fmt.Sprintf(format, args...); !slices.Contains(notes, text) {
			notes = append(notes, text)
		}
	}
	usage := m.usage()
	for i, instance := range m.graph.Instances[:m.graph.Result()] {
		s := instance.Stage
		for n, p := range s.Parameters {
			if instance.Copy > 1 {
				break
			}
			var bytes, sum float64
			for _, sibling := range m.graph.Instances[i : i+s.Copies] {
				bytes, sum = bytes+float64(usage[sibling.Name].Bytes), sum+usage[sibling.Name].Weighted[n]
			}
			if p.Pinned && p.Initial != p.Best() {
				note(s.Name, "%s was fixed at %s (%s is the most accurate)", p.Name, formatValue(p.Initial), formatValue(p.Best()))
			} else if instance.Adapts(p) && bytes > 0 {
				note(s.Name, "%s adapted, and was %s on average over the data (%s is the most accurate)", p.Name, formatValue(sum/bytes), formatValue(p.Best()))
			}
		}
		if stages[i].Note != "" {
			note(s.Name, "%s", stages[i].Note)
		}
		if lag := m.stages[i].Lag; lag > time.Second {
			note(instance.Name, "it ended %v behind its rate", lag.Round(time.Second))
		}
		if s.Dataset != nil && s.Dataset.Deadline > 0 {
			if late := time.Since(m.launched) - s.Dataset.Deadline; late > 0 && instance.Copy == 1 {
				note(s.Name, "it missed its deadline by %v", late.Round(time.Second/10))
			}
		}
	}
	return notes
}

// formatValue writes three significant digits of a fraction, and all of a large number.
func formatValue(x float64) string {
	if x >= 100 || x <= -100 {
		return strconv.FormatFloat(x, 'f', 0, 64)
	}
	return strconv.FormatFloat(x, 'g', 3, 64)
}
