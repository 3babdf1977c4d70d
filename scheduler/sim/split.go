package sim

import (
	"math"
	"time"

	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/model"
)

// A splitter divides files among streams as the engine's controller would, once it had measured the host.
type splitter struct {
	controller *streams.Controller
	maxStreams int
}

func newSplitter(h Host, now time.Time) splitter {
	perStream := model.Bytes(min(h.Stream, h.Bandwidth/streams.Initial+1))
	controller := streams.NewController(h.Streams)
	// It takes a baseline and two equal readings to see that slow start is over.
	for second := range 3 {
		controller.Observe(streams.Sample{
			Time:          now.Add(time.Duration(second) * time.Second),
			StreamSeconds: float64(second),
			Bytes:         model.Bytes(second) * perStream,
		})
	}
	controller.Answered(h.Latency.Std()+1, false)
	return splitter{controller: controller, maxStreams: h.Streams}
}

// streamsFor returns how many streams carry a file of that size.
func (s splitter) streamsFor(size float64) int {
	need := streams.Need{Size: model.Bytes(size), Ahead: model.Bytes(size)}
	piece := s.controller.Piece(need, s.controller.PerStream())
	return min(s.maxStreams, max(1, int(math.Round(size/float64(piece)))))
}
