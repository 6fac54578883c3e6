// Package operand extracts the paths, hosts and shell commands from a tool
// call's arguments. It knows nothing of rules: a [Request] specifies what to
// extract, and each [Operand] records how it was found.
package operand

import (
	"github.com/interlock/interlock/interceptors/internal/hostmatch"
	"github.com/interlock/interlock/interceptors/internal/pathmatch"
	"github.com/interlock/interlock/interceptors/internal/shell"
)

// Kinds is a set of operand kinds.
type Kinds uint8

// The kinds of operand.
const (
	Path Kinds = 1 << iota
	Host
	Command

	allKinds = Path | Host | Command
)

// Has reports whether k includes any of other.
func (k Kinds) Has(other Kinds) bool { return k&other != 0 }

// Origin is the part of an argument that an operand came from.
type Origin uint8

// The origins.
const (
	FromValue       Origin = iota // the argument's value itself
	FromShellWord                 // a path or host inside a command
	FromRedirection               // a file that a shell redirection writes
)

// Confidence is how likely it is that the tool treats the text as this operand.
type Confidence uint8

// The confidence levels, highest first.
const (
	Definite  Confidence = iota
	Ambiguous            // an unqualified word under a name, such as "to", that often means something else
	Heuristic            // an alternative interpretation of an argument
	Rejoined             // a heuristic that assumes the tool joins a list of words into a shell line
)

// Form is how precisely an operand's value is known.
type Form uint8

// The forms.
const (
	Literal    Form = iota
	Glob            // a path pattern
	Unresolved      // a host that is not known until the command runs
)

// An Operand is one path, host or simple command in a call. Kind selects which
// of Path, Host and Command is set.
type Operand struct {
	Kind       Kinds
	Origin     Origin
	Confidence Confidence
	Form       Form
	// AutoDetected is false if it was found only because [Request.Named] lists its argument.
	AutoDetected bool
	// Recursive is true for a directory whose whole tree a command processes.
	Recursive bool
	// ExistingOnly is true for a Glob that selects among the files that exist, as "find -name" does.
	ExistingOnly bool
	// Listed is true for a Glob of the files that find lists; see [shell.Path.Listed].
	Listed bool
	// bounded is true for a command's Glob in which "**" only descends.
	bounded bool
	// Access is what a command or patch does with a path. See [Operand.GetAccess].
	Access shell.Access
	// Argument is the case-folded name of the argument that contains it.
	Argument string

	// Copy is set for a path that a command creates from one of its sources.
	Copy *Copy

	Path    pathmatch.Path
	Host    hostmatch.Host
	Command shell.Command

	commandDir string // where Command starts; relative if the working directory is unknown
}

// A Copy is a [shell.Copy] whose source is resolved.
type Copy struct {
	Source   pathmatch.Path // zero if the disk does not show what is copied
	IsRename bool
}

// IsHeuristic reports whether o is an alternative interpretation, which may
// restrict a call but never allow one.
func (o *Operand) IsHeuristic() bool { return o.Confidence >= Heuristic }

// asHeuristic returns o with a confidence of at most Heuristic.
func (o Operand) asHeuristic() Operand {
	o.Confidence = max(o.Confidence, Heuristic)
	return o
}

// A queuedTemplate is the part of an Operand that is known when its argument is
// queued. It is a sixth of the size.
type queuedTemplate struct {
	Argument     string
	Confidence   Confidence
	AutoDetected bool
}

func newQueuedTemplate(template Operand) queuedTemplate {
	return queuedTemplate{template.Argument, template.Confidence, template.AutoDetected}
}

func (t queuedTemplate) toOperand() Operand {
	return Operand{Argument: t.Argument, Confidence: t.Confidence, AutoDetected: t.AutoDetected}
}

// A Request specifies what [Extract] looks for.
type Request struct {
	// Tool is the name of the tool, which determines what some arguments mean.
	Tool  string
	Kinds Kinds // to extract
	// MustParse lists the kinds for which a malformed value is an error.
	MustParse Kinds
	// MustBeText lists the kinds for which a value that is not a string or a
	// list of strings is an error.
	MustBeText Kinds
	// Named maps a case-folded argument name to the kinds that it holds. Its
	// values must be well-formed text.
	Named map[string]Kinds
	// WorkDir is the base of relative paths; empty if it is unknown.
	WorkDir string
	// Dialect is the language of the commands.
	Dialect shell.Dialect
}

// A Result is what [Extract] found.
type Result struct {
	Operands []Operand
	// HasDefinitePath is true if some argument is a path with Definite confidence.
	HasDefinitePath bool
	// HasUnknownProgram is true if a command's program is not known until it runs.
	HasUnknownProgram bool
}
