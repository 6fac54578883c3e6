package audit

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"math"
	"os"

	"github.com/interlock/interlock/internal/filelock"
	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/keyfile"
)

const (
	maxReported = 1000          // crashes, and gaps
	noLimit     = math.MaxInt64 // as the limit of an index
)

// VerifyConfig specifies where a log is. Its defaults match those of [Config].
type VerifyConfig struct {
	Path, Checkpoints string
	Key               ed25519.PublicKey // nil: audit.pub beside audit.jsonl
}

// A Report describes how much of a log was checked.
type Report struct {
	Entries int64 // of every kind, close entries too
	Files   int
	Covered int64   // entries up to the last checkpoint; the rest are not proved
	Crashes []Crash // the first 1,000
	Gaps    []Gap   // the first 1,000; Entries and Covered count the entries in them too
	// Archives are the files among Files that another program renamed or copied
	// from the log, such as logrotate's audit.jsonl.1 and audit.jsonl.2.gz.
	Archives []string
	// Pruned is how many entries at the start [Log.Prune] removed. Entries and Covered count them too.
	Pruned int64
	Prunes []PruneRecord // the latest 1,000, oldest first
}

// A Crash is a line that its writer did not finish.
type Crash struct {
	File string
	Line int64
}

// A TamperError names the first position where a log is not as it was written.
type TamperError struct {
	File    string
	Line    int64
	Index   int64 // of the entry that is, or should be, there
	Problem string
}

func (e *TamperError) Error() string {
	return fmt.Sprintf("audit: %s:%d: entry %d: %s", e.File, e.Line, e.Index, e.Problem)
}

// Verify checks the chain and the checkpoints in constant memory, as they stand
// when it starts. A [*TamperError] means that the log was changed, and the report
// then describes what came before. If entries are only missing, it is wrapped in
// a [*GapError], and the report describes the entire log. Other errors mean that it could not check.
func Verify(ctx context.Context, cfg VerifyConfig) (Report, error) {
	cfg.Checkpoints = cmp.Or(cfg.Checkpoints, siblingPath(cfg.Path, checkpointsExt))
	report, err := verifyLog(ctx, cfg, 0)
	if _, tampered := errors.AsType[*TamperError](err); err != nil && !tampered {
		err = fmt.Errorf("audit: cannot verify %s: %w", cfg.Path, err)
	}
	return report, err
}

// verifyLog verifies the log, and starts again if a file is pruned meanwhile. If
// target is positive, it returns errTargetCovered once a checkpoint covers that entry.
func verifyLog(ctx context.Context, cfg VerifyConfig, target int64) (Report, error) {
	for {
		v := verifier{cfg: cfg, last: origin, tornHash: sha256.New(), target: target, progress: newProgress(ctx)}
		err := v.run(ctx)
		for _, f := range v.opened {
			_ = f.Close() // only read
		}
		if !errors.Is(err, errFileRemoved) {
			return v.report, err
		}
	}
}

type verifier struct {
	cfg    VerifyConfig
	report Report
	opened []*os.File

	target    int64  // see verifyLog
	pruned    link   // the last entry that a prune record covers; its index is 0 if there is none
	pruneFile []byte // the content of audit.pruned
	progress  *progress

	archives  []archive // nil until listed
	inArchive bool

	last                                      link
	position, lastPosition, uncoveredPosition linePosition // the line being read, last's, and the first after a checkpoint

	tornPosition linePosition // the first of the torn lines since last; zero if none
	tornHash     hash.Hash

	checkpoints    io.Reader
	checkpointLine int64
	next           link // the checkpoint to come; its index is negative if there is none
}

func (v *verifier) run(ctx context.Context) (err error) {
	if v.cfg.Key == nil {
		v.cfg.Key, err = keyfile.LoadPublic(siblingPath(v.cfg.Path, ".pub"))
		if err != nil {
			return err
		}
	}
	if len(v.cfg.Key) != ed25519.PublicKeySize {
		return errors.New("the key is not an Ed25519 public key")
	}
	rotated, current, err := v.snapshot(ctx)
	if err != nil {
		return err
	}
	v.progress.addFiles(append(rotated, v.cfg.Path)...)
	return v.check(ctx, rotated, current)
}

