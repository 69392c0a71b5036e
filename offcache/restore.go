package offcache

import (
	"errors"
	"fmt"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/entrycodec"
	"github.com/memyard/memyard/internal/engine/pages"
	"github.com/memyard/memyard/internal/engine/savefile"
)

var errCacheFull = errors.New("the cache is full")

// Restore adds the entries of a file that [Cache.Save] wrote. Each keeps its deadline, by
// the wall clock, and those that have expired meanwhile are left out. It takes the hottest
// first and stops when the cache or its Budget is full, so no cache evicts. A key that the
// cache already has keeps its value. Other calls may go on meanwhile.
//
// It checks the whole file before it adds anything. The errors are [io/fs.ErrNotExist],
// [memyard.ErrBadFile], [memyard.ErrTypeChanged] and those of reading a file. If the file
// cannot be read a second time, it stops there, and tells the hook of [memyard.SetReportHook].
func (c *Cache) Restore(path string) error { return c.restore(path, bytesFormat()) }

func (c *Cache) restore(path string, format fileFormat) error {
	c = c.orClosed()
	if c.lifetime.Err() != nil {
		return errClosed
	}
	file, err := savefile.OpenFile(path, fileHeader(format))
	if err == nil {
		defer file.Close()
		err = (&restorer{cache: c, format: format, file: file}).run()
	}
	if err != nil {
		return fmt.Errorf("offcache: cannot restore: %w", err)
	}
	return nil
}

type restorer struct {
	cache        *Cache
	format       fileFormat
	file         *savefile.Reader
	data         []byte // the block that was last read
	source       *entrycodec.Source
	hasReclaimed bool
}

func (r *restorer) run() (err error) {
	if r.source, err = r.format.BeginFile(r.file); err != nil {
		return err
	}
	var byHeat [heats][]savefile.Block
	for _, block := range r.file.Blocks {
		if err := r.read(block); err != nil {
			return err
		}
		if err := eachSaved(r.data, r.check); err != nil {
			return r.file.Damaged(err)
		}
		byHeat[r.data[0]] = append(byHeat[r.data[0]], block)
	}
	// A restore that fails changes nothing, so from here on a fault only ends it early.
	if err = r.addAll(&byHeat); errors.Is(err, memyard.ErrClosed) {
		return err
	} else if err != nil && !errors.Is(err, errCacheFull) {
		r.cache.report(fmt.Errorf("offcache: restored only part of a file: %w", err))
	}
	return nil
}

func (r *restorer) addAll(byHeat *[heats][]savefile.Block) error {
	for heat := heats - 1; heat >= 0; heat-- {
		for _, block := range byHeat[heat] {
			if err := r.read(block); err != nil {
				return err
			}
			wall := time.Now()
			if err := eachSaved(r.data, func(e *savedEntry) error { return r.add(e, uint8(heat), wall) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *restorer) read(block savefile.Block) (err error) {
	if r.data == nil {
		r.data = make([]byte, 2*blockBytes)
	}
	r.data, err = r.file.Read(block, r.data)
	return err
}

func (r *restorer) check(e *savedEntry) error {
	_, err := r.format.Check(r.source, e.key, e.value)
	return err
}

// add stores an entry behind all those that came before it, which were at least as hot.
func (r *restorer) add(e *savedEntry, heat uint8, wall time.Time) (err error) {
	c := r.cache
	w := write{
		hash: c.hasher.Bytes(e.key), key: e.key, expiry: never,
		ifAbsent: true, isRestored: true, uses: e.state & stateUses, savedAge: (heats - 1 - heat) / 2,
	}
	if e.state&stateInMain != 0 {
		w.queue = inMain
	}
	if e.state&stateHasDeadline != 0 {
		left, now := time.Unix(0, e.deadline).Sub(wall), wall.Sub(c.made)
		if left <= 0 {
			return nil
		}
		w.expiry = now + min(left, never-now)
	}
	if w.value, err = r.format.FromFile(r.source, e.value); err != nil {
		return r.file.Damaged(err)
	}
	var ev evictionState
	if _, err = c.store(&w, &ev); errors.Is(err, pages.ErrMustReclaim) && !r.hasReclaimed {
		r.hasReclaimed = true
		c.pool.Account().ReclaimUnused() // which is all that a restore may take from others
		_, err = c.store(&w, &ev)
	}
	c.deliver(&ev.notices)
	switch {
	case err == nil || errors.Is(err, memyard.ErrClosed):
		return err
	case w.bodyLen() < pageRoom:
		return errCacheFull
	}
	return nil // smaller entries may still fit
}
