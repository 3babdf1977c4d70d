package ftp

import (
	"errors"
	"math"
	"path"
	"sync"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

// LIST leaves out the year of a file from the last six months, by the server's clock.
// The year is first guessed from our own clock, and then checked with MDTM, so that
// a file's time is the same whatever the clock says on the machine that lists it.

const (
	day = 24 * time.Hour
	// recheckCalendar is how long one check is relied on.
	recheckCalendar = day
	maxHeldForYear  = 5000
)

var errYearNeeded = errors.New("the listing was stopped to ask for a year")

// A calendar knows by how many years the guesses for one server's recent files are out.
type calendar struct {
	mu        sync.Mutex
	yearsOut  int
	checkedAt time.Time
}

// isRecent says whether a guess lies where ls would have left out the year, if both clocks were right.
// All such guesses are out by the same number of years. Any other must be checked by itself.
func isRecent(guess time.Time) bool {
	age := time.Since(guess)
	return -day < age && age < 181*day
}

// correct mends a guess, and returns false if only the server can.
func (c *calendar) correct(guess *time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.checkedAt.IsZero() || time.Since(c.checkedAt) > recheckCalendar || !isRecent(*guess) {
		return false
	}
	*guess = guess.AddDate(c.yearsOut, 0, 0)
	return true
}

func (c *calendar) learn(yearsOut int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.yearsOut = yearsOut
	c.checkedAt = time.Now()
}

// yearsOut compares a guess with what MDTM says. Only the year is taken from that,
// since a listing may be in the server's own time zone.
func yearsOut(guess time.Time, found description) int {
	actual := parseTime(found.modified.text)
	if !found.modified.ok() || actual.IsZero() {
		return 0
	}
	return int(math.Round(actual.Sub(guess).Hours() / 24 / 365.25))
}

// holdForYear keeps a file until the listing is over, since no command can be answered before that.
// A long listing is stopped and begun again, so that fetching need not wait for all of it.
func (l *lister) holdForYear(entry remote.Entry) error {
	l.yearless = append(l.yearless, entry)
	if l.yearSample == nil && isRecent(entry.ModTime) {
		l.yearSample = []remote.Entry{entry}
		l.browser.askAhead(path.Join(l.dir, entry.Name))
	}
	if len(l.yearless) < maxHeldForYear || l.restarted {
		return nil
	}
	l.restarted = true
	return errYearNeeded
}

// resolveYears passes on the files that were held back for want of a year.
func (l *lister) resolveYears() error {
	calendar := &l.link.server.calendar
	err := l.describeEach(l.yearSample, func(entry remote.Entry, found description) error {
		calendar.learn(yearsOut(entry.ModTime, found))
		return nil
	})
	if err != nil {
		return err
	}
	l.yearSample = nil
	var odd []remote.Entry
	for _, entry := range l.yearless {
		if !calendar.correct(&entry.ModTime) {
			odd = append(odd, entry)
		} else if err := l.each(entry); err != nil {
			return err
		}
	}
	l.yearless = nil
	return l.describeEach(odd, func(entry remote.Entry, found description) error {
		entry.ModTime = entry.ModTime.AddDate(yearsOut(entry.ModTime, found), 0, 0)
		return l.each(entry)
	})
}
