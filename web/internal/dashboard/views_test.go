package dashboard

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/chart"
	"github.com/sluice/sluice/model"
)

func TestPagesOfATableHoldEachMatchOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		var rows, want, got []string
		for i := range random.IntN(4 * rowsPerPage) {
			rows = append(rows, []string{"Alpha", "beta"}[random.IntN(2)]+strconv.Itoa(i))
			if rows[i][0] == 'A' {
				want = append(want, rows[i])
			}
		}
		for next := "?filter=aLPH&page=-3"; next != ""; {
			query, _ := url.ParseQuery(next[1:])
			page := newTable(&request{Query: query}, slices.Clone(rows), func(row string) string { return row })
			got = append(got, page.Rows...)
			next = page.Next
		}
		if !slices.Equal(got, want) {
			t.Fatalf("the pages hold %q, want %q", got, want)
		}
	}
}

func TestAPinnedLimitSurvivesItsForm(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 1000 {
		size := model.Bytes(random.Int64N(5000)) * []model.Bytes{1, 1e6, 1 << 30}[random.IntN(3)]
		if got, err := model.ParseBytes(exactSize(size)); got != size {
			t.Fatalf("%d is shown as %q, which reads as %d (%v)", size, exactSize(size), got, err)
		}
	}
}

func TestALineBreaksWhereNothingWasMeasured(t *testing.T) {
	var points []model.Point
	for _, second := range []int64{0, 1, 3, 60} {
		points = append(points, model.Point{Time: time.Unix(second, 0)})
	}
	got := chartPoints(points, model.Duration(time.Second))
	if len(got) != 5 || slices.IndexFunc(got, chart.Point.IsGap) != 3 {
		t.Errorf("got %v, want one gap, before the last point", got)
	}
}

func TestTheWindowReachesBackToAJobThatHasEnded(t *testing.T) {
	for span, want := range map[time.Duration]string{0: "5m", time.Hour: "1h", 9 * time.Hour: "24h", 90 * day: "30d"} {
		if got := (&request{defaultSpan: span}).Window().Name; got != want {
			t.Errorf("for %v: got %s, want %s", span, got, want)
		}
	}
	if got := (&request{defaultSpan: day, Query: url.Values{"range": {"1m"}}}).Window().Name; got != "1m" {
		t.Errorf("the visitor chose 1m, and got %s", got)
	}
}

func TestInsideBandCountsOnlyWhatWasBothForecastAndMeasured(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	h := model.History{
		Step:   model.Duration(time.Second),
		Points: []model.Point{{Time: at(0), Mean: 5}, {Time: at(1), Mean: 5}, {Time: at(2), Mean: 9}},
		Past:   []model.Point{{Time: at(1), Low: 4, High: 6}, {Time: at(2), Low: 4, High: 6}, {Time: at(3), Low: 0, High: 6}},
	}
	if got := insideBand(h); got != "50%" {
		t.Errorf("got %s, want 50%%", got)
	}
}

func TestStagesNeitherOverlapNorLeaveTheGraph(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 100 {
		var status model.PipelineStatus
		for i := range 1 + random.IntN(12) {
			status.Stages = append(status.Stages, model.StageStatus{Name: fmt.Sprint(i), Depth: random.IntN(4)})
		}
		g := layOutGraph(status)
		for i, a := range g.Boxes {
			if a.X < 0 || a.Y < 0 || a.X+boxWidth > g.Width || a.Y+boxHeight > g.Height {
				t.Fatalf("%+v is outside %d by %d", a, g.Width, g.Height)
			}
			for _, b := range g.Boxes[:i] {
				if max(a.X-b.X, b.X-a.X) < boxWidth && max(a.Y-b.Y, b.Y-a.Y) < boxHeight {
					t.Fatalf("%+v overlaps %+v", a, b)
				}
			}
		}
	}
}
