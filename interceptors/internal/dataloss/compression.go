package dataloss

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/interlock/interlock/interceptors/internal/shell"
)

// getCompressionSuffix returns the suffix that program adds to a file's name, or
// removes from it, as it replaces the file. It is empty for any other program.
func getCompressionSuffix(program string) string {
	switch program {
	case "gzip", "gunzip", "pigz", "unpigz":
		return ".gz"
	case "bzip2", "bunzip2", "pbzip2":
		return ".bz2"
	case "xz", "unxz":
		return ".xz"
	case "lzma", "unlzma":
		return ".lzma"
	case "compress", "uncompress":
		return ".Z"
	case "zstd", "unzstd":
		return ".zst"
	}
	return ""
}

// MayMove reports, from its program alone, whether c may give a file's content another name.
func MayMove(c shell.Command) bool {
	return c.Program() == "mv" || getCompressionSuffix(c.Program()) != ""
}

// A conversion is a file that a compressor replaces, with the names that its replacement may have.
type conversion struct {
	source  string
	results []string
}

// listConversions returns the files that c, a compressor, replaces. With an error, some are missing.
func (in *Inspector) listConversions(c shell.Command) (conversions []conversion, err error) {
	line := parseOptions(c.ListArguments(), "-S", "--suffix", "-T", "--threads")
	keepsSource := line.hasOption("-c", "--stdout", "--to-stdout", "-k", "--keep", "-l", "--list", "-t", "--test")
	suffix := getCompressionSuffix(c.Program())
	if keepsSource || suffix == ".zst" && !line.hasOption("--rm") {
		return nil, nil
	}
	for _, value := range line.getValues("-S", "--suffix") {
		suffix = value.Text()
	}
	for _, operand := range line.operands {
		paths, expandErr := in.expandArgument(c, operand)
		if expandErr != nil {
			err = expandErr
		}
		for _, path := range paths {
			path = filepath.Clean(path)
			results := []string{path + suffix, strings.TrimSuffix(path, suffix)}
			if stem, isArchive := strings.CutSuffix(path, ".tgz"); isArchive {
				results = append(results, stem+".tar")
			}
			conversions = append(conversions, conversion{path, results})
		}
	}
	return conversions, err
}

// checkConversions returns errUnknown or errLoss if compressor replaces the only
// copy of a file by one that c's operand may include.
func (in *Inspector) checkConversions(compressor, c shell.Command, operand shell.Argument) error {
	conversions, listErr := in.listConversions(compressor)
	prefixes, err := in.listLiteralPrefixes(c, operand)
	if err != nil {
		return err
	}
	for _, converted := range conversions {
		if !hasOverlap(converted.results, prefixes) {
			continue
		}
		if err := in.checkOperand(converted.source, true, false); err != nil {
			return err
		}
	}
	return listErr
}

// listConvertedPaths is [Inspector.ListMovedPaths] for a compressor.
func (in *Inspector) listConvertedPaths(compressor shell.Command) (paths []string) {
	conversions, _ := in.listConversions(compressor) // an unknown path cannot be recorded
	for _, converted := range conversions {
		if in.checkOperand(converted.source, true, false) == nil {
			continue
		}
		for _, result := range converted.results {
			resolved, err := resolveExistingPrefix(result)
			if err == nil {
				paths = append(paths, resolved)
			}
		}
	}
	return paths
}

// hasOverlap reports whether a path of one list is, or contains, a path of the other.
func hasOverlap(left, right []string) bool {
	return slices.ContainsFunc(left, func(a string) bool {
		return slices.ContainsFunc(right, func(b string) bool { return isWithin(a, b) || isWithin(b, a) })
	})
}
