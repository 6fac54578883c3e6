package approval

import (
	"errors"
	"fmt"
)

// The errors of a [Queue]'s methods match one of these, unless the store failed.
// Except for ErrNotFound, their text is a sentence for the approver.
var (
	ErrNotFound      = errors.New("approval: no such request")
	ErrNotRemembered = errors.New("approval: the request's answer is not remembered")
	ErrConflict      = errors.New("approval: the answer conflicts with the request's current state")
	ErrInvalidAnswer = errors.New("approval: invalid answer")
	ErrEditDenied    = errors.New("approval: the policy denies the edited call")
	ErrInvalidQuery  = errors.New("approval: invalid query")
)

// A reviewError is one of the exported errors, with a message for a person.
type reviewError struct {
	kind    error
	message string
}

func newReviewError(kind error, format string, args ...any) error {
	return &reviewError{kind, fmt.Sprintf(format, args...)}
}

func (e *reviewError) Error() string { return e.message }
func (e *reviewError) Unwrap() error { return e.kind }
