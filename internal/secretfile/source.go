// Package secretfile reads the files whose contents are masked. The contents
// exist only in memory, and no error quotes them.
package secretfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/interlock/interlock/internal/detect"
	"github.com/interlock/interlock/internal/textfile"
)

const (
	maxFileSize  = 1 << 20
	maxTotalSize = 4 << 20
	maxFileCount = 1000
	cacheTTL     = 100 * time.Millisecond
)

// errLimit marks the error of a file that was not read completely because of those limits.
var errLimit = fmt.Errorf("the limits are %d MiB a file, %d MiB in total and %d files", maxFileSize>>20, maxTotalSize>>20, maxFileCount)

// A Source indexes the files that match its patterns. It is safe for concurrent use.
type Source struct {
	patterns []string

	mutex    sync.Mutex
	files    []detect.SecretFile
	index    *detect.FileIndex
	readTime time.Time // when the read of files began
	message  string    // of the latest read's errors
	pending  error     // see TakeError
	limitErr error     // see GetLimitError
}

// NewSource validates patterns, and resolves relative ones against the working directory. It reads no file.
func NewSource(patterns []string) (*Source, error) {
	s := &Source{}
	for _, pattern := range patterns {
		if err := ValidatePattern(pattern); err != nil {
			return nil, err
		}
		if !filepath.IsAbs(pattern) && !strings.HasPrefix(pattern, "~") {
			directory, err := os.Getwd()
			if err != nil {
				return nil, fmt.Errorf("secret file %q: %w", pattern, err)
			}
			pattern = JoinPattern(directory, pattern)
		}
		s.patterns = append(s.patterns, pattern)
	}
	return s, nil
}

// GetPatterns returns the patterns, which are absolute or start with "~".
func (s *Source) GetPatterns() []string { return slices.Clone(s.patterns) }

// LoadIndex reads the files, and returns their index, which is rebuilt only if
// their contents differ. Timestamps are not compared, because a write may leave
// them equal. With allowCached, it reads at most once in cacheTTL.
func (s *Source) LoadIndex(allowCached bool) *detect.FileIndex {
	callTime := time.Now()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	age := callTime.Sub(s.readTime) // negative if a read began while this call waited
	if age < 0 || allowCached && age < cacheTTL {
		return s.index
	}
	s.readTime = time.Now()
	r := reader{remainingBytes: maxTotalSize, texts: map[string]string{}, templates: map[string][]template{}}
	files, limitErr := r.readPatterns(s.patterns)
	s.limitErr = limitErr
	if !slices.Equal(files, s.files) {
		s.files = files
		s.index = detect.NewFileIndex(files, s.index)
	}
	err := errors.Join(r.errs...)
	if err == nil {
		s.message = ""
	} else if err.Error() != s.message {
		s.message = err.Error()
		s.pending = err
	}
	return s.index
}

// RetainIndex adds the needles of recovered, which may be nil, to the index.
func (s *Source) RetainIndex(recovered *detect.FileIndex) {
	if recovered == nil {
		return
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.index = detect.NewFileIndex(s.files, recovered, s.index)
}

// TakeError returns the errors of a read once, and nil until they change.
func (s *Source) TakeError() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	err := s.pending
	s.pending = nil
	return err
}

// GetLimitError returns an error that names a secret file which the latest read
// did not index completely because of a limit, or nil.
func (s *Source) GetLimitError() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.limitErr
}

// A reader is one pass over the files.
type reader struct {
	remainingBytes int
	texts          map[string]string     // by path
	templates      map[string][]template // by directory
	errs           []error
	limitErr       error // the first error that wraps errLimit
}

type template struct{ path, stem string }

// readPatterns returns the secret files, and the error of the first that exceeds
// a limit. Templates are read last, so that they cannot exhaust the limits.
func (r *reader) readPatterns(patterns []string) (files []detect.SecretFile, limitErr error) {
	var paths []string
	for _, pattern := range patterns {
		for _, path := range r.expandPattern(pattern) {
			_, isTemplate := parseTemplateName(filepath.Base(path))
			_, isRead := r.texts[path]
			if !isTemplate && !isRead && r.readText(path) != "" {
				paths = append(paths, path)
			}
		}
	}
	limitErr = r.limitErr
	for _, path := range paths {
		file := detect.SecretFile{Text: r.texts[path]}
		for _, t := range r.listTemplates(filepath.Dir(path)) {
			if strings.HasPrefix(filepath.Base(path), t.stem) {
				file.TemplateText += r.readText(t.path) + "\n"
			}
		}
		files = append(files, file)
	}
	return files, limitErr
}

func (r *reader) expandPattern(pattern string) []string {
	pattern, err := expandHome(pattern)
	if err != nil {
		r.recordError(err)
		return nil
	}
	if !strings.ContainsAny(pattern, `*?[\`) {
		return []string{pattern}
	}
	paths, err := filepath.Glob(pattern)
	r.recordError(err)
	if len(paths) == 0 { // Glob ignores a directory that it cannot read
		_, err = os.Stat(filepath.Dir(pattern) + string(filepath.Separator) + ".")
		if errors.Is(err, fs.ErrPermission) {
			r.recordError(err)
		}
	}
	return paths
}

func (r *reader) listTemplates(directory string) []template {
	templates, isListed := r.templates[directory]
	if isListed {
		return templates
	}
	entries, _ := os.ReadDir(directory) // without templates, more is masked
	for _, entry := range entries {
		if stem, isTemplate := parseTemplateName(entry.Name()); isTemplate {
			templates = append(templates, template{filepath.Join(directory, entry.Name()), stem})
		}
	}
	r.templates[directory] = templates
	return templates
}

// recordError records err, unless it is nil or means that a file is absent.
func (r *reader) recordError(err error) {
	const maxErrorCount = 20
	if r.limitErr == nil && errors.Is(err, errLimit) {
		r.limitErr = err
	}
	isAbsent := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
	if err != nil && !isAbsent && len(r.errs) < maxErrorCount {
		r.errs = append(r.errs, err)
	}
}

// readText returns as much of the file at path as is readable within the limits, as UTF-8.
func (r *reader) readText(path string) string {
	if text, isRead := r.texts[path]; isRead {
		return text
	}
	if len(r.texts) >= maxFileCount {
		r.recordError(fmt.Errorf("read %s: too many files match; %w", path, errLimit))
		return ""
	}
	content, err := readRegularFile(path, min(maxFileSize, r.remainingBytes))
	r.recordError(err)
	r.remainingBytes -= len(content)
	decoded, err := textfile.Decode(content)
	if err != nil {
		r.recordError(fmt.Errorf("decode %s: %w", path, err))
	}
	r.texts[path] = string(decoded)
	return r.texts[path]
}

// readRegularFile returns up to maxSize bytes, with an error if there are more.
// It ignores a directory, such as a virtual environment named ".env", and does
// not open a FIFO or a device.
func readRegularFile(path string, maxSize int) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil || info.IsDir() {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("read %s: not a regular file", path)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may have been replaced by a FIFO
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err = file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("read %s: not a regular file", path)
	}
	content, err := io.ReadAll(io.LimitReader(file, int64(maxSize)+1))
	if len(content) > maxSize {
		return content[:maxSize], fmt.Errorf("read %s: it has more than %d bytes; %w", path, maxSize, errLimit)
	}
	return content, err
}
