package dataset

import (
	"fmt"
	"io/fs"
	"math"
	"strconv"
	"testing/fstest"
	"time"
)

const (
	weatherDays    = 60
	secondsPerDay  = 24 * 60 * 60
	secondsApart   = 10
	brokenDay      = 42
	brokenReadings = 100
)

// Weather returns the tutorial's data: a file of made-up temperatures for each of 60 days.
// One day begins with readings of "NA", so that the tutorial has a task that fails.
func Weather() fs.FS {
	files := fstest.MapFS{}
	for day := 1; day <= weatherDays; day++ {
		files[fmt.Sprintf("day-%02d.csv", day)] = &fstest.MapFile{
			Data:    readingsOf(day),
			ModTime: time.Date(2024, time.January, day, 23, 59, 0, 0, time.UTC),
		}
	}
	return files
}

func readingsOf(day int) []byte {
	var csv []byte
	for reading := range secondsPerDay / secondsApart {
		second := reading * secondsApart
		celsius := float64(day)/5 - 4*math.Cos(2*math.Pi*float64(second)/secondsPerDay)
		value := strconv.FormatFloat(celsius, 'f', 1, 64)
		if day == brokenDay && reading < brokenReadings {
			value = "NA"
		}
		csv = fmt.Appendf(csv, "%d,%s\n", second, value)
	}
	return csv
}
