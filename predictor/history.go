package predictor

import "gonum.org/v1/gonum/floats"

// window is how many samples the members see.
const window = 512

// A history is the latest samples of a series, as one slice that slides.
type history struct {
	samples []float64
	count   int // ever added
	mean    float64
}

func (h *history) add(x float64) {
	if len(h.samples) == 2*window {
		h.samples = append(h.samples[:0], h.last(window)...)
	}
	h.samples = append(h.samples, x)
	h.count++
	h.mean = mean(h.last(window))
}

// last returns up to n samples, oldest first.
func (h *history) last(n int) []float64 { return h.samples[max(0, len(h.samples)-n):] }

// mean sums afresh: a running sum would never recover from one huge sample.
func mean(x []float64) float64 { return floats.Sum(x) / float64(len(x)) }
