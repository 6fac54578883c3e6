// Package embedded is a [store.Store] in a file that the processes of one
// machine share. Each update is synced to disk before it returns.
//
// The file is a bbolt database and belongs on a local disk. Two empty files
// beside it, ending in -lock and -queue, serialize access by processes. A third,
// ending in -id, records the database's identity: if the database is deleted,
// replaced or rolled back, every operation fails with [store.ErrStateLost] until
// it is restored or [Accept] is called. Values expire by the machine's wall clock.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"

	"github.com/interlock/interlock/internal/filelock"
	"github.com/interlock/interlock/store"
	"github.com/interlock/interlock/store/internal/batch"
)

type embedded struct {
	file   file
	lock   *fairLock
	update func(context.Context, []string, func([]store.Entry) error) error
}

// Open returns the store in the file at path. If there has never been one, Open
// creates it and its directory, readable by the owner alone. It rejects, and does
// not modify, a file that is not a store or has another format version.
//
// Open does not wait for other processes. If one has locked the file, the store's
// methods report those errors instead.
func Open(path string) (store.Store, error) {
	s, err := newStore(path)
	if err != nil {
		return nil, err
	}
	// The marker file is created after the database, so with a marker the database must exist.
	if isMissing(s.file.path + markerSuffix) {
		if err := s.file.createIfMissing(); err != nil {
			return nil, s.wrapError(err)
		}
	}
	err = s.file.read(func(table) error { return nil })
	if err != nil && !errors.Is(err, errLocked) {
		return nil, s.wrapError(err)
	}
	s.lock, err = openFairLock(s.file.path)
	if err != nil {
		return nil, s.wrapError(err)
	}
	s.update = batch.New(s.commit).Update
	return s, nil
}

// Exists reports whether a store has been created at path, even if its database
// was deleted afterwards. If it reports false, [Open] would create a new store.
func Exists(path string) bool { return !isMissing(path) || !isMissing(path+markerSuffix) }

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// Accept makes the current content of the file at path the valid state, after
// [store.ErrStateLost], and creates an empty store if the file is missing. It
// changes no entry. Blocked processes resume with their next call.
func Accept(ctx context.Context, path string) error {
	s, err := newStore(path)
	if err != nil {
		return err
	}
	if err := s.file.createIfMissing(); err != nil {
		return s.wrapError(err)
	}
	s.lock, err = openFairLock(s.file.path)
	if err != nil {
		return s.wrapError(err)
	}
	return errors.Join(s.wrapError(s.lock.withLock(ctx, filelock.Exclusive, s.file.accept)), s.Close())
}

func newStore(path string) (*embedded, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", path, err)
	}
	return &embedded{file: file{path: absolute, cache: cache{path: absolute}}}, nil
}

// wrapError adds the store's path to err, unless err is nil.
func (s *embedded) wrapError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("store %s: %w", s.file.path, err)
}

func (s *embedded) read(ctx context.Context, use func(table) error) error {
	return s.wrapError(s.lock.withLock(ctx, filelock.Shared, func() error { return s.file.read(use) }))
}

func (s *embedded) Get(ctx context.Context, keys ...string) (values [][]byte, err error) {
	if values, ok := s.file.cache.get(keys); ok && ctx.Err() == nil {
		return values, nil
	}
	err = s.lock.withLock(ctx, filelock.Shared, func() error {
		// The previous holder of the lock may have cached the same keys.
		if cached, ok := s.file.cache.get(keys); ok {
			values = cached
			return nil
		}
		return s.file.read(func(t table) error {
			entries, err := t.get(keys)
			if err != nil {
				return err
			}
			values = valuesOf(entries)
			return s.file.cache.put(t, keys, entries)
		})
	})
	if err != nil {
		return nil, s.wrapError(err)
	}
	return values, nil
}

func (s *embedded) Update(ctx context.Context, keys []string, change func([]store.Entry) error) error {
	// Rejected here, a long key does not fail the callers that share its transaction.
	for _, key := range keys {
		if len(key) > maxKeySize {
			return s.wrapError(fmt.Errorf("a key has %d bytes, and the limit is %d", len(key), maxKeySize))
		}
	}
	err := s.update(ctx, keys, change)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil && !errors.Is(err, errLocked) {
		return s.wrapError(fmt.Errorf("%w, or the disk is slow: %w", errLocked, ctx.Err()))
	}
	return err
}

// commit is a [batch.Commit] that runs under the exclusive lock.
func (s *embedded) commit(ctx context.Context, keys []string, apply func([][]byte) []store.Entry) error {
	return s.wrapError(s.lock.withLock(ctx, filelock.Exclusive, func() error {
		return s.file.write(func(t table) (bool, error) {
			current, err := t.get(keys)
			if err != nil {
				return false, err
			}
			entries := apply(valuesOf(current))
			if len(entries) == 0 {
				return false, nil
			}
			s.file.cache.evict(entries)
			return true, t.put(entries)
		})
	}))
}

func (s *embedded) Scan(ctx context.Context, prefix string) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		// The lock is released before each page is yielded, so the loop may use the store.
		request := store.PageRequest{Prefix: prefix, MaxEntries: scanPageSize}
		for {
			page, err := s.ScanPage(ctx, request)
			if err != nil {
				yield(store.Entry{}, err)
				return
			}
			for _, e := range page.Entries {
				if !yield(e, nil) {
					return
				}
			}
			if page.Next == "" {
				return
			}
			request.Cursor = page.Next
		}
	}
}

// ScanPage implements [store.PageScanner].
func (s *embedded) ScanPage(ctx context.Context, r store.PageRequest) (page store.Page, err error) {
	err = s.read(ctx, func(t table) (err error) {
		page, err = t.scan(r)
		return err
	})
	return page, err
}

func (s *embedded) Close() error {
	s.file.cache.close()
	return s.wrapError(s.lock.close())
}
