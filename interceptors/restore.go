package interceptors

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/detect"
	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/reason"
)

const (
	// Past these limits a value gets a placeholder without a number.
	maxValuesPerEmission = 10_000
	maxRestoredValueSize = 16 << 10

	// maxReservedNumber bounds how far a foreign placeholder advances a session's counter.
	maxReservedNumber = 1_000_000
)

// The errors of replacePlaceholders that are not failures of the store.
var (
	errUnknownPlaceholder = errors.New("the agent session has no value for a placeholder")
	errUndetectableValue  = errors.New("a restored value would not be masked in logs")
	errRestoredTooLarge   = errors.New("the restored text exceeds the maximum value size")
)

// replaceMatches returns text with a placeholder for each of matches, numbered
// if its kind is restored. It also reserves the numbers of the placeholders that
// text already has, so that one from another session never gets a value in c's.
func (m *Masking) replaceMatches(ctx context.Context, c interlock.AgentContext, text string, matches []detect.Match) (string, error) {
	if m.vault == nil || m.isReplay {
		return detect.Replace(text, matches), nil
	}
	reserved := counters{}
	for _, p := range detect.FindNumberedPlaceholders(text) {
		if m.isRestored(p.Kind) && p.Number <= maxReservedNumber && len(reserved) < maxKindCount {
			reserved[p.Kind] = max(reserved[p.Kind], p.Number)
		}
	}
	var entries []*vaultEntry
	entryByValue := map[[2]string]*vaultEntry{}
	entryByMatch := make([]*vaultEntry, len(matches))
	for i, match := range matches {
		if !m.isRestored(match.Kind()) || match.End-match.Start > maxRestoredValueSize {
			continue
		}
		kind, value := match.Kind(), match.DecodeValue(text)
		entry := entryByValue[[2]string{kind, value}]
		if entry == nil && len(entries) < maxValuesPerEmission {
			entry = &vaultEntry{kind: kind, value: value}
			entryByValue[[2]string{kind, value}] = entry
			entries = append(entries, entry)
		}
		entryByMatch[i] = entry
	}
	if len(entries)+len(reserved) > 0 {
		if err := m.vault.openSession(ctx, c).assignNumbers(ctx, entries, reserved); err != nil {
			return "", err
		}
	}
	for i, entry := range entryByMatch {
		if entry != nil {
			matches[i].Number = entry.number
		}
	}
	return detect.Replace(text, matches), nil
}

// restoreArguments restores the placeholders of a tool call, or denies it if any would remain.
func (m *Masking) restoreArguments(ctx context.Context, c interlock.AgentContext) interlock.Verdict {
	text := c.Target().String()
	if !detect.HasPlaceholder(text) {
		return interlock.Allow()
	}
	placeholders := m.findRestorablePlaceholders(c.ToolName(), text)
	if len(placeholders) == 0 {
		return interlock.Deny(reason.Placeholder, placeholderAdvice)
	}
	if m.isReplay {
		return evaluateReplayedArguments(text, placeholders)
	}
	restored, err := m.replacePlaceholders(ctx, c, text, placeholders)
	if err != nil {
		return denyForVaultError(ctx, err)
	}
	if detect.HasPlaceholder(restored) {
		return interlock.Deny(reason.Placeholder, placeholderAdvice)
	}
	return newRestoreTransform("$target", restored)
}

// evaluateReplayedArguments denies text if it has a placeholder that is not in
// restorable. Otherwise it removes their numbers, as a capture shows the restored values.
func evaluateReplayedArguments(text string, restorable []detect.Placeholder) interlock.Verdict {
	var rewritten, remainder strings.Builder
	position := 0
	for _, p := range restorable {
		remainder.WriteString(text[position:p.Start])
		rewritten.WriteString(text[position:p.Start] + "[REDACTED:" + p.Kind + "]")
		position = p.End
	}
	if detect.HasPlaceholder(remainder.String() + text[position:]) {
		return interlock.Deny(reason.Placeholder, placeholderAdvice)
	}
	return newRestoreTransform("$target", rewritten.String()+text[position:])
}

// findRestorablePlaceholders returns, in order, the placeholders in the JSON
// text arguments that a restoration for tool covers.
func (m *Masking) findRestorablePlaceholders(tool, arguments string) (found []detect.Placeholder) {
	for _, r := range m.restorations {
		if !r.matchTool(tool) && !slices.ContainsFunc(m.toolAliases[tool], r.matchTool) {
			continue
		}
		var values []string
		for _, name := range r.arguments {
			values = appendArgumentValues(values, arguments, name)
		}
		for _, value := range values {
			offset := ijson.Offset(arguments, value)
			for _, p := range detect.FindNumberedPlaceholders(value) {
				if m.includesKind(r.kinds, p.Kind) {
					p.Start, p.End = p.Start+offset, p.End+offset
					found = append(found, p)
				}
			}
		}
	}
	slices.SortFunc(found, func(a, b detect.Placeholder) int { return a.Start - b.Start })
	return slices.Compact(found)
}

