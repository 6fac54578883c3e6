package audit

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// A pending entry is encoded, and waits for its position in the chain.
type pendingEntry struct {
	ctx  context.Context
	body []byte
	// Both are set before its batch is done.
	taken bool
	err   error
}

var pendingPool = sync.Pool{New: func() any { return new(pendingEntry) }}

// A batch is written, and synced, on behalf of its leader: the first writer to join.
type batch struct {
	entries []*pendingEntry
	full    chan struct{} // closed on reaching the quorum; nil unless its leader waits
	done    chan struct{}
}

// A commitQueue commits one batch at a time, while the next one accumulates. Entries that
// need no sync have their own, so that they do not wait for the disk.
type commitQueue struct {
	durable bool
	mutex   contextMutex

	mu        sync.Mutex
	openBatch *batch
	quorum    int       // the size that the next batch waits for
	until     time.Time // and no later than this
}

// commit adds p to a batch, and returns when that is written or p.ctx ends. It is safe for concurrent use.
func (l *commitQueue) commit(a *appender, p *pendingEntry) error {
	for !p.taken {
		if err := p.ctx.Err(); err != nil {
			return err
		}
		b, first := l.joinBatch(p)
		ended := p.ctx.Done()
		if first && ended == nil {
			l.leadBatch(a, b, p)
		} else if first {
			go l.leadBatch(a, b, p) // nothing interrupts a system call on a disk that hangs
		}
		select {
		case <-b.done: // if the leader's context ended, retry in a new batch
		case <-ended:
			return fmt.Errorf("waiting for the disk or for %s: %w", siblingPath(a.path, lockExt), p.ctx.Err())
		}
	}
	return p.err
}

// joinBatch adds p to the open batch, and reports whether p is its leader.
func (l *commitQueue) joinBatch(p *pendingEntry) (b *batch, first bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	first = l.openBatch == nil
	if first {
		l.openBatch = &batch{done: make(chan struct{})}
	}
	l.openBatch.entries = append(l.openBatch.entries, p)
	b = l.openBatch
	if b.full != nil && len(b.entries) == l.quorum {
		close(b.full)
	}
	return b, first
}

const maxQuorumWait = 4 * time.Millisecond

// updateQuorum sets the next batch to wait for three quarters of the writers seen
// around this sync. Syncing without pause makes small batches, which take the
// processor from those writers; waiting for all would leave it idle in each
// sync. One or two writers never wait.
func (l *commitQueue) updateQuorum(synced int, elapsed time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.openBatch != nil {
		synced += len(l.openBatch.entries)
	}
	l.quorum, l.until = synced*3/4, time.Now().Add(min(8*elapsed, maxQuorumWait))
}

// waitForQuorum lets more writers share b's sync.
func (l *commitQueue) waitForQuorum(b *batch) {
	l.mu.Lock()
	if len(b.entries) >= l.quorum {
		l.mu.Unlock()
		return
	}
	b.full = make(chan struct{})
	timer := time.NewTimer(time.Until(l.until))
	l.mu.Unlock()
	defer timer.Stop()
	select {
	case <-b.full:
	case <-timer.C:
	}
}

// sealBatch stops b from accepting entries.
func (l *commitQueue) sealBatch(b *batch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.openBatch == b {
		l.openBatch = nil
	}
}

// leadBatch writes b and releases the writers that wait for it.
func (l *commitQueue) leadBatch(a *appender, b *batch, leader *pendingEntry) {
	leader.taken, leader.err = true, l.write(a, b, leader)
	l.sealBatch(b)
	close(b.done)
}

// write appends the entries of b whose contexts are live, and syncs them if the queue is durable.
func (l *commitQueue) write(a *appender, b *batch, leader *pendingEntry) error {
	if err := l.mutex.lock(leader.ctx); err != nil {
		return err
	}
	defer l.mutex.unlock()
	l.waitForQuorum(b)
	var taken []*pendingEntry
	var end fileEnd
	err := a.withLock(leader.ctx, func() error {
		l.sealBatch(b)
		// A follower whose context ended has had its action blocked.
		taken = slices.DeleteFunc(b.entries, func(p *pendingEntry) bool { return p != leader && p.ctx.Err() != nil })
		err := a.write(taken)
		end = a.getEnd()
		return err
	})
	if err == nil && l.durable {
		start := time.Now()
		err = a.sync(end)
		l.updateQuorum(len(taken), time.Since(start))
	}
	for _, p := range taken {
		p.taken, p.err = true, err
	}
	return err
}
