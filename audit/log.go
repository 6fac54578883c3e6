package audit

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/internal/keyfile"
	"github.com/interlock/interlock/internal/masker"
)

const (
	checkpointsExt = ".checkpoints"
	lockExt        = ".lock"
	lockTimeout    = 10 * time.Second // where the caller gives no context
)

// Config specifies where a [Log] is stored. Processes that share a log must agree on
// its key and its checkpoints.
type Config struct {
	Path string
	// Key signs checkpoints. Nil: audit.key beside audit.jsonl, made on first use.
	Key ed25519.PrivateKey
	// Checkpoints is their file. Empty: audit.checkpoints beside audit.jsonl.
	Checkpoints     string
	MaxFileSize     int64         // a file that has reached it is rotated; zero: 64 MiB
	CheckpointEvery time.Duration // while there are new entries; zero: 1 s
	// Retention, if positive, makes the Log prune the files whose entries are all older,
	// in the background, and also rotate by age. Zero: nothing is removed. See [Log.Prune].
	Retention time.Duration
	Logger    *slog.Logger // for failed checkpoints, resume entries and retention; nil: slog.Default()
}

// A Log appends entries. It is safe for concurrent use. Each entry is in the
// file when its method returns nil, so it outlives the process.
//
// Secrets, and what the emitter's [interlock.Config.Masker] finds, are masked in every entry.
type Log struct {
	cfg               Config
	out               appender
	durable, unsynced commitQueue

	signed        link // guarded by out.mutex
	closeOnce     func() error
	stopRetention func() // nil without [Config.Retention]

	writeErr atomic.Pointer[error] // what Err returns; nil after a successful write
	probing  atomic.Bool           // probeFile is scheduled or running

	mu                  sync.Mutex
	timer               *time.Timer
	checkpointScheduled bool // a checkpoint is scheduled
}

// Open opens the log, or creates it for its owner alone. It reads only the end.
func Open(cfg Config) (*Log, error) {
	switch {
	case cfg.Path == "":
		return nil, errors.New("audit: Config.Path is required")
	case cfg.Key != nil && len(cfg.Key) != ed25519.PrivateKeySize:
		return nil, errors.New("audit: Config.Key is not an Ed25519 private key")
	case cfg.MaxFileSize < 0 || cfg.CheckpointEvery < 0 || cfg.Retention < 0:
		return nil, errors.New("audit: Config.MaxFileSize, CheckpointEvery and Retention cannot be negative")
	}
	l, err := openLog(cfg)
	if err != nil {
		return nil, fmt.Errorf("audit: opening %s: %w", cfg.Path, err)
	}
	if cfg.Retention > 0 {
		l.stopRetention = l.startRetention()
	}
	return l, nil
}

func openLog(cfg Config) (l *Log, err error) {
	cfg.Checkpoints = cmp.Or(cfg.Checkpoints, siblingPath(cfg.Path, checkpointsExt))
	cfg.CheckpointEvery, cfg.Logger = cmp.Or(cfg.CheckpointEvery, time.Second), cmp.Or(cfg.Logger, slog.Default())
	for _, path := range []*string{&cfg.Path, &cfg.Checkpoints} {
		*path, err = filepath.Abs(*path)
		if err != nil {
			return nil, err
		}
		if err := os.MkdirAll(filepath.Dir(*path), 0o700); err != nil {
			return nil, err
		}
	}
	if cfg.Path == cfg.Checkpoints {
		return nil, errors.New("checkpoints need a file of their own")
	}
	if cfg.Key == nil {
		cfg.Key, err = keyfile.LoadOrCreate(siblingPath(cfg.Path, ".key"))
		if err != nil {
			return nil, err
		}
	}
	dir, err := os.OpenRoot(filepath.Dir(cfg.Path))
	if err != nil {
		return nil, err
	}
	l = &Log{
		cfg: cfg,
		out: appender{
			path: cfg.Path, maxSize: cmp.Or(cfg.MaxFileSize, 64<<20), dir: dir,
			mutex: make(contextMutex, 1), fileLock: logLock{path: siblingPath(cfg.Path, lockExt)},
		},
		durable:  commitQueue{durable: true, mutex: make(contextMutex, 1)},
		unsynced: commitQueue{mutex: make(contextMutex, 1)},
	}
	l.out.loadLastCheckpoint, l.out.onResume = l.loadLastCheckpoint, l.reportResume
	l.closeOnce = sync.OnceValue(l.close)
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	if err := l.out.withLock(ctx, l.signOrigin); err != nil {
		return nil, errors.Join(err, l.out.close())
	}
	return l, nil
}

