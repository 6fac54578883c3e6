package detect

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzSecretFile checks that no indexed line of a secret file survives when the file is printed,
// as text or in JSON, and that its digests recover the distinctive lines in another process.
func FuzzSecretFile(f *testing.F) {
	for _, seed := range []string{
		"PORT=3000\nexport SALT=\"q8Zr2LmX0vTn4KdP\" # rotated\nEMPTY=\n",
		"[default]\r\n  aws_secret_access_key = wJalr7XUtnFEMI4K7MDENG\r\n",
		"{\n  \"password\": \"hunter2é\\n\",\n  \"url\": \"postgres://app:s3cr3tPw@db/app\"\n}",
		"-----BEGIN PRIVATE KEY-----\nMC4CAQAwBQYDK2VwBCIEIA\n-----END PRIVATE KEY-----",
		"PIN=4711\u00a0\n\u00a0USER=admin\f\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		index := NewFileIndex([]SecretFile{{Text: content}})
		withCRLF := NewFileIndex([]SecretFile{{Text: strings.ReplaceAll(content, "\n", "\r\n")}})
		if index == nil {
			require.Nil(t, withCRLF)
			return
		}
		require.Equal(t, index.needles, withCRLF.needles)

		printed := strings.ToValidUTF8(content, "\uFFFD")
		literal, err := json.Marshal(printed)
		require.NoError(t, err)
		scanner := FileScanner{Scanner: getSecretScanner(), LoadIndex: func(bool) *FileIndex { return index }}
		maskedLiteral, _ := scanner.MaskJSON(string(literal))
		var maskedString string
		require.NoError(t, json.Unmarshal([]byte(maskedLiteral), &maskedString))
		for line := range strings.FieldsFuncSeq(scanner.MaskText(printed)+"\n"+maskedString, isLineBreak) {
			if !strings.Contains(line, "[REDACTED:") {
				require.NotContains(t, index.needles, strings.TrimSpace(line))
			}
		}

		key := []byte("key")
		recovered := RecoverNeedles(string(literal), key, index.ComputeDigests(key))
		for needle, scope := range index.needles {
			if scope >= scopeWord && strings.Contains(printed, needle) {
				require.NotNil(t, recovered)
				require.Equal(t, scope, recovered.needles[needle], needle)
			}
		}
	})
}
