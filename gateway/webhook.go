package gateway

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/interlock/interlock/approval"
)

const (
	webhookBacklog      = 1000 // announcements not yet delivered
	webhookSenders      = 4
	webhookAttempts     = 7 // after backoffs of about 1, 4, 16, 64, 256 and 1024 s
	webhookTimeout      = 15 * time.Second
	webhookCloseTimeout = 3 * time.Second // of Close
)

// A Webhook announces pending approvals to one URL, signed as Standard Webhooks
// specifies. It is safe for concurrent use.
type Webhook struct {
	url    string
	secret []byte
	logger *slog.Logger
	client *http.Client

	backlog, senders chan struct{} // semaphores
	closing          chan struct{}
	ctx              context.Context // of every attempt
	cancel           context.CancelFunc

	mu         sync.Mutex // orders Announce and Close
	publicURL  string
	closed     bool
	deliveries sync.WaitGroup
}

// NewWebhook returns a webhook that posts to address. secret is the 24 to 64
// bytes of the key, not their whsec_ form. A nil logger means the default one.
func NewWebhook(address string, secret []byte, logger *slog.Logger) (*Webhook, error) {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, errors.New("the webhook must be an http:// or https:// URL") // not quoted: it may hold a credential
	}
	if len(secret) < 24 || len(secret) > 64 {
		return nil, fmt.Errorf("the webhook's secret must be 24 to 64 bytes, not %d", len(secret))
	}
	if logger == nil {
		logger = slog.Default()
	}
	w := &Webhook{
		url: address, secret: bytes.Clone(secret), logger: logger,
		client: &http.Client{
			Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute},
			Timeout:       webhookTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		backlog: make(chan struct{}, webhookBacklog), senders: make(chan struct{}, webhookSenders), closing: make(chan struct{}),
	}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	return w, nil
}

// An announcement holds no arguments, nor messages, which may quote them.
type announcement struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      struct {
		ID        string    `json:"id"`
		Agent     string    `json:"agent"`
		Tenant    string    `json:"tenant,omitempty"`
		Tool      string    `json:"tool"`
		Rules     []string  `json:"rules"`
		Approvers int       `json:"approvers"`
		Expires   time.Time `json:"expires"`
		URL       string    `json:"url,omitempty"`
	} `json:"data"`
}

// SetPublicURL makes later announcements carry a link to their request, on the page
// at address; see [ValidatePublicURL].
func (w *Webhook) SetPublicURL(address string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.publicURL = address
}

// Announce queues r and returns at once; it suits [approval.Config.OnRequest].
// An announcement that finds the queue full, or is never accepted, is logged.
func (w *Webhook) Announce(ctx context.Context, r approval.Request) {
	a := announcement{Type: "approval.requested", Timestamp: r.Created}
	d := &a.Data
	d.ID, d.Agent, d.Tool, d.Rules, d.Approvers, d.Expires = r.ID, r.Agent, r.Tool, r.Rules, r.Approvers, r.Expires
	d.Tenant = r.Tenant
	logLoss := func(err error) {
		w.logger.ErrorContext(ctx, "an approval request was not announced", "id", d.ID, "error", err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	d.URL = FormatRequestURL(w.publicURL, r.ID)
	if w.closed {
		logLoss(errors.New("the webhook is closed"))
		return
	}
	select {
	case w.backlog <- struct{}{}:
		w.deliveries.Go(func() {
			defer func() { <-w.backlog }()
			if err := w.deliver(a); err != nil {
				logLoss(err)
			}
		})
	default:
		logLoss(errors.New("the webhook's queue is full"))
	}
}

// deliver posts a until it gets a 2xx or a 410, or has made webhookAttempts attempts.
func (w *Webhook) deliver(a announcement) error {
	body, err := json.Marshal(a)
	if err != nil {
		return err
	}
	id := fmt.Sprintf("msg_%.16x", sha256.Sum256(body))
	for attempt, backoff := 1, time.Second; ; attempt, backoff = attempt+1, 4*backoff {
		status, err := w.post(id, body)
		if err == nil || status == http.StatusGone || attempt == webhookAttempts {
			return err
		}
		w.logger.Warn("the webhook failed, and will be tried again", "id", a.Data.ID, "error", err)
		select {
		case <-time.After(backoff + rand.N(backoff/4)):
		case <-w.closing:
			_, err = w.post(id, body)
			return err
		}
	}
}

// post makes one signed attempt. Its error never includes the URL.
func (w *Webhook) post(id string, body []byte) (status int, err error) {
	w.senders <- struct{}{}
	defer func() { <-w.senders }()
	request, err := http.NewRequestWithContext(w.ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	now := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, w.secret)
	mac.Write([]byte(id + "." + now + "."))
	mac.Write(body)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Webhook-Id", id)
	request.Header.Set("Webhook-Timestamp", now)
	request.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	response, err := w.client.Do(request)
	if err != nil {
		return 0, errors.Unwrap(err) // the *url.Error would quote the URL
	}
	_ = response.Body.Close() // only the status counts
	if response.StatusCode/100 != 2 {
		err = fmt.Errorf("the receiver responded with status %d", response.StatusCode)
	}
	return response.StatusCode, err
}

// Close gives what is queued a last attempt, and waits a few seconds at most.
func (w *Webhook) Close() {
	w.mu.Lock()
	if !w.closed {
		w.closed = true
		close(w.closing)
	}
	w.mu.Unlock()
	defer time.AfterFunc(webhookCloseTimeout, w.cancel).Stop()
	w.deliveries.Wait()
	w.cancel()
	w.client.CloseIdleConnections()
}
