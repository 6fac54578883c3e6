package ijson

// IsString reports whether text, which need not be checked, is one valid JSON string.
func IsString(text string) bool { return Kind(text) == '"' && Check(text, 0) == nil }
