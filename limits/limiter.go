package limits

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"reflect"
	"slices"
	"time"

	"github.com/quagmt/udecimal"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/emitstate"
	"github.com/interlock/interlock/internal/reason"
	"github.com/interlock/interlock/internal/toolname"
	"github.com/interlock/interlock/store"
)

// Config configures a [Limiter].
type Config struct {
	Limits []Limit
	Store  store.Store      // nil: memory of its own
	Clock  func() time.Time // nil: time.Now; a context's timestamp is never trusted
	Logger *slog.Logger     // for the store's errors; nil: the emitter's
	// EvaluateOnly specifies that the limiter's verdicts are recorded and not enforced,
	// so that it omits the tokens of model calls that it would have denied.
	EvaluateOnly bool
	// ToolAliases maps a tool's exact name to further names, by which [Limit.Tools] matches it too.
	ToolAliases map[string][]string
}

// A Limiter is an [interlock.Interceptor] that enforces limits. It is safe for
// concurrent use and needs no closing.
type Limiter struct {
	rules         []*rule
	tools         toolname.Index
	toolAliases   map[string][]string
	kinds         map[kind]bool
	store         store.Store
	storeCanBlock bool // the store does I/O
	clock         func() time.Time
	logger        *slog.Logger
	evaluateOnly  bool
}

var memoryStore = reflect.TypeOf(store.NewMemory())

// New returns a limiter, or a [*ConfigError] for each invalid field, joined.
func New(cfg Config) (*Limiter, error) {
	l := &Limiter{kinds: map[kind]bool{}, store: cfg.Store, clock: cfg.Clock, logger: cfg.Logger, evaluateOnly: cfg.EvaluateOnly, toolAliases: cfg.ToolAliases}
	if l.store == nil {
		l.store = store.NewMemory()
	}
	if l.clock == nil {
		l.clock = time.Now
	}
	l.storeCanBlock = reflect.TypeOf(l.store) != memoryStore
	if err := l.compileRules(cfg.Limits); err != nil {
		return nil, err
	}
	return l, nil
}

// HonorsDeadline reports that Intercept returns by its deadline; see [interlock.HonorsDeadline].
func (l *Limiter) HonorsDeadline() bool { return true }

// Intercept implements [interlock.Interceptor]. It never returns an error: a
// failure is a deny, which [interlock.ContinueOnError] does not suppress.
func (l *Limiter) Intercept(ctx context.Context, c interlock.AgentContext) (interlock.Verdict, error) {
	switch point := c.Point(); {
	case point == interlock.PreToolCall:
		return l.beforeTool(ctx, c), nil
	case point == interlock.PostToolCall:
		l.afterTool(ctx, c)
	case point == interlock.PreModelCall && l.kinds[tokens]:
		return l.checkTokens(ctx, c), nil
	case point == interlock.PostModelCall && l.kinds[tokens]:
		return l.countTokens(ctx, c), nil
	}
	return interlock.Allow(), nil
}

// withEmitterLogger returns a limiter that logs to the logger of ctx's emission
// even after the emission ends. It returns l if l has a logger or a memory store.
func (l *Limiter) withEmitterLogger(ctx context.Context) *Limiter {
	if l.logger != nil || !l.storeCanBlock {
		return l
	}
	withLogger := *l
	withLogger.logger = interlock.LoggerFrom(ctx)
	return &withLogger
}

// afterTool handles post_tool_call. A call that package guard runs or resumes
// releases its slots when it ends; any other call releases them here.
func (l *Limiter) afterTool(ctx context.Context, c interlock.AgentContext) {
	if l.restoreReservation(ctx, c) {
		return
	}
	if l.kinds[concurrent] && !interlock.IsPreview(ctx) {
		// The tool has run. If this fails, the slots are released when their leases expire.
		_ = l.refundClaims(ctx, l.buildClaims(concurrent, c), deriveHolder(c))
	}
}

// beforeTool handles pre_tool_call. It checks the Denials limits, and registers the
// hooks that reserve the other limits once the arguments are final and refund them if
// the call does not proceed.
func (l *Limiter) beforeTool(ctx context.Context, c interlock.AgentContext) interlock.Verdict {
	var buffer [16]int
	if len(l.matchRules(buffer[:0], c)) == 0 {
		return interlock.Allow()
	}
	r := &reservation{limiter: l.withEmitterLogger(ctx)}
	r.receipt = findReceipt(ctx)
	r.shared, _ = emitstate.GetOption[*SharedCharges](ctx)
	if !interlock.IsPreview(ctx) {
		interlock.AfterEmit(ctx, r.afterEmit)
	}
	if !interlock.BeforeAction(ctx, r.beforeAction) {
		// Without an emitter no hook can refund a reservation, so escalate before reserving.
		checked := l.checkDenials(ctx, c)
		if checked.Decision != interlock.DecisionAllow {
			return checked
		}
		v := r.reserve(ctx, c)
		v.Warnings = append(checked.Warnings, v.Warnings...)
		return v
	}
	return l.checkDenials(ctx, c)
}