// check follows the chain through the rotated files and then current, which may be nil.
func (v *verifier) check(ctx context.Context, rotated []string, current io.Reader) error {
	if err := v.readCheckpoint(); err != nil {
		return err
	}
	if v.next != origin {
		return &TamperError{v.cfg.Checkpoints, 1, 1, "the checkpoint that begins every log is missing"}
	}
	if err := v.matchCheckpoints(); err != nil {
		return err
	}
	if err := v.skipPruned(rotated); err != nil {
		return err
	}
	for _, name := range rotated {
		f, err := openRotated(name)
		if err != nil {
			return err
		}
		err = v.verifyFile(ctx, name, f, noLimit)
		_ = f.Close() // only read
		if err != nil {
			return err
		}
	}
	v.position = linePosition{File: v.cfg.Path}
	if current != nil {
		if err := v.verifyFile(ctx, v.cfg.Path, current, noLimit); err != nil {
			return err
		}
	}
	v.position.Line++
	fileIsEmpty := v.position.Line == 1
	if current == nil || fileIsEmpty && v.next.index >= 0 {
		if err := v.verifyTrailingArchives(ctx); err != nil {
			return err
		}
	}
	if v.next.index >= 0 {
		return cmp.Or(v.tornPosition, v.position).newTamperError(v.last.index+1, "it is missing or cut short, but a checkpoint covers entries up to %d", v.next.index)
	}
	v.recordCrash()
	if len(v.report.Gaps) > 0 {
		return &GapError{v.report.Gaps[0]}
	}
	return v.checkEndAfterPrune()
}

