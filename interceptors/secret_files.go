package interceptors

import (
	"context"
	"slices"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/detect"
	"github.com/interlock/interlock/internal/secretfile"
)

// secretFileLimitReason denies an action while a secret file is too large to be masked.
const secretFileLimitReason = "secret_file_too_large"

// A textScanner is a [detect.Scanner] or, with secret files, a [detect.FileScanner].
type textScanner interface {
	Find(text string) (kind string, found bool)
	FindTextMatches(text string) []detect.Match
	FindJSONMatches(text string) []detect.Match
	MaskText(text string) string
	MaskJSON(text string) (masked string, changed bool)
	Undecided(text string) int
}

// newFileDetector returns a detector for d.SecretFiles and for what scanner finds.
func newFileDetector(scanner *detect.Scanner, d Detection) (*Detector, error) {
	source, err := secretfile.NewSource(d.SecretFiles)
	if err != nil {
		return nil, err
	}
	d = d.clone()
	d.SecretFiles = source.GetPatterns()
	return &Detector{
		scanner:     &detect.FileScanner{Scanner: scanner, LoadIndex: source.LoadIndex},
		detection:   d,
		secretFiles: source,
	}, nil
}

// interceptWithFiles is Intercept for a detector with secret files.
func (m *Masking) interceptWithFiles(ctx context.Context, c interlock.AgentContext) (interlock.Verdict, error) {
	source := m.detector.secretFiles
	if err := m.retainFileContents(ctx, c); err != nil {
		return denyForStoreError(ctx, err), nil
	}
	verdict, err := m.interceptPoint(ctx, c)
	if readErr := source.TakeError(); readErr != nil {
		interlock.LoggerFrom(ctx).WarnContext(ctx, "interlock: a secret file could not be read, so its contents may not be masked", "error", readErr)
	}
	limitErr := source.GetLimitError()
	if limitErr != nil && (c.Point() == interlock.PreToolCall || slices.Contains(m.points, c.Point())) {
		return interlock.Deny(secretFileLimitReason,
			"A secret file cannot be masked: "+limitErr.Error()+". Ask the user to move the file, or to narrow secret_files."), nil
	}
	return verdict, err
}

// retainFileContents keeps the contents of the secret files maskable across a
// tool call, which may print a file and then delete it.
func (m *Masking) retainFileContents(ctx context.Context, c interlock.AgentContext) error {
	switch c.Point() {
	case interlock.PreToolCall:
		m.detector.secretFiles.LoadIndex(true)
		if m.fileHistory != nil && !interlock.IsPreview(ctx) {
			return m.fileHistory.SaveDigests(ctx)
		}
	case interlock.PostToolCall:
		if m.fileHistory != nil {
			return m.fileHistory.RecoverContents(ctx, c.Target().String())
		}
	}
	return nil
}
