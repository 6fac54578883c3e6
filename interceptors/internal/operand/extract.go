package operand

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/interlock/interlock/interceptors/internal/pathmatch"
	"github.com/interlock/interlock/internal/args"
	"github.com/interlock/interlock/internal/ijson"
)

const (
	// maxOperands bounds the paths, hosts and commands of one call, and with them its memory.
	maxOperands = 50_000
	// maxCommandSize bounds the memory of one call's parsed commands, in bytes.
	maxCommandSize = 12 << 20
	// maxQuotedNameSize bounds an argument name in an error. A longer one may be data.
	maxQuotedNameSize = 24
)

var (
	errTooManyOperands = errors.New("the arguments have more than 50,000 paths, hosts and commands, or too much text in them; split the call")
	errNotText         = errors.New("must be a string or a list of strings")
)

// An extractor is the state of one call to [Extract]. Its methods take an
// Operand as a template, which carries the argument's name and the confidence.
type extractor struct {
	Request
	Result
	err error // the first one

	resolver *pathmatch.Resolver // created on first use

	// Paths and commands are queued until their sibling arguments are known.
	paths         []pathArgument
	commands      []commandArgument
	listMayBeArgv bool            // the current list may be a program and its arguments
	objects       map[int]*object // by offset in the JSON text

	siblingPaths    map[int][]string // by the offset of their object; built on first use
	headerlessPatch *headerlessPatch
	traits          toolTraits // of Tool; computed on first use

	classifiedKey                   // of the current node
	recentKeys    [16]classifiedKey // by a hash of the key, since the objects of a list repeat their keys

	commandSize int  // of the extracted commands, in approximate bytes of memory
	overLimit   bool // extraction has stopped, and err is set
}

// A classifiedKey is the key of a member, with what it implies about the value.
// The zero value is correct for the root, which has no key.
type classifiedKey struct {
	key       string
	foldedKey string
	role      role
}

// Extract returns the operands in arguments, which must be valid JSON. The
// error names the invalid argument without quoting its value, so it can be
// shown to the model. With an error, the result is incomplete.
func Extract(arguments string, request Request) (Result, error) {
	e := extractor{Request: request}
	ijson.Walk(arguments, e.visitNode)
	if !e.overLimit {
		e.Operands = slices.Grow(e.Operands, len(e.paths)+len(e.commands))
	}
	for i := 0; i < len(e.paths) && !e.overLimit; i++ {
		path := &e.paths[i]
		if path.template.Confidence == Definite && !path.isGlob {
			e.HasDefinitePath = true
		}
		switch {
		case path.isGlob:
			e.addGlobArgument(path)
		case path.inPatch:
			e.addPatchedPath(path)
		default:
			e.addPathInterpretations(path)
		}
	}
	if e.headerlessPatch != nil && !e.HasDefinitePath {
		e.recordError(e.MustParse, Path, &e.headerlessPatch.template, e.headerlessPatch.err)
	}
	e.addCommands()
	return e.Result, e.err
}

// stopAtLimit ends extraction and fails the call, whichever rules apply: an
// operand that was not extracted could be one that a rule denies.
func (e *extractor) stopAtLimit() {
	e.overLimit = true
	e.err = errTooManyOperands
}

// appendOperand adds op to the result, or stops at maxOperands.
func (e *extractor) appendOperand(op *Operand) {
	if len(e.Operands) == maxOperands {
		e.stopAtLimit()
		return
	}
	if count := len(e.Operands); count == cap(e.Operands) {
		e.Operands = slices.Grow(e.Operands, min(count, maxOperands-count)) // append takes smaller steps, which leave more garbage
	}
	e.Operands = append(e.Operands, *op)
}

// addParsed adds op, or records err, the error from parsing its value.
func (e *extractor) addParsed(op *Operand, err error) {
	switch {
	case err == nil:
		e.appendOperand(op)
	case errors.Is(err, pathmatch.ErrMemoryLimit):
		e.stopAtLimit()
	default:
		e.recordError(e.MustParse, op.Kind, op, err)
	}
}

