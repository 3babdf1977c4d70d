package launch

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/gates/internal/app"
	"github.com/sluice/sluice/model"
)

// notes says how far to trust a result: at what values its stages worked, what
// they say of it themselves, and whether it kept its pace.
func (m *monitor) notes(stages []model.StageStatus) (notes []string) {
	add := func(stage, note string) {
		// The copies of a stage often say the same.
		if text := stage + ": " + note; note != "" && !slices.Contains(notes, text) {
			notes = append(notes, text)
		}
	}
	usage := m.usage()
	for i, instance := range m.graph.Instances[:m.graph.Result()] {
		s := instance.Stage
		if instance.Copy == 1 {
			for n := range s.Parameters {
				add(s.Name, parameterNote(m.graph.Instances[i:i+s.Copies], n, usage))
			}
		}
		add(s.Name, stages[i].Note)
		if lag := m.stages[i].Lag; lag > time.Second {
			add(instance.Name, fmt.Sprintf("it ended %v behind its rate", lag.Round(time.Second)))
		}
		if instance.Copy == 1 && s.Dataset != nil && s.Dataset.Deadline > 0 {
			if late := time.Since(m.launched) - s.Dataset.Deadline; late > 0 {
				add(s.Name, fmt.Sprintf("it missed its deadline by %v", late.Round(time.Second/10)))
			}
		}
	}
	return notes
}

// parameterNote describes parameter n over all the copies of a stage. It returns "" if no accuracy was given up.
func parameterNote(copies []app.Instance, n int, usage map[string]Usage) string {
	p := copies[0].Stage.Parameters[n]
	var bytes, weighted float64
	for _, instance := range copies {
		bytes += float64(usage[instance.Name].Bytes)
		weighted += usage[instance.Name].Weighted[n]
	}
	switch {
	case p.Pinned && p.Initial != p.Best():
		return fmt.Sprintf("%s was fixed at %s (%s is the most accurate)",
			p.Name, formatValue(p.Initial), formatValue(p.Best()))
	case copies[0].Adapts(p) && bytes > 0:
		return fmt.Sprintf("%s adapted, and was %s on average over the data (%s is the most accurate)",
			p.Name, formatValue(weighted/bytes), formatValue(p.Best()))
	default:
		return ""
	}
}

// formatValue writes three significant digits of a fraction, and all of a large number.
func formatValue(x float64) string {
	if x >= 100 || x <= -100 {
		return strconv.FormatFloat(x, 'f', 0, 64)
	}
	return strconv.FormatFloat(x, 'g', 3, 64)
}
