package results

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/big"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/executor/local"
	"github.com/sluice/sluice/store"
)

const (
	// printedPerPage bounds the kept output that is read at once.
	printedPerPage = 1024
	// The journal is read soon after a task has ended, and ever more rarely while none does.
	minPollInterval = 10 * time.Millisecond
	maxPollInterval = time.Second
)

// A printer passes on the output that does not go out as it comes: what tasks of earlier
// starts have printed, and what is held back to keep the order.
//
// It follows the journal, which alone knows the order of the tasks and which of them have ended.
// Held output is in a file from before its task is done until it has been printed, so a kill loses none.
type printer struct {
	record  store.Results
	output  local.Output
	stdout  *destination
	heldDir string
	// usesHeldDir says that output is held back now, or that an earlier start has left some there.
	usesHeldDir bool
	// start is the position after which the tasks of this start lie.
	start int64
	// inOrder says that nothing is printed before all earlier tasks have ended.
	inOrder bool
	backlog *backlog

	wake chan struct{}
	// ran has the numbers of the tasks that have been attempted in this start.
	ran taskSet

	// The rest belongs to whoever is printing.
	position int64
	toReplay int64
}

func (p *printer) heldPath(task int64) string {
	return filepath.Join(p.heldDir, strconv.FormatInt(task, 10))
}

// beginAttempt drops whatever the task has printed before.
func (p *printer) beginAttempt(task int64) {
	p.ran.add(task)
	if p.usesHeldDir {
		_ = os.Remove(p.heldPath(task)) // there is seldom any
		p.backlog.remove(task)
	}
}

func (p *printer) endAttempt() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// follow prints whatever is due, until ctx ends or stop is closed.
func (p *printer) follow(ctx context.Context, stop <-chan struct{}) error {
	lastNews := time.Now()
	for {
		before := p.position
		if err := p.catchUp(ctx); err != nil {
			return err
		}
		if p.position != before {
			lastNews = time.Now()
		}
		wait := time.After(min(time.Since(lastNews)/4, maxPollInterval))
		select {
		case <-p.wake:
			lastNews = time.Now()
		case <-wait:
		case <-stop:
			return nil
		}
		// This gives the end of a task time to be committed, and gathers many of them.
		select {
		case <-time.After(minPollInterval):
		case <-stop:
			return nil
		}
	}
}

// catchUp prints all that is due now.
func (p *printer) catchUp(ctx context.Context) error {
	pendingAfter := int64(-1)
	if p.inOrder {
		pendingAfter = p.start
	}
	for {
		page, err := p.record.Printed(ctx, p.position, pendingAfter, printedPerPage)
		if err != nil || len(page) == 0 {
			return err
		}
		if err := p.printPage(ctx, page); err != nil {
			return err
		}
		p.position = page[len(page)-1].Position
		if p.toReplay == 0 && p.stdout.needsReplay && !p.stdout.isWhole() {
			if err := p.stdout.markWhole(ctx, false); err != nil {
				return err
			}
		}
	}
}

func (p *printer) printPage(ctx context.Context, page []store.PrintedTask) error {
	p.backlog.setPrinting(true)
	defer p.backlog.setPrinting(false)
	// Kept output is gathered, since a write for each of a million short lines would be slow.
	var gathered bytes.Buffer
	for _, task := range page {
		replay := p.stdout.needsReplay && !p.ran.has(task.Number) && len(task.Stdout) > 0
		if replay {
			p.toReplay--
		}
		if p.usesHeldDir {
			printed, err := p.printHeld(ctx, task.Number, &gathered)
			if err != nil {
				return err
			}
			replay = replay && !printed
		}
		if replay {
			gathered.Write(task.Stdout)
		}
	}
	return p.output.Copy(ctx, &gathered, nil)
}

// printHeld prints what has been gathered and then a task's held output, if it has any.
func (p *printer) printHeld(ctx context.Context, task int64, gathered *bytes.Buffer) (printed bool, err error) {
	file, err := os.Open(p.heldPath(task))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer file.Close()
	if err := p.output.Copy(ctx, io.MultiReader(gathered, file), nil); err != nil {
		return false, err
	}
	p.backlog.remove(task)
	return true, os.Remove(file.Name())
}

// A taskSet is a set of task numbers, at a bit each. It is safe for concurrent use.
type taskSet struct {
	mu   sync.Mutex
	bits big.Int
}

func (s *taskSet) add(task int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bits.SetBit(&s.bits, int(task), 1)
}

func (s *taskSet) has(task int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bits.Bit(int(task)) == 1
}