// matchRules returns the indexes of the rules that apply to c's tool and caller.
func (l *Limiter) matchRules(buffer []int, c interlock.AgentContext) []int {
	found := l.tools.LookupWithAliases(buffer, c.ToolName(), l.toolAliases[c.ToolName()])
	matched := buffer[:0]
	for _, i := range found {
		if l.rules[i].matchesCaller(c) {
			matched = append(matched, i)
		}
	}
	return matched
}

// buildClaims returns a claim of 1 for each rule of kind k that applies to c.
func (l *Limiter) buildClaims(k kind, c interlock.AgentContext) (claims []claim) {
	if !l.kinds[k] {
		return nil
	}
	var buffer [16]int
	for _, i := range l.matchRules(buffer[:0], c) {
		if r := l.rules[i]; r.kind == k {
			claims = append(claims, r.newClaim(c, ""))
		}
	}
	return claims
}

// checkTokens denies a model call if an enforced Tokens limit is spent.
func (l *Limiter) checkTokens(ctx context.Context, c interlock.AgentContext) interlock.Verdict {
	claims := l.buildClaims(tokens, c)
	err := l.transact(ctx, readOnly, claims, func(k *claim, e *store.Entry, now int64) error {
		_, err := k.checkCapacity(e.Value, now)
		return k.suppressIfObserved(err)
	})
	return buildClaimsVerdict(claims, err)
}

// countTokens charges the usage of a complete model response. Previews and partial
// streams are not charged.
func (l *Limiter) countTokens(ctx context.Context, c interlock.AgentContext) interlock.Verdict {
	if interlock.IsPreview(ctx) || interlock.IsStreaming(ctx) {
		return interlock.Allow()
	}
	claims := l.buildClaims(tokens, c)
	if len(claims) == 0 {
		return interlock.Allow()
	}
	usage, total := c.Get("usage"), udecimal.Zero
	for _, field := range [...]string{"prompt_tokens", "completion_tokens"} {
		n, err := parseAmount(cmp.Or(usage.Get(field).Raw, "0"))
		if err != nil {
			name := claims[max(0, slices.IndexFunc(claims, isEnforced))].Name
			return buildClaimsVerdict(claims, &denialError{name, "The model's usage." + field + " " + err.Error() + "."})
		}
		total = total.Add(n.Ceil())
	}
	if total.IsZero() {
		return interlock.Allow()
	}
	for i := range claims {
		claims[i].amount = total
	}
	return buildClaimsVerdict(claims, l.recordUsage(ctx, claims))
}

// recordUsage charges tokens or denials, which have already occurred, even past the maximum.
// Retries under one receipt are charged once.
func (l *Limiter) recordUsage(ctx context.Context, claims []claim) error {
	if len(claims) == 0 {
		return nil
	}
	keys := listKeys(claims)
	if r := findReceipt(ctx); r != nil {
		keys = append(keys, r.countedKey)
	}
	return l.withAncestors(claims).transactKeys(ctx, readWrite, keys, func(entries []store.Entry) error {
		now := l.clock().UnixNano()
		if len(entries) > len(claims) {
			marker := &entries[len(claims)]
			if marker.Value != nil {
				return nil
			}
			marker.Set([]byte{1}, retryWindow)
		}
		for i := range claims {
			k := &claims[i]
			if err := k.suppressIfObserved(l.addUsage(k, &entries[i], now)); err != nil {
				return err
			}
		}
		return nil
	})
}

// addUsage charges k to its counter's entry e. It omits the tokens of a model call
// that ran only because the limit is not enforced.
func (l *Limiter) addUsage(k *claim, e *store.Entry, now int64) error {
	counted, err := readLedger(e.Value, now, k.Window)
	if err != nil {
		return k.newCorruptError()
	}
	isSpent := k.kind == tokens && !counted.total.LessThan(k.max)
	if isSpent && (k.Observe || l.evaluateOnly) {
		return nil
	}
	k.charge(e, counted, now)
	return nil
}

