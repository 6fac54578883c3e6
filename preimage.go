package interlock

import (
	"crypto/sha256"
	"hash"
	"strconv"
	"strings"
	"sync"

	"github.com/interlock/interlock/internal/ijson"
)

// A preimage writes the canonical form of the fields that an identity covers
// (section 10.2). Their order is fixed, so only the payloads need sorting, and
// the target is canonicalized once even where it appears twice.
type preimage struct {
	sha          hash.Hash
	pending      []byte // not yet hashed
	numbers      ijson.Numbers
	target, args canonicalPayload
	err          error
}

// maxBufferedPayloadSize is the size above which a payload's canonical form is always
// streamed into the hash. Buffering many short segments is faster, but takes several
// times the payload's memory.
const maxBufferedPayloadSize = 2 << 20

// A canonicalPayload is the canonical form of a payload: in stream unless that
// is zero, and otherwise in buffer.
type canonicalPayload struct {
	buffer []byte
	stream ijson.Canonical
}

// load checks and canonicalizes text. The caller must call release, after an error too.
func (c *canonicalPayload) load(text string, numbers ijson.Numbers) (portable bool, err error) {
	canonical, err := ijson.Canonicalize(text, numbers)
	if err != nil {
		return false, err
	}
	portable = canonical.IsPortable()
	if len(text) > maxBufferedPayloadSize || canonical.HasLongSegments() {
		c.stream = canonical
		return portable, nil
	}
	c.buffer = canonical.Append(c.buffer[:0])
	canonical.Release()
	return portable, nil
}

// release frees the stream, and retains the buffer for the next load.
func (c *canonicalPayload) release() {
	c.stream.Release()
	c.stream = ijson.Canonical{}
}

// getPreimage returns an empty preimage from the pool. The caller must release it.
func getPreimage(numbers ijson.Numbers) *preimage {
	p := preimages.Get().(*preimage)
	p.sha.Reset()
	p.pending, p.numbers, p.err = p.pending[:0], numbers, nil
	return p
}

// release returns p to the pool.
func (p *preimage) release() {
	p.target.release()
	p.args.release()
	preimages.Put(p)
}

var preimages = sync.Pool{New: func() any { return &preimage{sha: sha256.New()} }}

// hash checks e's payloads and returns its digest. If portable, that is the
// same under ijson.Doubles as under ijson.Exact.
func (e *event) hash(numbers ijson.Numbers) (digest [sha256.Size]byte, portable bool, err error) {
	p := getPreimage(numbers)
	defer p.release()

	portable, err = p.target.load(e.target.text, numbers)
	if err != nil {
		return digest, false, prefixPath("$."+e.targetField, err)
	}
	if !e.args.IsZero() {
		argsPortable, err := p.args.load(e.args.text, numbers)
		if err != nil {
			return digest, false, prefixPath("$.tool_call.args", err)
		}
		portable = portable && argsPortable
	}
	p.write(e, &p.target, &p.args)
	return p.sum(), portable, p.err
}

// sum returns the digest of what has been written.
func (p *preimage) sum() [sha256.Size]byte {
	p.sha.Write(p.pending)
	return [sha256.Size]byte(p.sha.Sum(p.pending[:0]))
}

