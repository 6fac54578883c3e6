package shell

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/interlock/interlock/internal/lazyregexp"
)

// urlPattern finds a URL in other text: its scheme, its authority and the rest.
var urlPattern = lazyregexp.New(`([a-zA-Z][a-zA-Z0-9+.-]*)://([^\s/?#'"<>|(),;` + "`" + `]*)([^\s'"<>|()` + "`" + `]*)`)

// plausibleHost distinguishes a host from a regular expression or a template.
var plausibleHost = lazyregexp.New(`^(.*@)?(\[[0-9a-fA-F:.]+\]|[\pL\pN_%-][\pL\pN_%.。-]*)(:\d*)?$`)

// findURLs records the URLs in w, and reports whether w is one and names no file.
func (a *analyzer) findURLs(w word) (isURL bool) {
	text := w.unescaped()
	for _, m := range urlPattern().FindAllStringSubmatch(text, -1) {
		scheme, authority, rest := m[1], m[2], m[3]
		a.chargeWork(len(m[0]))
		switch {
		case strings.EqualFold(scheme, "file"):
			file, _, _ := strings.Cut(rest, "?")
			file, _, _ = strings.Cut(file, "#")
			if decoded, err := url.PathUnescape(file); err == nil && !strings.Contains(file, "%00") {
				file = decoded
			}
			if strings.ContainsAny(authority+file, "*[{"+placeholder) {
				a.addPath(unknownWord, false)
			} else {
				a.addPath(word{text: file}, false)
			}
		case strings.Contains(authority, placeholder):
			a.UnknownURL = true
		case plausibleHost().MatchString(authority):
			if !strings.ContainsAny(rest[:min(1, len(rest))], "/?#") {
				rest = ""
			}
			a.addURL(scheme + "://" + authority + rest)
		}
		if len(m[0]) == len(text) && !strings.Contains(text, "/../") {
			isURL = true
		}
	}
	return isURL
}

// addURL records as much of a URL as is known.
func (a *analyzer) addURL(text string) {
	text, _, _ = strings.Cut(text, placeholder)
	if last := len(a.URLs) - 1; last < 0 || a.URLs[last] != text {
		a.URLs = append(a.URLs, text)
	}
}

// addHost records a word that is certainly a host or a URL.
func (a *analyzer) addHost(scheme string, w word) {
	text := w.unescaped()
	if given, rest, found := strings.Cut(text, "://"); found && !strings.ContainsAny(given, "/?#") {
		scheme, text = given, rest
	} else if given, rest, found := strings.Cut(text, ":/"); found && scheme == "http" && !strings.ContainsAny(given, "/?#.") {
		scheme, text = given, rest // curl takes one slash for two
	}
	if strings.EqualFold(scheme, "file") {
		if !strings.Contains(w.text, "://") {
			a.findURLs(w.withText("file:///" + text))
		}
		return
	}
	authority := text
	if i := strings.IndexAny(text, "/?#"); i >= 0 {
		authority = text[:i]
	}
	switch {
	case strings.Contains(scheme+authority, placeholder),
		!plausibleHost().MatchString(authority),
		w.pattern && strings.Contains(authority, "*"):
		a.UnknownURL = true
	case a.chargeWork(len(text)):
		a.addURL(scheme + "://" + text)
	}
}

// hostOperands specifies which of a network program's operands name hosts.
type hostOperands uint8

const (
	everyOperand   hostOperands = iota
	firstOperand                // the rest are a port or a remote command
	remoteOperands              // those written host:path
	firstRemote                 // the first, if it is; the rest are refspecs
)

// sshRedirects matches the ssh settings that pick another host or run a program.
var sshRedirects = lazyregexp.New(`(?i)^\W*(proxy|hostname|localcommand|knownhostscommand|include|\x00)`)

// analyzeNetworkProgram records the hosts that p is given, and reports whether an option
// changes what it runs.
func (a *analyzer) analyzeNetworkProgram(p *program, args []word) (altered bool) {
	operands := 0
	for len(args) > 0 {
		arg := args[0]
		if arg.isFlag() {
			r, value, rest, _ := p.options.parseOption(args)
			isSSHSetting := p.scheme == "ssh" && r == takesValue && !strings.HasPrefix(arg.text, "--") && strings.Contains(arg.text, "o")
			if isSSHSetting && sshRedirects().MatchString(value.text) {
				r = takesProgram
			}
			if r == takesHost {
				a.addHost(p.scheme, value)
			}
			altered = altered || r == takesProgram
			a.UnknownURL = a.UnknownURL || r >= hidesHost || arg.splits || value.splits
			args = rest
			continue
		}
		args, operands = args[1:], operands+1
		if operands > 1 && p.hosts == firstOperand {
			break
		}
		if operands > 1 && p.hosts == firstRemote && !strings.Contains(arg.text, "@") {
			continue
		}
		a.UnknownURL = a.UnknownURL || arg.splits && arg.unconstrained
		if host, found := p.extractHost(arg); found {
			a.addHost(p.scheme, host)
		}
	}
	return altered
}

// remotePrefix matches the host in host:path, or text that may turn out to be one.
var remotePrefix = lazyregexp.New(`^(?:([^/:]*\[[^/\]]*\]|[^/:]{2,}):|([^/]*\x00))`)

// extractHost returns the part of operand that names a host, if it has one.
func (p *program) extractHost(operand word) (word, bool) {
	text := operand.text
	switch {
	case strings.Contains(text, "://"):
		return operand, true
	case p.scheme == "ip": // dig takes @server and +option
		return operand.withText(strings.TrimPrefix(text, "@")), strings.ContainsAny(text, ".:"+placeholder) && text[0] != '+'
	case p.hosts == everyOperand, p.hosts == firstOperand && p.scheme != "ssh":
		return operand, text != "" && text != "-"
	}
	if m := remotePrefix().FindStringSubmatch(text); m != nil {
		return operand.withText(cmp.Or(m[1], m[2])), true
	}
	return operand, p.hosts == firstOperand
}