// checkDenials returns an escalation that names every enforced Denials limit that c has
// reached, or an allow.
func (l *Limiter) checkDenials(ctx context.Context, c interlock.AgentContext) interlock.Verdict {
	claims := l.buildClaims(denials, c)
	if len(claims) == 0 {
		return interlock.Allow()
	}
	var names []string
	var message string
	var warnings []interlock.Warning
	err := l.transact(ctx, readOnly, claims, func(k *claim, e *store.Entry, now int64) error {
		counted, err := readLedger(e.Value, now, k.Window)
		switch {
		case err != nil:
			return k.suppressIfObserved(k.newCorruptError())
		case counted.total.LessThan(k.max):
		case k.Observe:
			warnings = append(warnings, interlock.Warning{Reason: k.Name, Message: "observed only, would ask: " + cmp.Or(k.Message, k.formatDefaultMessage())})
		default:
			names = append(names, k.Name)
			message = cmp.Or(message, k.Message, k.formatDefaultMessage())
		}
		return nil
	})
	v := buildClaimsVerdict(claims, err)
	v.Warnings = append(v.Warnings, warnings...)
	if err != nil || len(names) == 0 {
		return v
	}
	v.Decision, v.Reason, v.Message = interlock.DecisionDeny, names[0], message
	v.Approval, _ = interlock.NewValue(map[string]any{"rules": names, "approvers": 1}) // New checked the names
	return v
}

// isDenial reports whether v counts against a Denials limit. A call that waits for
// approval, was edited or cancelled, or failed with the store or an interceptor does
// not.
func isDenial(v interlock.Verdict) bool {
	if v.Decision != interlock.DecisionDeny || v.Escalated() {
		return false
	}
	switch v.Reason {
	case string(interlock.ErrApprovalUnresolved), string(interlock.ErrApprovalResolverFailed),
		string(interlock.ErrInterceptorFailed), string(interlock.ErrInterceptorTimeout),
		reason.StoreUnavailable, reason.StoreCorrupt,
		reason.Edited, reason.ApprovalPending, reason.ApprovalExpired, reason.ApprovalUnavailable:
		return false
	}
	return true
}

// refundClaims refunds claims in one transaction. h identifies their slots.
func (l *Limiter) refundClaims(ctx context.Context, claims []claim, h holder) error {
	return l.transact(ctx, readWrite, claims, func(k *claim, e *store.Entry, now int64) error {
		k.refund(e, h, now)
		return nil
	})
}

type accessMode bool

const (
	readOnly  accessMode = false // changes to the entries are discarded
	readWrite accessMode = true
)

// transact calls step on each claim's entry in one transaction, with one clock
// reading. step may run more than once, and its error aborts the transaction.
func (l *Limiter) transact(ctx context.Context, a accessMode, claims []claim, step func(k *claim, e *store.Entry, now int64) error) error {
	if len(claims) == 0 {
		return nil
	}
	return l.withAncestors(claims).transactKeys(ctx, a, listKeys(claims), func(entries []store.Entry) error {
		now := l.clock().UnixNano()
		for i := range entries {
			if err := step(&claims[i], &entries[i], now); err != nil {
				return err
			}
		}
		return nil
	})
}

func listKeys(claims []claim) []string {
	keys := make([]string, len(claims))
	for i := range claims {
		keys[i] = claims[i].key
	}
	return keys
}

// transactKeys calls change on the entries of keys, and logs any error but a denial.
func (l *Limiter) transactKeys(ctx context.Context, a accessMode, keys []string, change func([]store.Entry) error) error {
	if l.storeCanBlock {
		// Time out before the interceptor does, so that the denial has the reason store_unavailable.
		if deadline, ok := ctx.Deadline(); ok {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/10*9)
			defer cancel()
		}
	}
	var err error
	if a == readWrite {
		err = l.store.Update(ctx, keys, change)
	} else {
		err = l.readEntries(ctx, keys, change)
	}
	if _, denied := errors.AsType[*denialError](err); err != nil && !denied {
		cmp.Or(l.logger, interlock.LoggerFrom(ctx)).ErrorContext(ctx, "interlock: the store of the limits failed", "error", err)
	}
	return err
}

// readEntries calls read on copies of the entries of keys, and stores nothing.
func (l *Limiter) readEntries(ctx context.Context, keys []string, read func([]store.Entry) error) error {
	values, err := l.store.Get(ctx, keys...)
	if err != nil {
		return err
	}
	entries := make([]store.Entry, len(keys))
	for i, key := range keys {
		entries[i] = store.Entry{Key: key, Value: values[i]}
	}
	return read(entries)
}
