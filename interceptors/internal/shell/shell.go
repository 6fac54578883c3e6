// Package shell reads a line of Bash, without running it, and reports the
// commands, paths and URLs in it. What cannot be known from the text is
// reported as unknown. It is not a sandbox: it does not see what a program
// does once it runs.
package shell

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// A Script is everything that a line could do.
type Script struct {
	// Commands holds every simple command, however deeply nested or wrapped.
	// One in a loop may be listed more than once.
	Commands []Command
	// Paths holds every word that could name a file.
	Paths []Path
	// URLs holds the URLs in words and the hosts given to network programs,
	// each as "scheme://host...".
	URLs []string
	// UnknownURL is set if some host is not known until the line runs.
	UnknownURL bool
	// Opaque is set if some program is not known until the line runs.
	Opaque bool
	// Size estimates the bytes of memory that the script holds.
	Size int
}

// A Command is one simple command, to be evaluated by a [Pattern].
type Command struct {
	name      string   // the program, by programName; empty if it is not known
	words     []word   // the program and its arguments; none for an assignment
	altered   bool     // something could change what these words run
	via       *Command // a harmless wrapper around it, which needs no permission
	isWrapper bool     // it runs another of the script's commands, and prints nothing itself

	state  *state      // of the shell when it runs; nil if it is not a program
	source *dataSource // what it reads; nil if nothing is known

	startDir *string // where the script starts; nil: the working directory
}

// A Path is a word that could name a file.
type Path struct {
	// Text is absolute, starts with "~", or is relative to the directory that the
	// script starts in. It is not cleaned, since ".." may follow a link.
	Text string
	// Glob makes Text a doublestar pattern for what the word could expand to.
	Glob bool
	// Write marks a redirection that writes the file.
	Write bool
	// Tree marks a directory that a program works through recursively.
	Tree bool
	// Access is what the command does with the path.
	Access Access
	// Bounded marks a Glob whose "**" matches only directories under its prefix.
	Bounded bool
	// ExistingOnly marks a Glob of the form "directory/**/name" that selects among the files that exist.
	ExistingOnly bool
	// QuotedTilde marks the home directory as the meaning of a "~" that neither
	// the shell nor the program expands. It holds only if the line's quoting is not the caller's own.
	QuotedTilde bool
	// Listed marks a Glob of the form "directory/**/name" for the files that find lists, without
	// following links, for a program whose use of them is unknown.
	Listed bool
	// Copy is set for a path that a program such as cp creates from one of its sources.
	Copy *Copy
}

// MaxLength is the size in bytes of the longest line that [Parse] accepts.
const MaxLength = 1 << 20

// Input past a limit is rejected.
const (
	maxDepth  = 100     // nested statements, expansions, wrappers and scripts
	maxBraces = 64      // opening braces in a word that is brace-expanded
	maxWork   = 8 << 20 // bytes of words, paths and scripts, once expanded
	itemCost  = 32      // added to the work for each of those
)

var (
	errLength = fmt.Errorf("the command is longer than %d bytes: split it up", MaxLength)
	errDepth  = fmt.Errorf("the command nests more than %d levels deep: simplify it", maxDepth)
	errWork   = errors.New("the command expands to too many words: use fewer words, braces or loops")
	errNUL    = errors.New("the command holds a NUL byte: remove it")
)

// An analyzer builds one Script.
type analyzer struct {
	*Script
	parser *syntax.Parser
	source source

	hereDocuments []*syntax.Redirect // with here-strings, in the order of analysis

	state      *state
	functions  map[string]bool
	dataSource *dataSource // of the current statement
	piped      bool        // standard input is a pipe
	depth      int
	work       int
	unrolled   int // how many times the enclosing loops repeat the statement
	err        error

	input  *fileSet // the paths that standard input lists, if known
	output *fileSet // the paths that the last statement prints, if known
	usage  usage    // of the argument that is being recorded

	keepsTilde      bool // the program whose arguments are being recorded does not expand "~"
	hasChangedFiles bool // caches a true result of mayHaveChangedFiles
}

var analyzers = sync.Pool{New: func() any {
	return &analyzer{parser: syntax.NewParser(syntax.KeepComments(true))}
}}

// analyze returns, beside an error, what was read before it.
func analyze(read func(*analyzer)) (*Script, error) {
	a := analyzers.Get().(*analyzer)
	script := &Script{Commands: make([]Command, 0, 4), Paths: make([]Path, 0, 4)}
	a.Script, a.state, a.unrolled = script, initialState, 1
	read(a)
	if a.functions != nil {
		for i := range script.Commands {
			c := &script.Commands[i]
			c.altered = c.altered || len(c.words) > 0 && a.functions[c.words[0].text]
		}
	}
	script.Size = a.work
	err := a.err
	*a = analyzer{parser: a.parser}
	analyzers.Put(a)
	return script, err
}

// Parse reads a shell line. An error specifies the remedy and never quotes the line.
func Parse(line string) (*Script, error) {
	if len(line) > MaxLength {
		return nil, errLength
	}
	script, err := analyze(func(a *analyzer) { a.analyzeScript(strings.TrimPrefix(line, "\ufeff")) })
	if err != nil {
		return nil, err
	}
	return script, nil
}

// ParseLeading reads text that may not be meant for a shell. As a shell does,
// it takes the lines before the first syntax error. It returns what it has read even
// with an error, which means that it could not follow those lines to their end.
func ParseLeading(text string) (*Script, error) {
	return analyze(func(a *analyzer) { a.analyzeList(a.parseLeading(text)) })
}

func (a *analyzer) fail(err error) {
	if a.err == nil {
		a.err = err
	}
}

// chargeWork accounts for an item of the given size and reports whether to continue.
func (a *analyzer) chargeWork(size int) bool {
	a.work += size + itemCost
	if a.work > maxWork {
		a.fail(errWork)
	}
	return a.err == nil
}

// enter goes one level deeper and reports whether to continue. If so, the caller
// must call leave.
func (a *analyzer) enter() bool {
	if a.depth >= maxDepth {
		a.fail(errDepth)
	}
	if !a.chargeWork(0) {
		return false
	}
	a.depth++
	return true
}

func (a *analyzer) leave() { a.depth-- }
