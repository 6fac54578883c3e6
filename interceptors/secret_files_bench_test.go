package interceptors_test

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/interceptors"
)

// BenchmarkSecretFiles scans a clean result of 1 MiB, with SHA-256 as the baseline.
func BenchmarkSecretFiles(b *testing.B) {
	path := filepath.Join(b.TempDir(), ".env")
	contents := "PORT=3000\nDEBUG=true\nNODE_ENV=production\nSALT=" + fileSecret + "\nDATABASE_URL=postgres://app:t7Hx92kLq0Zp@db.internal/shop\n" +
		"SESSION_SECRET=e3b1c44298fc1c149afbf4c8996fb924\nAPI_TOKEN=aK39dLq02MzP81xYw7\n"
	require.NoError(b, os.WriteFile(path, []byte(contents), 0o600))
	document, err := os.ReadFile("../docs/architecture.md")
	require.NoError(b, err)
	result, err := interlock.NewValue(strings.Repeat(string(document), 1<<20/len(document)))
	require.NoError(b, err)
	data := []byte(result.String())

	b.Run("baseline", func(b *testing.B) {
		b.SetBytes(int64(len(data)))
		for b.Loop() {
			sha256.Sum256(data)
		}
	})
	for name, files := range map[string][]string{"secrets": nil, "secrets and files": {path}} {
		detector, err := interceptors.NewDetector(interceptors.Detection{Kinds: []interceptors.Sensitive{interceptors.Secrets}, SecretFiles: files})
		require.NoError(b, err)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				detector.MaskValue(result)
			}
		})
	}
}
