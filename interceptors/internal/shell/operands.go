package shell

import "strings"

// analyzeArguments records the files and URLs that a program's arguments could name.
func (a *analyzer) analyzeArguments(args []word) {
	ended := false
	for _, arg := range args {
		if ended && arg.isFlag() {
			a.addPath(arg, false)
		}
		ended = ended || arg.text == "--"
		a.analyzeArgument(arg)
	}
}

// analyzeArgument records the files and URLs that one argument could name.
func (a *analyzer) analyzeArgument(w word) {
	text := w.text
	if w.isMessage || text == "" || text == "-" {
		return
	}
	if w.getFiles() != nil {
		a.addPath(w, false)
		return
	}
	isUnconstrained := w.unconstrained && w.splits
	if isUnconstrained {
		a.addPath(w, false)
	}
	isURL := strings.Contains(text, "://") && a.findURLs(w)
	if isURL || isUnconstrained {
		return
	}
	if strings.Contains(text, "\n") && !strings.Contains(text, "/../") { // a program's text
		return
	}
	if !w.isFlag() {
		a.addPath(w, false)
	} else if text[1] != '-' && strings.ContainsAny(text, "/.~"+placeholder) && !strings.Contains(text, "=") {
		// In -xfname, the name starts after any of the first few letters.
		for i := 2; i < min(len(text), 5) && isLetter(text[i-1]); i++ {
			a.addPart(w, text[i:])
		}
	}
	if !strings.ContainsAny(text, "=@:") {
		return
	}
	// The name may be a part: --file=x, if=x, -d @x, -F f=@x, HEAD:x, x:/mount.
	if _, value, found := strings.Cut(text, "="); found {
		a.addPart(w, value)
		text = value
		if strings.Contains(value, "=") {
			text = value[strings.LastIndexByte(value, '=')+1:]
			a.addPart(w, text)
		}
	}
	if strings.HasPrefix(text, "@") {
		a.addPart(w, text[1:])
	}
	if left, right, found := strings.Cut(text, ":"); found && !strings.Contains(text, " ") {
		a.addPart(w, left)
		a.addPart(w, right)
	}
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// addPart records text, a substring of w, as a path.
func (a *analyzer) addPart(w word, text string) {
	w = w.withText(text)
	if w.pattern {
		w = w.normalize()
	}
	a.addPath(w, false)
}

// addPath records w in each directory that the shell could be in.
func (a *analyzer) addPath(w word, write bool) {
	if w.text == "" {
		return
	}
	if files := w.getFiles(); files != nil && !write {
		a.addFileSet(files)
		return
	}
	if w.text[0] == '~' && !w.home {
		// The shell left the tilde alone, but the program may not.
		w.home = true
		if w.text == "~" || strings.HasPrefix(w.text, "~/") {
			first := len(a.Paths)
			a.addPath(w, write)
			for i := first; i < len(a.Paths); i++ {
				a.Paths[i].QuotedTilde = a.keepsTilde
			}
		}
		w.text = "./" + w.text
	}
	first := len(a.Paths)
	for _, dir := range a.state.dirs {
		full := w.resolveIn(dir)
		p := Path{Text: full.text, Glob: full.pattern, Write: write}
		if p.Glob {
			p.Text = full.toGlob()
		}
		p.Access = a.usage.getAccess()
		if write {
			p.Access = AccessWrite
		}
		if (a.usage == usageList || a.usage == usageCreate) && full.isUnknown() && strings.HasSuffix(p.Text, "**") {
			// The content is neither printed nor changed, so this is at most a recursion from the root.
			// Listing what only the environment names is no recursion: the line does not choose it.
			listsInherited := a.usage == usageList && full.isInherited() && p.Text == "/**"
			p.Text = "/"
			a.Paths = append(a.Paths, p)
			p.Tree = !listsInherited
		}
		if a.chargeWork(len(full.text)) && (len(a.Paths) == first || p != a.Paths[len(a.Paths)-1]) {
			a.Paths = append(a.Paths, p)
		}
	}
}
