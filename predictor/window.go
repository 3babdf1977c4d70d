package predictor

import "gonum.org/v1/gonum/floats"

// windowSize is how many samples the models see.
const windowSize = 512

// A window holds the latest samples of a series in one slice.
type window struct {
	samples []float64
	count   int // ever added
	mean    float64
}

func (w *window) add(x float64) {
	if len(w.samples) == 2*windowSize {
		w.samples = append(w.samples[:0], w.last(windowSize)...)
	}
	w.samples = append(w.samples, x)
	w.count++
	w.mean = mean(w.last(windowSize))
}

// last returns up to n samples, oldest first.
func (w *window) last(n int) []float64 { return w.samples[max(0, len(w.samples)-n):] }

// mean adds the samples up each time, because a running sum would never recover from one huge sample.
func mean(x []float64) float64 { return floats.Sum(x) / float64(len(x)) }