// loadLastCheckpoint reads the last complete checkpoint into l.signed. It
// rejects one of another key, since the log could then never be verified.
func (l *Log) loadLastCheckpoint() (last link, exists bool, err error) {
	f, size, err := openSized(l.cfg.Checkpoints)
	if err != nil {
		return link{}, false, ignoreMissing(err)
	}
	defer func() { _ = f.Close() }() // only read
	if size < checkpointSize {
		return link{}, false, nil
	}
	line := make([]byte, checkpointSize)
	if _, err := f.ReadAt(line, size-size%checkpointSize-checkpointSize); err != nil {
		return link{}, false, err
	}
	last, valid := parseOwnCheckpoint(line, l.cfg.Key)
	if !valid {
		return link{}, false, fmt.Errorf("%s was altered, or signed with another key", l.cfg.Checkpoints)
	}
	l.signed = last
	return last, true, nil
}

// reportResume logs a resume entry, and schedules the checkpoint that covers it.
func (l *Log) reportResume(lastIndex int64, cause Cause) {
	l.cfg.Logger.Warn("audit: the log file was "+cause.Description()+"; continuing the chain. Verification needs the earlier entries in the log's directory",
		"log", l.cfg.Path, "last_entry", lastIndex)
	l.scheduleCheckpoint()
}

// signOrigin signs the start of a log that has no checkpoint yet, so that lost
// checkpoints are noticed. It follows the first refresh, which loads l.signed.
func (l *Log) signOrigin() error {
	if l.signed != (link{}) {
		return nil
	}
	if l.out.last != origin {
		return fmt.Errorf("it has entries, but %s has no checkpoints; restore that file, or move the log away", l.cfg.Checkpoints)
	}
	if err := retirePruneHistory(l.cfg.Path); err != nil {
		return err
	}
	l.out.storeHead() // the lock file may be left from a retired log
	if err := l.updateCheckpoints(l.signLastEntry); err != nil {
		return err
	}
	return keyfile.SyncDir(filepath.Dir(l.cfg.Checkpoints))
}

// Write appends a decision. One that lets an action start is synced to disk.
func (l *Log) Write(ctx context.Context, r interlock.Record) error {
	decisionID := r.ID()
	m := masker.ForSink(ctx, r.Masker)
	m.MaskRecord(&r)
	e := newEntry(m, KindDecision, &r, decisionID)
	if r.Spec == interlock.Spec08 {
		e.Sequence, e.Nonce = r.Sequence, m.MaskText(r.Nonce)
	}
	e.Record = &r
	permits := r.Verdict.Decision != interlock.DecisionDeny || r.Mode == interlock.EvaluateOnly
	followsAction := r.Point == interlock.PostToolCall || r.Point == interlock.PostModelCall
	return l.append(ctx, &e, permits && !followsAction)
}

// HonorsDeadline is true: a write returns when its context ends, even if the disk hangs.
func (l *Log) HonorsDeadline() bool { return true }

// WriteOutcome appends what became of a call.
func (l *Log) WriteOutcome(ctx context.Context, o guard.Outcome) error {
	m := masker.ForSink(ctx, o.Decision.Masker)
	m.MaskIdentifiers(&o.Decision)
	e := newEntry(m, KindOutcome, &o.Decision, o.DecisionID)
	e.Outcome = &Outcome{o.Status, o.Rollback, float64(o.Duration) / float64(time.Millisecond), m.MaskMeasurements(o.Measurements)}
	return l.append(ctx, &e, false)
}

// WriteApproval appends r's revocation or last vote, or r itself if it has none, and
// syncs it to disk. Call it from a queue's OnRequest and OnAnswer.
func (l *Log) WriteApproval(ctx context.Context, r approval.Request) error {
	m := masker.ForSink(ctx, nil)
	a := &Approval{Request: truncateText(r.ID, maxName), Status: string(r.Status), Rules: m.MaskTexts(r.Rules)}
	if n := len(r.Votes); n > 0 {
		vote := r.Votes[n-1]
		if r.Revoked != nil {
			vote = approval.Vote{By: r.Revoked.By, Reason: r.Revoked.Reason}
		}
		a.By, a.Reason, a.Remember = truncateText(m.MaskText(vote.By), maxName), truncateText(m.MaskText(vote.Reason), maxReason), vote.Remember
		switch {
		case r.Revoked != nil:
			a.Answer = "revoke"
		case !vote.Approved:
			a.Answer = "reject"
		case vote.Revision > 0 && !slices.ContainsFunc(r.Votes[:n-1], func(v approval.Vote) bool { return v.Revision == vote.Revision }):
			a.Answer = "edit"
		default:
			a.Answer = "approve"
		}
	}
	e := Entry{
		Kind: KindApproval, Policy: r.Policy, Approval: a,
		Agent: m.MaskText(r.Agent), Session: m.MaskText(r.Session), Tool: m.MaskText(r.Tool),
		Tenant: m.MaskID(r.Tenant), Actor: m.MaskID(r.Actor), Environment: m.MaskText(r.Environment), Server: m.MaskText(r.Server),
	}
	return l.append(ctx, &e, true)
}