// recordError makes err the error of the extraction, if it is the first and
// affected overlaps required or the kinds that Named lists for op's argument.
// An error in a heuristic interpretation is ignored.
func (e *extractor) recordError(required, affected Kinds, op *Operand, err error) {
	if err == nil || e.err != nil || op.IsHeuristic() {
		return
	}
	required |= e.Named[op.Argument]
	if !required.Has(affected) {
		return
	}
	if len(op.Argument) > maxQuotedNameSize {
		e.err = fmt.Errorf("an argument: %w", err)
		return
	}
	e.err = fmt.Errorf("argument %q: %w", op.Argument, err)
}

// visitNode is called for each JSON value in the arguments, in document order.
func (e *extractor) visitNode(node ijson.Node) {
	if max(len(e.paths)+len(e.commands), len(e.objects)) > maxOperands {
		e.stopAtLimit()
	}
	if e.overLimit {
		return
	}
	if node.Key != e.key {
		e.selectKey(node.Key)
	}
	if owner := e.objects[node.Owner]; owner != nil && !node.Listed {
		if owner.environmentOf != nil {
			owner.environmentOf.addVariable(node)
			return
		}
		if owner.describesFiles {
			e.queueFileMember(node)
		}
	}
	named := e.Named[e.foldedKey]
	switch ijson.Kind(node.Text) {
	case 'n':
	case '[':
		e.listMayBeArgv = node.Listed || e.role.kind != commandListArgument
		e.closeArgv()
	case '"':
		if named != 0 || e.role.mayHoldOperand(node.Text) {
			e.visitString(node, named)
		}
	default:
		if named != 0 || e.role.kind != unknownArgument {
			e.visitNonText(node, named)
		}
	}
}

// selectKey makes key the current one.
func (e *extractor) selectKey(key string) {
	hash := len(key)
	if key != "" {
		hash += 3*int(key[0]) + 5*int(key[len(key)-1])
	}
	cached := &e.recentKeys[hash%len(e.recentKeys)]
	if cached.key == key {
		e.classifiedKey = *cached
		return
	}
	e.key, e.foldedKey = key, args.Fold(key)
	e.role = e.adjustRole(classifyName(e.foldedKey))
	*cached = e.classifiedKey
}

// newTemplate returns the template for the operands of the current argument.
func (e *extractor) newTemplate() Operand {
	return Operand{Argument: e.foldedKey, AutoDetected: true}
}

// visitString handles a string. named is what Named lists for its argument.
func (e *extractor) visitString(node ijson.Node, named Kinds) {
	template := e.newTemplate()
	value := ijson.Unquote(node.Text)
	detected := e.addDetected(node, template, value)
	template.AutoDetected = false
	e.addNamed(node, template, named&^detected, value)
}

// visitNonText handles an object, a number or a boolean, which is an error
// where an operand is required.
func (e *extractor) visitNonText(node ijson.Node, named Kinds) {
	template := e.newTemplate()
	required := named | e.role.getRequiredKinds()
	if ijson.Kind(node.Text) == '{' {
		e.classifyObject(node)
		// A list of objects is an ordinary way to pass paths or URLs.
		if node.Listed && named == 0 && required != Command {
			return
		}
	} else if e.role.kind == argvArgument {
		e.addArgvWord(node, template, node.Text)
	}
	if required == Command { // the paths and hosts inside it could not be extracted either
		required = allKinds
	}
	e.recordError(e.MustBeText, required, &template, errNotText)
}

