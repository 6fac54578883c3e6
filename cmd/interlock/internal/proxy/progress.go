package proxy

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/interlock/interlock/internal/ijson"
)

const (
	progressMethod   = "notifications/progress"
	progressInterval = 5 * time.Second
	// progressStepsPerUnit makes the proxy's progress values small. They must increase
	// for each token, and the server continues them on its own scale.
	progressStepsPerUnit = 1e6
)

// reportProgress sends a progress notification for p every progressInterval until ctx
// ends, if p has a progress token. The first is sent at once, unless skipFirst is set.
func (p *pendingMessage) reportProgress(ctx context.Context, requestID string, skipFirst bool) {
	token := readObject(p.params.get("_meta")).get("progressToken")
	if !isID(token) {
		return
	}
	text := "Request " + requestID + " is waiting for approval."
	if getInstructions := p.relay.proxy.Approvals.HowToApprove; getInstructions != nil {
		text += " " + getInstructions(requestID)
	}
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for skip := skipFirst; ctx.Err() == nil; skip = false {
		if !skip {
			progress, isPending := p.relay.advanceProgress(p.request, token)
			if !isPending {
				return
			}
			p.notifier.send(`{"jsonrpc":"2.0","method":"` + progressMethod + `","params":{"progressToken":` + token +
				`,"progress":` + formatProgress(progress) + `,"message":` + ijson.Quote(text) + "}}")
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

// advanceProgress returns the next progress step for the raw token of q, unless q has ended.
func (r *relay) advanceProgress(q *request, token string) (step int, isPending bool) {
	key := strings.Clone(canonicalizeID(token))
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.requests[q.key] != q {
		return 0, false
	}
	if r.progressSteps == nil {
		r.progressSteps = map[string]int{}
	}
	q.progressKey = key
	r.progressSteps[key]++
	return r.progressSteps[key], true
}

// continueProgress returns the checked params of a server's progress notification. If
// its value, such as an initial 0, does not exceed the last that the proxy sent for the
// token, it becomes the next step.
func (r *relay) continueProgress(text string) string {
	params := readObject(text)
	token := params.get("progressToken")
	if !isID(token) {
		return text
	}
	key := canonicalizeID(token)
	r.mu.Lock()
	defer r.mu.Unlock()
	lastStep, found := r.progressSteps[key]
	if !found {
		return text
	}
	progress, err := strconv.ParseFloat(params.get("progress"), 64)
	if err != nil || progress > float64(lastStep)/progressStepsPerUnit {
		delete(r.progressSteps, key)
		return text
	}
	r.progressSteps[key]++
	return ijson.Replace(text, params.get("progress"), formatProgress(lastStep+1))
}

func formatProgress(step int) string {
	return strconv.FormatFloat(float64(step)/progressStepsPerUnit, 'f', -1, 64)
}
