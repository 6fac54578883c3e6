package interceptors_test

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/interceptors"
)

const (
	fileSecret      = "q8Zr2LmX0vTn4KdP"
	filePlaceholder = "[REDACTED:secret-file]"
)

// newSecretFileDetector changes to a new directory that has files, and returns a detector for ".env*".
func newSecretFileDetector(t *testing.T, files map[string]string) *interceptors.Detector {
	t.Chdir(t.TempDir())
	for name, text := range files {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
	detector, err := interceptors.NewDetector(interceptors.Detection{SecretFiles: []string{".env*"}})
	require.NoError(t, err)
	return detector
}

func TestSecretFileLinesAreMaskedInTextAndJSON(t *testing.T) {
	detector := newSecretFileDetector(t, map[string]string{
		".env": "\uFEFFPORT=3000\r\nSALT=\"" + fileSecret + "\"\r\nMODE=development\r\nREGION=us-east-1\r\n[default]\r\n}\r\n" +
			"DB=postgres://app:hunter2@db.internal/shop\r\nMODEL=gpt-4o-mini-2024-07-18\r\n",
		".env.example": "MODE=development\nSALT=x7Kp2Qw9Lm4Zt8Rv\n",
	})
	cases := map[string]string{
		"\uFEFFPORT=3000\r\nnext":                                                    "\uFEFF%\r\nnext",
		"a SALT=\"" + fileSecret + "\" b":                                            "a % b",
		"x" + fileSecret + "y":                                                       "x%y",
		`'PORT=3000\nREGION=us-east-1\n'`:                                            `'%\n%\n'`,
		"DB=postgres://app:hunter2@db.internal/shop":                                 "%",
		"DB=postgres://app:[REDACTED:password]@other/shop":                           "DB=postgres://app:[REDACTED:password]@other/shop",
		interceptors.Detect().MaskText("DB=postgres://app:hunter2@db.internal/shop"): "%",
	}
	for _, prefix := range []string{"", "./.env:1:", ".env:", ".env-1-", ".env-", "+", "-", " ", "> ", "     1\t", "1→", "1: "} {
		cases["a\n"+prefix+"PORT=3000\nb"] = "a\n" + prefix + "%\nb"
	}
	for _, text := range []string{
		"PORT=30001", "DB_PORT=3000", "run with PORT=3000", "PORT=3000 npm start", `env = ["PORT=3000"]`, "3000", "us-east-1",
		"MODE=development", "x7Kp2Qw9Lm4Zt8Rv", "[default]", "}", "gpt-4o-mini-2024-07-18", "Example: PORT=3000",
	} {
		cases[text] = text
	}
	for text, expected := range cases {
		expected = strings.ReplaceAll(expected, "%", filePlaceholder)
		for range 3 {
			assert.Equal(t, expected, detector.MaskText(text))
			assert.Equal(t, expected, detector.MaskText(expected))
			value, err := interlock.NewValue(map[string]string{"text": text})
			require.NoError(t, err)
			expectedJSON, err := json.Marshal(map[string]string{"text": expected})
			require.NoError(t, err)
			assert.JSONEq(t, string(expectedJSON), detector.MaskValue(value).String())
			expectedValue, err := interlock.NewValue(map[string]string{"text": expected})
			require.NoError(t, err)
			text, expected = value.String(), expectedValue.String()
		}
	}
}

func TestSecretFilesAreReadAroundEachCall(t *testing.T) {
	emitter := interlock.NewEmitter(interlock.Config{})
	emitter.Register("mask", interceptors.Mask(newSecretFileDetector(t, map[string]string{
		".env": "A=" + fileSecret, ".env.large": "B=x7Kp2Qw9Lm4Zt8Rv" + strings.Repeat("\n", 1<<19),
	})))
	b := interlock.NewBuilder(interlock.Session{AgentID: "coder"})
	arguments := map[string]string{}
	_, err := emitter.Emit(t.Context(), b.PreToolCall("1", "sh", arguments))
	require.NoError(t, err)
	require.NoError(t, os.Remove(".env"))
	require.NoError(t, os.WriteFile(".env.new", []byte("PORT=3000"), 0o600))
	outcome, err := emitter.Emit(t.Context(), b.PostToolCall("1", "sh", arguments, interlock.ToolResult{Value: fileSecret + " x7Kp2Qw9Lm4Zt8Rv\nPORT=3000"}))
	require.NoError(t, err)
	assert.Equal(t, strings.ReplaceAll(`"% %\n%"`, "%", filePlaceholder), outcome.Target.String())
	assert.Equal(t, filePlaceholder, outcome.Record.Masker.MaskText(fileSecret))
}

func TestOversizedSecretFileBlocksResultsUntilItIsRemoved(t *testing.T) {
	oversized := strings.Repeat("\n", 1<<20) + "B=" + fileSecret
	var log bytes.Buffer
	emitter := interlock.NewEmitter(interlock.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	emitter.Register("mask", interceptors.Mask(newSecretFileDetector(t, map[string]string{
		".env": "PORT=3000", ".env.example": oversized, ".env.large": oversized,
	})))
	b := interlock.NewBuilder(interlock.Session{AgentID: "coder"})
	arguments := map[string]string{}
	result := interlock.ToolResult{Value: fileSecret}
	for _, c := range []interlock.AgentContext{b.PreToolCall("1", "sh", arguments), b.PostToolCall("1", "sh", arguments, result)} {
		outcome, err := emitter.Emit(t.Context(), c)
		require.Error(t, err)
		assert.Equal(t, "secret_file_too_large", outcome.Verdict.Reason)
		assert.Contains(t, outcome.Verdict.Message, ".env.large")
	}
	assert.Equal(t, 1, strings.Count(log.String(), ".env.large"))

	require.NoError(t, os.Remove(".env.large"))
	_, err := emitter.Emit(t.Context(), b.PostToolCall("2", "sh", arguments, interlock.ToolResult{Value: "done"}))
	assert.NoError(t, err, "an oversized template blocks nothing")
}