// write writes the members in canonical order. Those before interception_point,
// which every context has, are followed by a comma, and the others preceded by one.
func (p *preimage) write(e *event, target, args *canonicalPayload) {
	p.writeRaw(`{`)
	if e.hasEnvelope {
		p.writeString(`"agent":{"framework":`, "agent.framework", e.framework)
		p.writeString(`,"id":`, "agent.id", e.agentID)
		p.writeRaw(`},`)
	}
	if e.layout == startupLayout || e.layout == inputLayout {
		p.writeTargetMember(e, target)
		p.writeRaw(`,`)
	}
	p.writeUnescaped(`"interception_point":"`, string(e.point))
	p.writeTargetField(e, preModelLayout, target)
	if e.hasModel() {
		p.writeString(`,"model":{"id":`, "model.id", e.modelID)
		p.writeRaw(`}`)
	}
	p.writeTargetField(e, outputLayout, target)
	p.writeTargetField(e, postModelLayout, target)
	if e.hasEnvelope {
		p.writeRaw(`,"sequence":`)
		p.pending = strconv.AppendInt(p.pending, e.sequence, 10)
		p.writeString(`,"session":{"id":`, "session.id", e.sessionID)
		p.writeRaw(`}`)
	}
	p.writeUnescaped(`,"spec":"`, string(e.spec))
	p.writeTargetField(e, shutdownLayout, target)
	if e.hasEnvelope {
		p.writePayload(`,"target":`, target)
	}
	p.writeUnescaped(`,"timestamp":"`, e.timestamp)
	if e.hasTool() {
		if e.layout == preToolLayout {
			args = target
		}
		p.writePayload(`,"tool_call":{"args":`, args)
		p.writeString(`,"id":`, "tool_call.id", e.callID)
		p.writeString(`,"name":`, "tool_call.name", e.toolName)
		p.writeRaw(`}`)
	}
	if e.layout == postToolLayout {
		p.writeRaw(`,"tool_result":{"is_error":`)
		p.pending = strconv.AppendBool(p.pending, e.isError)
		p.writePayload(`,"value":`, target)
		p.writeRaw(`}`)
	}
	p.writeRaw(`}`)
}

// writeTargetField writes a comma and the target's member, if e is at the point of l.
func (p *preimage) writeTargetField(e *event, l *layout, target *canonicalPayload) {
	if e.layout == l {
		p.writeRaw(`,`)
		p.writeTargetMember(e, target)
	}
}

// writeTargetMember writes the top-level member that holds the target, without
// the target's optional members.
func (p *preimage) writeTargetMember(e *event, target *canonicalPayload) {
	l := e.layout
	p.writeRaw(`"`)
	p.writeRaw(l.targetField)
	if !e.targetHasExtra {
		p.writePayload(`":`, target)
		return
	}
	if target.stream.IsZero() {
		p.writeRaw(`":`)
		p.writeRaw(selectMirroredMembers(l, string(target.buffer)))
		return
	}
	var mirror canonicalPayload
	defer mirror.release()
	if _, err := mirror.load(selectMirroredMembers(l, e.target.text), p.numbers); err != nil {
		p.err = prefixPath("$."+e.targetField, err)
		return
	}
	p.writePayload(`":`, &mirror)
}

// selectMirroredMembers returns the object target with only the members that l requires, in their order.
func selectMirroredMembers(l *layout, target string) string {
	parts := make([]string, 0, 16)
	separator := `{"`
	for name, value := range ijson.Members(target) {
		if l.target.findMember(name) >= 0 {
			parts = append(parts, separator, name, `":`, value)
			separator = `,"`
		}
	}
	return strings.Join(append(parts, "}"), "")
}

func (p *preimage) writeRaw(text string) { p.pending = append(p.pending, text...) }

// writeUnescaped writes a string whose format rules out escapes.
func (p *preimage) writeUnescaped(prefix, value string) {
	p.pending = append(append(append(p.pending, prefix...), value...), '"')
}

func (p *preimage) writeString(prefix, name, value string) {
	var valid bool
	p.writeRaw(prefix)
	p.pending, valid = ijson.AppendString(p.pending, value)
	if !valid && p.err == nil {
		p.err = newFieldError("$."+name, "is not valid UTF-8; re-encode it")
	}
}

// writePayload hashes a large value without copying it, and buffers a small one.
func (p *preimage) writePayload(prefix string, payload *canonicalPayload) {
	p.writeRaw(prefix)
	isBuffered := payload.stream.IsZero()
	if isBuffered && len(payload.buffer) < 2048 {
		p.pending = append(p.pending, payload.buffer...)
		return
	}
	p.sha.Write(p.pending)
	p.pending = p.pending[:0]
	if isBuffered {
		p.sha.Write(payload.buffer)
	} else {
		payload.stream.WriteToHash(p.sha)
	}
}
