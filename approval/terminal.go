package approval

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/user"
	"strings"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/masker"
	"github.com/interlock/interlock/internal/reason"
	"github.com/interlock/interlock/internal/termsafe"
)

const (
	idleInterval = 150 * time.Millisecond // how long input must be idle before a prompt is written
	maxTypeAhead = 64 << 10
	maxLineSize  = 4 << 10
)

var errInputTooLarge = errors.New("approval: the terminal input exceeds its size limit")

// Terminal returns a resolver that writes each call to out and reads the answer
// from in. It masks secrets and what [interlock.Config.Masker] finds, escapes
// invisible characters, and prompts for one call at a time.
//
// "y" or "yes" approves, and anything else rejects. So does
// a call that needs several approvers or the queue, or is over 256 KiB. The record
// names the operating system's current user as the approver.
//
// Input that arrives before a call is shown is discarded. After a prompt is
// cancelled the next one asks for a code, so that a late answer cannot approve
// the wrong call. A read cannot be interrupted: that of a cancelled prompt
// takes the next input, even if the program meant to read that itself.
func Terminal(in io.Reader, out io.Writer) interlock.Resolver {
	return &terminal{in: in, out: out, mask: masker.Secrets(), promptLock: make(chan struct{}, 1)}
}

type terminal struct {
	in   io.Reader
	out  io.Writer
	mask masker.Masker

	promptLock      chan struct{} // held while prompting; it guards the fields below
	pendingRead     chan input    // not nil while a read is in progress
	promptCancelled bool          // the last prompt was cancelled
}

type input struct {
	text []byte
	err  error
}

// Resolve implements [interlock.Resolver]. Concurrent calls are prompted one at a
// time.
func (t *terminal) Resolve(ctx context.Context, req interlock.ApprovalRequest) (interlock.Resolution, error) {
	required, rejection := parseRequirement(req)
	if rejection != nil {
		return *rejection, nil
	}
	if required.Approvers > 1 {
		return req.Reject(reason.ApprovalUnavailable, fmt.Sprintf("This needs %d approvers, and a terminal can ask only one.", required.Approvers)), nil
	}
	if required.QueueOnly {
		return req.Reject(reason.ApprovalUnavailable, "This needs approval through the queue, and only a terminal is configured."), nil
	}
	r, rejection := buildRequest(t.mask, req, required, defaultMaxSize)
	if rejection != nil {
		return *rejection, nil
	}
	select {
	case t.promptLock <- struct{}{}:
		defer func() { <-t.promptLock }()
	case <-ctx.Done():
		return interlock.Resolution{}, ctx.Err()
	}
	switch approved, err := t.promptUser(ctx, r); {
	case ctx.Err() != nil:
		return interlock.Resolution{}, ctx.Err()
	case err != nil:
		return req.Reject(reason.ApprovalUnavailable, "This needs approval, but the terminal gave no answer."), nil
	case approved:
		return buildApproval(req, "", []string{getTerminalApprover()}), nil
	}
	return req.Reject(reason.ApprovalRejected, "The user rejected this."), nil
}

// getTerminalApprover returns the name of the account that runs the program, or "terminal" if it has none.
func getTerminalApprover() string {
	account, err := user.Current()
	if err != nil || account.Username == "" {
		return "terminal"
	}
	return account.Username
}

// promptUser writes r and reads one response. The caller holds promptLock.
func (t *terminal) promptUser(ctx context.Context, r Request) (approved bool, err error) {
	if err := t.discardTypeAhead(ctx); err != nil {
		return false, err
	}
	prompt, code := "Approve? [y/N] ", ""
	if t.promptCancelled {
		code = " " + newID()[:4]
		prompt = `This is a different request from the last. To approve it, type "yes` + code + `": `
	}
	t.promptCancelled = true
	if _, err := io.WriteString(t.out, formatPrompt(r)+prompt); err != nil {
		return false, err
	}
	line, err := t.readLine(ctx)
	if err != nil {
		fmt.Fprintln(t.out, "\nNo answer came in time. The action was blocked.")
		return false, err
	}
	t.promptCancelled = false
	response := strings.ToLower(strings.Join(strings.Fields(line), " "))
	return response == "y"+code || response == "yes"+code, nil
}

// readInput returns the next input, unless timeout fires or ctx ends first. An
// unfinished read is continued by the next call.
func (t *terminal) readInput(ctx context.Context, timeout <-chan time.Time) (in input, timedOut bool) {
	if t.pendingRead == nil {
		t.pendingRead = make(chan input, 1)
		go func(result chan<- input) {
			text := make([]byte, maxLineSize)
			n, err := io.ReadAtLeast(t.in, text, 1)
			result <- input{text[:n], err}
		}(t.pendingRead)
	}
	select {
	case in = <-t.pendingRead:
		t.pendingRead = nil
		return in, false
	case <-ctx.Done():
		return input{err: ctx.Err()}, false
	case <-timeout:
		return input{}, true
	}
}

// discardTypeAhead reads until the input has been idle for idleInterval.
func (t *terminal) discardTypeAhead(ctx context.Context) error {
	for discarded := 0; discarded < maxTypeAhead; {
		in, idle := t.readInput(ctx, time.After(idleInterval))
		if idle || in.err != nil {
			return in.err
		}
		discarded += len(in.text)
	}
	return errInputTooLarge
}

// readLine returns the next line, and discards the rest of the read that completed it.
func (t *terminal) readLine(ctx context.Context) (string, error) {
	for text := []byte{}; len(text) < maxLineSize; {
		in, _ := t.readInput(ctx, nil)
		if in.err != nil {
			return "", in.err
		}
		text = append(text, in.text...)
		if end := bytes.IndexAny(text, "\r\n"); end >= 0 {
			return string(text[:end]), nil
		}
	}
	return "", errInputTooLarge
}

// formatPrompt returns r as escaped text. The arguments come first, so that long ones
// cannot scroll the other fields off the screen.
func formatPrompt(r Request) string {
	var text strings.Builder
	writeField := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&text, "  %-8s%s\n", name, termsafe.Escape(value))
		}
	}
	text.WriteString("\nApproval needed\n")
	arguments := r.Arguments.String()
	lines := termsafe.FormatJSONLines(arguments)
	for _, line := range lines {
		text.WriteString("    " + line + "\n")
	}
	if len(lines) > 15 || len(arguments) > 1000 {
		writeField("note", fmt.Sprintf("These %d bytes may not fit the screen. Scroll up to read them all.", len(arguments)))
	}
	if r.Masked {
		writeField("note", "Sensitive parts are hidden here. The action gets the real values.")
	}
	writeField("tool", r.Tool)
	if r.Point != interlock.PreToolCall {
		writeField("point", string(r.Point))
	}
	writeField("agent", r.Agent)
	writeField("actor", r.Actor)
	writeField("tenant", r.Tenant)
	writeField("env", r.Environment)
	writeField("server", r.Server)
	writeField("rules", strings.Join(r.Rules, ", "))
	for _, message := range r.Messages {
		writeField("why", message)
	}
	return text.String()
}