// appendArgumentValues appends the substrings of the JSON text container that the dotted name selects.
func appendArgumentValues(values []string, container, name string) []string {
	for element := range ijson.Elements(container) {
		if ijson.Kind(element) == '{' {
			values = appendArgumentValues(values, element, name)
		}
	}
	first, rest, isDotted := strings.Cut(name, ".")
	for key, member := range ijson.Members(container) {
		if strings.EqualFold(key, name) {
			values = append(values, member)
		} else if isDotted && strings.EqualFold(key, first) {
			values = appendArgumentValues(values, member, rest)
		}
	}
	return values
}

// restoreOutput restores the output kinds in the agent's output, and masks the other kinds.
func (m *Masking) restoreOutput(ctx context.Context, c interlock.AgentContext) interlock.Verdict {
	text := c.Target().Member("content").String()
	var matches []detect.Match
	if slices.Contains(m.points, interlock.Output) {
		matches = slices.DeleteFunc(m.detector.scanner.FindJSONMatches(text), func(match detect.Match) bool {
			return m.includesKind(m.outputKinds, match.Kind())
		})
	}
	masked, err := m.replaceMatches(ctx, c, text, matches)
	if err != nil {
		return denyForVaultError(ctx, err)
	}
	placeholders := slices.DeleteFunc(detect.FindNumberedPlaceholders(masked), func(p detect.Placeholder) bool {
		return !m.includesKind(m.outputKinds, p.Kind)
	})
	if len(placeholders) > 0 && !m.isReplay {
		restored, err := m.replacePlaceholders(ctx, c, masked, placeholders)
		if err == nil {
			return newRestoreTransform(contentPath, restored)
		}
		if !errors.Is(err, errUndetectableValue) { // in that case the placeholders remain
			return denyForVaultError(ctx, err)
		}
	}
	if len(matches) == 0 {
		return interlock.Allow()
	}
	return newMaskTransform(contentPath, parseMaskedValue(masked))
}

// replacePlaceholders returns the JSON text with the values of placeholders,
// which are in order. It fails unless the detector finds each value in its new
// position, because that is what hides it from approvers and logs.
func (m *Masking) replacePlaceholders(ctx context.Context, c interlock.AgentContext, text string, placeholders []detect.Placeholder) (string, error) {
	values, err := m.vault.openSession(ctx, c).readValues(ctx, placeholders)
	if err != nil {
		return "", err
	}
	var output strings.Builder
	ranges := make([][2]int, len(placeholders))
	position := 0
	for i, p := range placeholders {
		literal, _ := ijson.AppendString(nil, values[i]) // decoded from checked JSON, so valid UTF-8
		output.WriteString(text[position:p.Start])
		ranges[i][0] = output.Len()
		output.Write(literal[1 : len(literal)-1])
		ranges[i][1] = output.Len()
		position = p.End
		if output.Len() > len(text)+interlock.DefaultMaxValueSize {
			return "", errRestoredTooLarge
		}
	}
	output.WriteString(text[position:])

	matches := m.detector.scanner.FindJSONMatches(output.String())
	for _, r := range ranges {
		for len(matches) > 0 && matches[0].End < r[1] {
			matches = matches[1:]
		}
		if len(matches) == 0 || matches[0].Start > r[0] {
			return "", errUndetectableValue
		}
	}
	return output.String(), nil
}

func newRestoreTransform(path, text string) interlock.Verdict {
	value, err := interlock.NewValue(ijson.Text(text))
	if err != nil { // its text may quote a restored key
		return interlock.Deny(reason.Placeholder, "Restoring the REDACTED placeholders would duplicate a key or exceed the size limit.")
	}
	verdict := interlock.Transform(path, value)
	verdict.Reason = reason.Restored
	return verdict
}

// denyForVaultError returns the deny for an error of replaceMatches or replacePlaceholders.
func denyForVaultError(ctx context.Context, err error) interlock.Verdict {
	switch {
	case errors.Is(err, errUnknownPlaceholder):
		return interlock.Deny(reason.Placeholder, "A REDACTED placeholder has expired or is not from this conversation. "+
			"Look the value up again, or ask the user for it.")
	case errors.Is(err, errUndetectableValue):
		return interlock.Deny(reason.Placeholder, "A REDACTED placeholder is in a position where its value could not be hidden. "+
			"Separate it from the text around it.")
	case errors.Is(err, errRestoredTooLarge):
		return interlock.Deny(reason.Placeholder, "Restoring the REDACTED placeholders would exceed the size limit.")
	}
	interlock.LoggerFrom(ctx).ErrorContext(ctx, "interlock: the store of masked values failed", "error", err)
	if errors.Is(err, errCorruptEntry) {
		return interlock.Deny(reason.StoreCorrupt, "The store of masked values has an entry that cannot be read.")
	}
	return interlock.Deny(reason.StoreUnavailable, "The store of masked values failed or did not respond. Try again later.")
}