// addDetected adds the operands that the argument's name or value implies, and returns their kinds.
func (e *extractor) addDetected(node ijson.Node, template Operand, value string) Kinds {
	switch e.role.kind {
	case proseArgument:
		return 0
	case urlPromptArgument:
		return e.addPromptURLs(template, value)
	case patchArgument, diffArgument, inputArgument:
		if e.isPatch(value) {
			e.queuePatch(node, template, value)
			return Path
		}
		if e.role.kind != inputArgument {
			return 0
		}
	case globArgument:
		if parseScheme(value) == "" {
			e.queueGlob(node, template, value)
		}
		if e.getToolTraits().searches() && parseScheme(value) == "" {
			return 0 // a rule that names the argument takes its value for a path
		}
	case selectorArgument:
		if parseScheme(strings.TrimSpace(value)) == "" {
			return 0
		}
	case revisionArgument:
		e.queueRevisionPath(node, template, value)
	case remoteArgument:
		if isSingleLine(value) && parseScheme(value) == "" {
			e.getObject(node.Owner).repository = value
		}
	case shellLineArgument, commandListArgument:
		if !node.Listed && e.isPatch(value) {
			e.queuePatch(node, template, value)
			if e.getToolTraits().appliesPatches() { // any other tool may run the text
				return Path | Command
			}
		}
		e.queueCommand(node, template, value)
		return Command
	case scriptArgument:
		e.queueCommand(node, template.asHeuristic(), value)
	case programArgument:
		e.getObject(node.Owner).program = value
	case argvArgument:
		e.addArgvWord(node, template, value)
	}
	return e.addLocation(node, template, value)
}

// addLocation adds value if it is a path, a URL or a host, and returns the kinds that it added.
func (e *extractor) addLocation(node ijson.Node, template Operand, value string) Kinds {
	trimmed := strings.TrimSpace(value)
	scheme := parseScheme(trimmed)
	if scheme == "" && e.addRemote(template, trimmed) && !e.role.isPath() {
		return Host
	}
	if e.role.mayBeRevision && strings.Contains(value, ":") && e.getToolTraits().has(mentionsGit) {
		e.queueRevisionPath(node, template, value)
	}
	switch {
	case e.role.kind == urlArgument && isBlankPage(trimmed):
		return Host
	case scheme == "file":
		e.queuePath(node, template, trimmed)
		if e.role.kind != urlArgument {
			return Path
		}
		e.addURL(template, trimmed)
		return Path | Host
	case e.role.acceptsURL(trimmed):
		e.addURL(template, value)
		return Host
	case scheme != "":
		e.addEmbeddedURL(template, trimmed)
		if !e.role.strict {
			return Host
		}
		e.queuePath(node, template, value)
		return Host | Path
	case e.role.acceptsHost(trimmed):
		host, _, _ := strings.Cut(trimmed, "/")
		if e.role.ambiguous {
			host = strings.TrimPrefix(host, ".") // as in a cookie's domain
		}
		e.addHost(template, host, e.role.ambiguous)
		return Host
	case e.role.acceptsPath(value), looksLikePath(value):
		if e.role.ambiguous && isUnqualifiedWord(value) {
			template.Confidence = Ambiguous
		}
		e.queuePath(node, template, value)
		return Path
	}
	return 0
}

// addNamed adds value as the kinds in remaining: those that Named lists for
// its argument and that were not detected.
func (e *extractor) addNamed(node ijson.Node, template Operand, remaining Kinds, value string) {
	named := e.Named[template.Argument]
	isURL := parseScheme(strings.TrimSpace(value)) != ""
	if remaining.Has(Command) {
		e.queueCommand(node, template, value)
	}
	if remaining.Has(Host) {
		switch remoteHost := parseRemoteHost(value, false); {
		case isURL:
			e.addURL(template, value)
		case remoteHost != "":
			e.addHost(template, remoteHost, named != Host)
		case !isBlankPage(value):
			e.addHost(template, value, named != Host)
		}
	}
	isOtherKind := isURL || named.Has(Command)
	if remaining.Has(Path) && (named == Path || !isOtherKind) {
		e.queuePath(node, template, value)
	}
}
