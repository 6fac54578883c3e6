package secretfile

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/interlock/interlock/internal/lazyregexp"
)

// ValidatePattern returns an error unless pattern is a path or a glob of [filepath.Match].
func ValidatePattern(pattern string) error {
	var err error
	switch {
	case strings.TrimSpace(pattern) == "":
		err = errors.New("the pattern is empty")
	case strings.Contains(pattern, "**"):
		err = errors.New(`"**" is not supported; name each directory, or use "*" for one level`)
	case strings.Contains(strings.ReplaceAll(pattern, "[{]", ""), "{") && strings.Contains(pattern, ","):
		err = errors.New("alternatives in braces are not supported; list each file")
	case strings.HasPrefix(pattern, "~") && !strings.HasPrefix(filepath.ToSlash(pattern), "~/"):
		err = errors.New(`"~" must be followed by "/"`)
	default:
		_, err = path.Match(filepath.ToSlash(pattern), "")
	}
	if err != nil {
		return fmt.Errorf("secret file %.200q: %w", pattern, err)
	}
	return nil
}

// JoinPattern returns pattern relative to directory, whose name is literal. It
// returns pattern itself if that is absolute or starts with "~", or if directory is empty.
func JoinPattern(directory, pattern string) string {
	if directory == "" || filepath.IsAbs(pattern) || strings.HasPrefix(pattern, "~") {
		return pattern
	}
	escapes := []string{"[", "[[]", "*", "[*]", "?", "[?]", "{", "[{]"}
	if runtime.GOOS != "windows" {
		escapes = append(escapes, `\`, `\\`)
	}
	return filepath.Join(strings.NewReplacer(escapes...).Replace(directory), pattern)
}

// expandHome replaces a leading "~" by the home directory.
func expandHome(pattern string) (string, error) {
	if !strings.HasPrefix(pattern, "~") {
		return pattern, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("expand %s: %w", pattern, err)
	}
	return JoinPattern(home, "."+pattern[1:]), nil
}

// templateWords are the words that mark a template's name.
var templateWords = []string{"example", "sample", "template", "tmpl", "tpl", "dist"}

// templateName matches ".env.example", "example.env" and "config.sample.json", but not "example.com.key".
var templateName = lazyregexp.New(`(?i)^(?:(.*)[._-])?(?:` + strings.Join(templateWords, "|") + `)(\.(?:env|local|json|ya?ml|toml|ini|properties))?$`)

// parseTemplateName reports whether name is that of a template, and returns it without the word that marks it.
func parseTemplateName(name string) (stem string, isTemplate bool) {
	// Few names have such a word, so most processes never compile templateName.
	lowerName := strings.ToLower(name)
	if !slices.ContainsFunc(templateWords, func(word string) bool { return strings.Contains(lowerName, word) }) {
		return "", false
	}
	groups := templateName().FindStringSubmatch(name)
	if groups == nil {
		return "", false
	}
	stem = groups[1] + groups[2]
	return stem, stem != ""
}