// newEntry returns an entry with the identifiers of r, which must be masked
// already, and with its approvals and its fields, which m masks.
func newEntry(m masker.SinkMasker, kind Kind, r *interlock.Record, decisionID string) Entry {
	return Entry{
		Kind: kind, Agent: r.AgentID, Session: r.SessionID, Tool: r.ToolName, Call: r.CallID, Policy: r.Policy, Decision: decisionID,
		Tenant: r.TenantID, Actor: r.ActorID, Environment: r.Environment, Server: r.Server,
		Approvals: convertApprovals(r.Approvals), Fields: maskFields(m, r.Fields),
	}
}

// append encodes e and returns when it is in the file and, if durable is set, synced.
func (l *Log) append(ctx context.Context, e *Entry, durable bool) error {
	p, _ := pendingPool.Get().(*pendingEntry)
	body, err := appendBody(p.body[:0], e)
	if err != nil {
		return err
	}
	*p = pendingEntry{ctx: ctx, body: body}
	queue := &l.unsynced
	if durable {
		queue = &l.durable
	}
	earlierFailure := l.writeErr.Load()
	if err := queue.commit(&l.out, p); err != nil {
		err = fmt.Errorf("audit: writing to %s: %w", l.cfg.Path, err)
		l.recordWriteFailure(err)
		return err // p is not reused, since a batch may still refer to it
	}
	l.clearWriteFailure(earlierFailure)
	p.ctx = nil
	pendingPool.Put(p)
	l.scheduleCheckpoint()
	return nil
}

// scheduleCheckpoint ensures that a checkpoint is scheduled. An idle log has no timer running.
func (l *Log) scheduleCheckpoint() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.checkpointScheduled {
		return
	}
	l.checkpointScheduled = true
	l.timer = time.AfterFunc(l.cfg.CheckpointEvery, func() {
		l.mu.Lock()
		l.checkpointScheduled = false
		l.mu.Unlock()
		if err := l.checkpoint(false); err != nil && !errors.Is(err, os.ErrClosed) {
			l.cfg.Logger.Error("audit: no checkpoint was written; trying again", "log", l.cfg.Path, "error", err)
			l.scheduleCheckpoint()
		}
	})
}

// checkpoint signs the last entry. No write of this Log follows a final one.
func (l *Log) checkpoint(final bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	return l.out.withLock(ctx, func() error {
		l.out.closed = final
		needsCloseEntry := final && l.out.wrote && !l.out.last.closing
		switch {
		case needsCloseEntry:
			return l.updateCheckpoints(l.appendCloseEntry)
		case l.out.last != l.signed:
			return l.updateCheckpoints(l.signLastEntry)
		}
		return nil
	})
}

// updateCheckpoints calls sign with the checkpoint file, which it then syncs even if sign
// failed. If sign returns nil, it must have signed the last entry. The caller holds the lock.
func (l *Log) updateCheckpoints(sign func(checkpoints *os.File) error) error {
	checkpoints, err := os.OpenFile(l.cfg.Checkpoints, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	err = errors.Join(sign(checkpoints), checkpoints.Sync(), checkpoints.Close())
	if err == nil {
		l.signed = l.out.last
	}
	return err
}

func (l *Log) signLastEntry(checkpoints *os.File) error { return l.signEntry(checkpoints, l.out.last) }

// signEntry syncs the log file and appends a checkpoint for entry.
func (l *Log) signEntry(checkpoints *os.File, entry link) error {
	if err := l.out.sync(l.out.getEnd()); err != nil {
		return err
	}
	return appendCheckpoint(checkpoints, entry, l.cfg.Key)
}

// appendCloseEntry appends a close entry, and signs the entry before it and then
// itself, after one sync for both. The earlier entry is signed even if the close
// entry cannot be written, as on a full disk.
func (l *Log) appendCloseEntry(checkpoints *os.File) error {
	evidence := l.out.last
	writeErr := l.out.write([]*pendingEntry{{body: []byte(closeBody)}})
	var err error
	if evidence != l.signed {
		err = l.signEntry(checkpoints, evidence)
	}
	if writeErr != nil || err != nil {
		return errors.Join(writeErr, err)
	}
	return l.signLastEntry(checkpoints)
}

// Close syncs the log and signs a checkpoint. If l has written, it leaves a
// signed close entry as the last line. Later writes fail.
func (l *Log) Close() error { return l.closeOnce() }

func (l *Log) close() error {
	if l.stopRetention != nil {
		l.stopRetention()
	}
	err := l.checkpoint(true)
	l.writeErr.Store(new(fmt.Errorf("audit: writing to %s: %w", l.cfg.Path, os.ErrClosed)))
	l.mu.Lock()
	l.checkpointScheduled = true
	if l.timer != nil {
		l.timer.Stop()
	}
	l.mu.Unlock()
	l.out.mutex <- struct{}{}
	defer l.out.mutex.unlock()
	err = errors.Join(err, l.out.close())
	if err != nil {
		return fmt.Errorf("audit: closing %s: %w", l.cfg.Path, err)
	}
	return nil
}
