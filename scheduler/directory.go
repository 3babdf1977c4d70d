package scheduler

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// A directory is a site's directory, locked, with its journal and staging area open.
type directory struct {
	lock     *cleanup.Lock
	disk     cleanup.Disk // as it was when the directory was opened
	store    *store.Store
	identity store.Site
	area     *cleanup.Area
}

func openDirectory(ctx context.Context, c Config) (*directory, error) {
	lock, err := cleanup.TakeLock(c.Dir)
	if err != nil {
		return nil, err
	}
	d := &directory{lock: lock}
	if err := d.open(ctx, c); err != nil {
		return nil, errors.Join(err, d.close(lock.WasClosed))
	}
	return d, nil
}

func (d *directory) open(ctx context.Context, c Config) (err error) {
	if d.disk, err = cleanup.DiskAt(c.Dir); err != nil {
		return err
	}
	if c.Budget == 0 {
		if _, err := d.disk.DefaultBudget(c.Dir); err != nil {
			return err
		}
	}
	journal := filepath.Join(c.Dir, model.JournalFile)
	if d.store, err = store.Open(ctx, journal, store.Options{Shared: d.disk.Network}); err != nil {
		return err
	}
	if d.identity, err = d.store.OpenSite(ctx, bootID(), d.lock.WasClosed); err != nil {
		return d.store.Explain(err)
	}
	crashed := d.identity.Opening > 1 && !d.lock.WasClosed
	if crashed && c.Survivors != nil {
		if err := c.Survivors(d.identity.ID); err != nil {
			return err
		}
	}
	d.area, err = cleanup.Open(c.Dir, d.identity.ID)
	return err
}

// savedState is what an engine must know from the journal before it takes any request.
type savedState struct {
	hosts     []model.HostMemory
	suspended []string // accounts
	recalls   []store.Recall
}

func (d *directory) readSaved(ctx context.Context) (saved savedState, err error) {
	if saved.hosts, err = d.store.Hosts(ctx); err != nil {
		return saved, err
	}
	if saved.suspended, err = d.store.SuspendedAccounts(ctx); err != nil {
		return saved, err
	}
	saved.recalls, err = d.store.Recalls(ctx)
	return saved, err
}

// close unlocks the directory. Orderly says that no work was cut short.
func (d *directory) close(orderly bool) (err error) {
	if d.area != nil {
		err = d.area.Close()
	}
	if d.store != nil {
		err = errors.Join(err, d.store.Close())
	}
	return errors.Join(err, d.lock.Release(orderly))
}
