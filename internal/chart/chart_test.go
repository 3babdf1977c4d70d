package chart

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// paths returns the commands of each path of a class in the plot of c.
func paths(c Chart, class string) (found []string) {
	var out bytes.Buffer
	c.layOut().plot(&out)
	for _, match := range regexp.MustCompile(`class="`+class+`" d="([^"]*)"`).FindAllStringSubmatch(out.String(), -1) {
		found = append(found, match[1])
	}
	return found
}

func TestShapes(t *testing.T) {
	rising := Sampled(1, []float64{0, 5, 10})
	for _, tc := range []struct {
		name, class string
		series      []Series
		want        []string
	}{
		{"a line joins its points", "stroke", []Series{{Points: rising}}, []string{"M0 2000L0 2000L1000 1000L2000 0"}},
		{"a step holds each value", "stroke", []Series{{Kind: Step, Points: rising}},
			[]string{"M0 2000L0 2000L1000 2000L1000 1000L2000 1000L2000 0"}},
		{"points between gaps are dots", "stroke dots", []Series{{Points: Sampled(1, []float64{0, math.NaN(), 10})}},
			[]string{"M0 2000L0 2000M2000 0L2000 0"}},
		{"a level spans the plot", "stroke", []Series{{Kind: Level, Points: []Point{{X: 99, Y: 10}}}}, []string{"M0 0L0 0L2000 0"}},
		{"a band covers its range", "fill", []Series{{Kind: Band, Points: []Point{{0, 5, 0, 10}, {1, 6, 5, 8}}}},
			[]string{"M0 2000L0 0L2000 400L2000 1000L0 2000"}},
		{
			"stacks add up where their X is the same", "stroke",
			[]Series{{Kind: Stack, Points: []Point{{X: 1, Y: 5}, {X: 2, Y: 5}}}, {Kind: Stack, Points: Sampled(1, []float64{5, 5})}},
			[]string{"M1000 1000L1000 1000L2000 1000", "M0 1000L0 1000L1000 0"},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := paths(Chart{Series: tc.series}, tc.class); !slices.Equal(got, tc.want) {
				t.Errorf("paths = %q, want %q", got, tc.want)
			}
		})
	}
}

func labels(s scale) (found []string) {
	for _, t := range s.ticks() {
		found = append(found, t.label)
	}
	return found
}

func TestTicksAreRoundAndCarryTheirUnit(t *testing.T) {
	morning := At(time.Date(2026, 6, 9, 8, 58, 30, 0, time.Local))
	for _, tc := range []struct {
		scale scale
		want  string
	}{
		{newYScale(Axis{Unit: Bytes}, extent{0, 1.9e9, true}), "0|500 MB|1.0 GB|1.5 GB|2.0 GB"},
		{newYScale(Axis{Unit: Rate}, extent{0, 25e6, true}), "0|5.0 MB/s|10 MB/s|15 MB/s|20 MB/s|25 MB/s"},
		{newYScale(Axis{Unit: Count}, extent{0, 2, true}), "0|1|2"},
		{newYScale(Axis{}, extent{-0.1, 0.3, true}), "−0.1|0|0.1|0.2|0.3"},
		{newYScale(Axis{Unit: Percent, Max: 100}, extent{}), "0|20%|40%|60%|80%|100%"},
		{newXScale(Axis{Unit: Seconds}, extent{0, 300, true}), "0|60 s|2 min|3 min|4 min|5 min"},
		{newXScale(Axis{Unit: Time}, extent{morning, morning + 5*minute, true}), "08:59|09:00|09:01|09:02|09:03"},
		{newXScale(Axis{Unit: Time}, extent{morning, morning + 3*day, true}), "Jun 10|Jun 11|Jun 12"},
	} {
		if got := strings.Join(labels(tc.scale), "|"); got != tc.want {
			t.Errorf("ticks = %s, want %s", got, tc.want)
		}
	}
}

func TestAnOpenAxisHoldsItsDataUnderDistinctLabels(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		unit := []Unit{Number, Count, Bytes, Rate, Percent, Seconds}[random.IntN(6)]
		high := random.Float64() * math.Pow(10, float64(random.IntN(18)-3))
		s := newYScale(Axis{Unit: unit}, extent{0, high, true})
		names := labels(s)
		if !s.contains(high) || len(names) < 2 || len(slices.Compact(slices.Clone(names))) != len(names) {
			t.Fatalf("%v %s got an axis to %v with ticks %q", high, unit, s.Max, names)
		}
	}
}

const hostile = "</text><script>alert(\"x\")</script>&\x00\xff'"

func randomChart(random *rand.Rand) Chart {
	value := func() float64 {
		return []float64{0, 1, -3, 1e15, 1e-9, math.NaN(), math.Inf(1), random.NormFloat64()}[random.IntN(8)]
	}
	c := Chart{Title: hostile, X: Axis{Label: hostile}, Y: Axis{Label: hostile}, Marks: []Mark{{value(), hostile}}}
	for range random.IntN(4) {
		s := Series{Name: hostile, Kind: Kind(random.IntN(int(Level) + 1))}
		for i := range random.IntN(5) {
			s.Points = append(s.Points, Point{float64(i), value(), value(), value()})
		}
		c.Series = append(c.Series, s)
	}
	return c
}

func TestAnyChartIsWellFormedAndStaysInItsBox(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	number := regexp.MustCompile(`-?\d+`)
	for range 500 {
		c := randomChart(random)
		figure := SVG(2, c, c, c)
		for decoder := xml.NewDecoder(bytes.NewReader(figure)); ; {
			if _, err := decoder.Token(); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				t.Fatalf("%v in\n%s", err, figure)
			}
		}
		for _, forbidden := range []string{"<script", "NaN%", "Inf%", "style="} {
			if drawn := string(figure) + string(c.HTML()); strings.Contains(drawn, forbidden) {
				t.Fatalf("%q in\n%s", forbidden, drawn)
			}
		}
		for _, text := range number.FindAllString(strings.Join(paths(c, "[a-z ]+"), " "), -1) {
			if n, _ := strconv.Atoi(text); n < 0 || n > gridSize {
				t.Fatalf("%+v is drawn at %s", c, text)
			}
		}
	}
}

func TestAPageCarriesEachValueAsText(t *testing.T) {
	page := string(Chart{
		X: Axis{Unit: Seconds},
		Y: Axis{Unit: Bytes},
		Series: []Series{
			{Name: "a", Kind: Stack, Points: Sampled(10, []float64{1e6, 2e6})},
			{Name: "b", Kind: Stack, Points: Sampled(10, []float64{3e6, math.NaN()})},
			{Name: "c", Kind: Band, Points: []Point{{10, 2000, 1000, 3000}}},
		},
	}.HTML())
	for _, want := range []string{"\"0 0 s\n10000 10 s\n\"", "\"0 1.0 MB\n10000 2.0 MB\n\"", "\"0 3.0 MB\n\"", "10000 2.0 kB (1.0 kB to 3.0 kB)"} {
		if !strings.Contains(page, want) {
			t.Errorf("no %q in\n%s", want, page)
		}
	}
}
