package dashboard

import (
	"fmt"
	"html/template"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice/internal/chart"
	"github.com/sluice/sluice/model"
)

// templateFuncs are the functions that templates call.
var templateFuncs = template.FuncMap{
	"ago":         ago,
	"alarmPage":   alarmPage,
	"alarmTone":   alarmTone,
	"capitalize":  capitalize,
	"anySet":      anySet,
	"lines":       lines,
	"pairs":       pairs,
	"clock":       func(t time.Time) string { return chart.Time.Format(chart.At(t)) },
	"count":       humanize.Comma,
	"cover":       cover,
	"exactSize":   exactSize,
	"lastLines":   lastLines,
	"duration":    duration,
	"number":      chart.Number.Format,
	"percent":     func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) },
	"stripColors": model.StripTerminalCodes,
	"runTime":     runTime,
	"taskBadge":   taskBadge,
	"taskNode":    taskNode,
	"progress":    progress,
	"pathEscape":  url.PathEscape,
	"sentence":    sentence,
	"share":       func(part, whole model.Bytes) string { return share(float64(part), float64(whole)) },
	"slots":       func(busy, all int) string { return share(float64(busy), float64(all)) },
	"tasks":       func(part, whole int64) string { return share(float64(part), float64(whole)) },
}

func ago(t time.Time) string {
	if time.Since(t) < time.Second {
		return "just now"
	}
	return humanize.Time(t)
}

func duration(d model.Duration) string {
	if d.Std() >= time.Second {
		d = model.Duration(d.Std().Round(time.Second))
	}
	return chart.Seconds.Format(d.Std().Round(time.Millisecond).Seconds())
}

// exactSize writes a size for a form, where rounding would change it.
func exactSize(b model.Bytes) string {
	for _, text := range []string{b.String(), humanize.IBytes(uint64(b))} {
		if parsed, _ := model.ParseBytes(text); parsed == b {
			return text
		}
	}
	return strconv.FormatInt(int64(b), 10)
}

// share returns part of whole as a CSS width, from 0% to 100%.
func share(part, whole float64) string {
	if whole <= 0 {
		return "0%"
	}
	return fmt.Sprintf("%.1f%%", 100*min(part/whole, 1))
}

// progress rounds down, so that only a job that is done reads 100%.
func progress(c model.TaskCounts) string { return fmt.Sprintf("%d%%", 100*c.Done/max(c.Total, 1)) }

// sentence gives a reason a capital and a full stop.
func sentence(text string) string {
	if text == "" {
		return ""
	}
	return strings.TrimSuffix(capitalize(text), ".") + "."
}

// capitalize leaves alone a first word that is a name, such as a host's.
func capitalize(text string) string {
	if word, _, _ := strings.Cut(text, " "); word == "" || strings.ContainsAny(word, "./-_0123456789") {
		return text
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}

func lastLines(n int, log string) string {
	lines := strings.Split(strings.TrimRight(log, "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
