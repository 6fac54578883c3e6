package audit

import (
	"encoding/json/v2"
	"strconv"
	"strings"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/ijson"
)

// A cursor reads and validates JSON that has no whitespace. A read that fails
// empties rest, so that all later ones fail and the caller checks only once.
type cursor struct{ rest string }

func (c *cursor) fail() { c.rest = "" }

// skip consumes literal if it comes next, and reports whether it did.
func (c *cursor) skip(literal string) bool {
	if len(c.rest) < len(literal) || c.rest[:len(literal)] != literal {
		return false
	}
	c.rest = c.rest[len(literal):]
	return true
}

// expect consumes literal, or fails.
func (c *cursor) expect(literal string) {
	if !c.skip(literal) {
		c.fail()
	}
}

func (c *cursor) readString() string {
	value, size := ijson.ReadString(c.rest)
	if size == 0 {
		c.fail()
	}
	c.rest = c.rest[size:]
	return value
}

// readMember returns the string that follows key, or "" if key does not come next.
func (c *cursor) readMember(key string) string {
	if !c.skip(key) {
		return ""
	}
	return c.readString()
}

// readNullableMember returns the string that follows key, or "" for null. key must come next.
func (c *cursor) readNullableMember(key string) string {
	c.expect(key)
	if c.skip("null") {
		return ""
	}
	return c.readString()
}

// readInteger reads up to 18 digits, which cannot overflow.
func (c *cursor) readInteger() (value int64) {
	isNegative := c.skip("-")
	size := 0
	for ; size < len(c.rest) && c.rest[size]-'0' <= 9; size++ {
		value = 10*value + int64(c.rest[size]-'0')
	}
	hasLeadingZero := size > 1 && c.rest[0] == '0'
	if size == 0 || size > 18 || hasLeadingZero {
		c.fail()
		return 0
	}
	c.rest = c.rest[size:]
	if isNegative {
		return -value
	}
	return value
}

func (c *cursor) readInt() int {
	value := c.readInteger()
	if int64(int(value)) != value {
		c.fail()
	}
	return int(value)
}

// readFloat reads a number that has no exponent.
func (c *cursor) readFloat() float64 {
	start := c.rest
	c.readInteger()
	if c.skip(".") {
		fraction := c.rest
		c.rest = strings.TrimLeft(fraction, "0123456789")
		if len(c.rest) == len(fraction) {
			c.fail()
		}
	}
	value, err := strconv.ParseFloat(start[:len(start)-len(c.rest)], 64)
	if err != nil {
		c.fail()
	}
	return value
}

// cutValue consumes the text of the next value, which it does not validate.
func (c *cursor) cutValue() string {
	text := c.rest[:ijson.Descend(c.rest, nil)]
	c.rest = c.rest[len(text):]
	if text == "" || text[0] <= ' ' {
		c.fail()
	}
	return text
}

func (c *cursor) readValue() interlock.Value {
	value, err := interlock.NewValue(ijson.Text(c.cutValue()))
	if err != nil {
		c.fail()
	}
	return value
}

// unmarshalValue decodes the next value of c with json.Unmarshal.
func unmarshalValue[T any](c *cursor) (value T) {
	if json.Unmarshal([]byte(c.cutValue()), &value) != nil {
		c.fail()
	}
	return value
}
