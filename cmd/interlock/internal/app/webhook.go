package app

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/gateway"
	"github.com/interlock/interlock/internal/keyfile"
)

// WebhookSecretVariable is the environment variable that holds the key which signs announcements.
const WebhookSecretVariable = "INTERLOCK_WEBHOOK_SECRET"

const webhookSecretPrefix = "whsec_"

// An announcer reports a host's new approval requests to its log and to a webhook.
// Its start method must return before the host evaluates a call.
type announcer struct {
	logger  *slog.Logger
	webhook *gateway.Webhook // nil: requests are only logged
}

// start configures a for h. Either URL may be empty.
func (a *announcer) start(h *Host, webhookURL, publicURL string) error {
	a.logger = h.Logger
	if webhookURL == "" {
		return nil
	}
	secret, source, err := h.State.loadWebhookSecret()
	if err != nil {
		return err
	}
	a.webhook, err = gateway.NewWebhook(webhookURL, secret, h.Logger)
	if err != nil {
		return err
	}
	a.webhook.SetPublicURL(publicURL)
	h.Logger.Info("announcing approvals", "signed_with", source)
	return nil
}

// announceRequest is the [approval.Config.OnRequest] of the host.
func (a *announcer) announceRequest(ctx context.Context, r approval.Request) {
	a.logger.InfoContext(ctx, "a call needs approval", "id", r.ID, "agent", r.Agent, "tool", r.Tool)
	if a.webhook != nil {
		a.webhook.Announce(ctx, r)
	}
}

// close gives the undelivered announcements a last attempt.
func (a *announcer) close() {
	if a.webhook != nil {
		a.webhook.Close()
	}
}

// loadWebhookSecret returns the key that signs announcements and where it came
// from: the environment, or else a file that is created on first use.
func (s *State) loadWebhookSecret() (secret []byte, source string, err error) {
	source = WebhookSecretVariable
	text, isSet := os.LookupEnv(source)
	text = strings.TrimPrefix(text, "\uFEFF") // a variable set from a file retains its byte-order mark
	if !isSet {
		source = filepath.Join(s.dir, "webhook.secret")
		if isMissing(source) {
			if err := createWebhookSecret(source); err != nil {
				return nil, "", err
			}
		}
		content, err := readTextFile(source)
		if err != nil {
			return nil, "", err
		}
		text = string(content)
	}
	encoded, hasPrefix := strings.CutPrefix(strings.TrimSpace(text), webhookSecretPrefix)
	secret, err = base64.StdEncoding.DecodeString(encoded)
	if err != nil || !hasPrefix {
		return nil, "", fmt.Errorf("%s must hold %s and then the secret in base64", source, webhookSecretPrefix)
	}
	return secret, source, nil
}

func createWebhookSecret(path string) error {
	secret := make([]byte, 32)
	_, _ = rand.Read(secret) // never fails
	return keyfile.Create(path, []byte(webhookSecretPrefix+base64.StdEncoding.EncodeToString(secret)+"\n"))
}