// snapshot fixes what to read, at a moment when no writer holds the lock.
func (v *verifier) snapshot(ctx context.Context) (rotated []string, current io.Reader, err error) {
	lock := logLock{path: siblingPath(v.cfg.Path, lockExt), mode: filelock.Shared}
	defer func() { err = errors.Join(err, lock.close()) }()
	// A copy of a log needs no lock file.
	if err := lock.lock(ctx); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	v.checkpoints, err = v.open(v.cfg.Checkpoints)
	if err != nil {
		return nil, nil, fmt.Errorf("nothing is proved without its checkpoints: %w", err)
	}
	v.checkpoints = bufio.NewReader(v.checkpoints)
	// A writer can die between rotating a file and starting the next.
	current, err = v.open(v.cfg.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	rotated, err = listRotatedFiles(v.cfg.Path)
	if err != nil {
		return nil, nil, err
	}
	// A record is stored before its files are removed, so it is read after they are listed.
	v.pruneFile, err = readPruneFile(v.cfg.Path)
	return rotated, current, err
}

func (v *verifier) open(path string) (io.Reader, error) {
	f, size, err := openSized(path)
	if err != nil {
		return nil, err
	}
	v.opened = append(v.opened, f)
	return io.LimitReader(f, size), nil
}

// verifyFile verifies the lines of r, up to the entry whose index is limit.
func (v *verifier) verifyFile(ctx context.Context, name string, r io.Reader, limit int64) error {
	v.report.Files++
	v.position = linePosition{File: name}
	lines := bufio.NewReaderSize(r, 2*maxEntrySize)
	for ctx.Err() == nil {
		line, err := lines.ReadSlice('\n')
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		if len(line) == 0 || v.last.index+1 >= limit {
			return nil
		}
		v.progress.advance(len(line))
		if v.position.Line++; len(line) > maxEntrySize {
			return v.position.newTamperError(v.last.index+1, "the line is longer than any entry")
		}
		if err := v.verifyLine(ctx, bytes.TrimSuffix(line, []byte("\n"))); err != nil {
			return err
		}
		if v.target > 0 && v.report.Covered >= v.target {
			return errTargetCovered
		}
	}
	return ctx.Err()
}

// verifyLine verifies one line, which has no newline.
func (v *verifier) verifyLine(ctx context.Context, line []byte) error {
	l, torn, ok := parseFrame(line)
	skipsEntries := ok && l.index > v.last.index+1 && json.Valid(line)
	if skipsEntries && (v.position.Line == 1 || isResume(line)) {
		if err := v.bridgeGap(ctx, l, line); err != nil {
			return err
		}
	}
	expected := v.last.index + 1
	switch {
	case !ok && (bytes.HasSuffix(line, []byte("\r")) || bytes.HasPrefix(line, []byte(ijson.ByteOrderMark))):
		return v.position.newTamperError(expected, "the file was saved with CRLF line ends or a byte-order mark")
	case !ok || l.prev != v.last.hash && !json.Valid(line):
		v.tornPosition = cmp.Or(v.tornPosition, v.position)
		v.tornHash.Write(line)
		v.tornHash.Write([]byte("\n"))
		return v.acceptTornClose(line)
	case v.tornPosition != linePosition{} && string(torn) != hex.EncodeToString(v.tornHash.Sum(nil)):
		return v.tornPosition.newTamperError(expected, "the line is neither an entry nor what a recorded crash left")
	case l.index != expected:
		return v.position.newTamperError(expected, "entry %d is in its place: entries were removed, moved or added", l.index)
	case l.prev != v.last.hash && v.report.Covered == v.last.index:
		return v.position.newTamperError(expected, "it does not follow the checkpoint before it")
	case l.prev != v.last.hash:
		return v.lastPosition.newTamperError(v.last.index, "it was edited, or the next entry's link to it was")
	case torn != nil && v.tornPosition == linePosition{}:
		return v.position.newTamperError(expected, "the torn line before it was removed")
	}
	v.recordCrash()
	if v.report.Covered == v.last.index {
		v.uncoveredPosition = v.position
	}
	v.last, v.lastPosition, v.report.Entries = l, v.position, l.index
	if err := v.matchPruneRecord(); err != nil {
		return err
	}
	return v.matchCheckpoints()
}

// acceptTornClose passes the checkpoints of a close entry of which only line is
// left. No evidence is lost: they still sign the entry before it.
func (v *verifier) acceptTornClose(line []byte) error {
	if v.tornPosition != v.position || !v.last.beginsClose(line) {
		return nil
	}
	for v.next.closing && v.next.index == v.last.index+1 && v.next.prev == v.last.hash {
		v.report.Covered = v.last.index
		if err := v.readCheckpoint(); err != nil {
			return err
		}
	}
	return v.matchCheckpoints()
}

// recordCrash reports the pending torn lines, if any, as a crash.
func (v *verifier) recordCrash() {
	if v.tornPosition == (linePosition{}) {
		return
	}
	if len(v.report.Crashes) < maxReported {
		v.report.Crashes = append(v.report.Crashes, Crash(v.tornPosition))
	}
	v.clearTornLines()
}

func (v *verifier) clearTornLines() {
	v.tornPosition = linePosition{}
	v.tornHash.Reset()
}

// matchCheckpoints compares the last entry with the checkpoints that sign it.
func (v *verifier) matchCheckpoints() error {
	for v.next.index >= 0 && v.next.index <= v.last.index {
		switch {
		case v.next.index < v.last.index:
			return &TamperError{v.cfg.Checkpoints, v.checkpointLine, v.next.index, "its checkpoint is out of order"}
		case v.next.prev != v.last.prev && v.report.Covered < v.last.index:
			return v.uncoveredPosition.newTamperError(v.report.Covered+1, "the chain was rewritten between here and entry %d", v.last.index)
		case v.next != v.last:
			return v.lastPosition.newTamperError(v.last.index, "it is not the entry that a checkpoint signed")
		}
		v.report.Covered = v.last.index
		if err := v.readCheckpoint(); err != nil {
			return err
		}
	}
	return nil
}

// readCheckpoint advances v.next, and verifies its signature.
func (v *verifier) readCheckpoint() error {
	line := make([]byte, checkpointSize)
	if _, err := io.ReadFull(v.checkpoints, line); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		v.next.index = -1
		return nil
	} else if err != nil {
		return err
	}
	v.checkpointLine++
	var signed bool
	v.next, signed = parseCheckpoint(line, v.cfg.Key)
	if !signed {
		return &TamperError{v.cfg.Checkpoints, v.checkpointLine, v.last.index + 1, "the checkpoint was altered, or signed with another key"}
	}
	return nil
}

// A linePosition is a line of a file.
type linePosition Crash

func (p linePosition) newTamperError(index int64, format string, args ...any) error {
	return &TamperError{p.File, p.Line, index, fmt.Sprintf(format, args...)}
}
