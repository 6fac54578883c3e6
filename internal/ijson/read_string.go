package ijson

// ReadString checks and decodes the string literal that unchecked text starts
// with, and returns the literal's size, or 0 if there is no valid one. It
// allocates only for escapes.
func ReadString(text string) (value string, size int) {
	if byteAt(text, 0) != '"' {
		return "", 0
	}
	end := plainEnd(text, 1)
	if byteAt(text, end) == '"' {
		return text[1:end], end + 1
	}
	literal := text[:stringEnd(text, end)]
	if Check(literal, 0) != nil {
		return "", 0
	}
	return Unquote(literal), len(literal)
}
