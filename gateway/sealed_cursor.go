package gateway

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"fmt"

	"github.com/interlock/interlock/store"
)

// The cursor of a bounded search names the last thing that it examined, which may belong
// to another tenant. It is therefore encrypted, with a key that replicas share.
var cursorKeyName = store.Key("cursor-key")

const cursorKeySize = 32

// sealCursor encrypts position for the list that scope names. It returns "" for "".
func (s *service) sealCursor(ctx context.Context, scope, position string) (string, error) {
	if position == "" {
		return "", nil
	}
	aead, err := s.loadCursorCipher(ctx)
	if err != nil {
		return "", err
	}
	return base64.RawURLEncoding.EncodeToString(aead.Seal(nil, nil, []byte(position), []byte(scope))), nil
}

// openCursor is the inverse of sealCursor. It returns a 400 for any other cursor.
func (s *service) openCursor(ctx context.Context, scope, cursor string) (string, error) {
	if cursor == "" {
		return "", nil
	}
	sealed, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil {
		return "", errUnknownCursor
	}
	aead, err := s.loadCursorCipher(ctx)
	if err != nil {
		return "", err
	}
	position, err := aead.Open(nil, nil, sealed, []byte(scope))
	if err != nil {
		return "", errUnknownCursor
	}
	return string(position), nil
}

// loadCursorCipher reads the key from the store, and creates it on first use.
func (s *service) loadCursorCipher(ctx context.Context) (cipher.AEAD, error) {
	values, err := s.Store.Get(ctx, cursorKeyName)
	if err != nil {
		return nil, fmt.Errorf("reading the key for cursors: %w", err)
	}
	key := values[0]
	if len(key) != cursorKeySize {
		err := s.Store.Update(ctx, []string{cursorKeyName}, func(entries []store.Entry) error {
			key = entries[0].Value
			if len(key) != cursorKeySize {
				key = make([]byte, cursorKeySize)
				_, _ = rand.Read(key) // never fails
				entries[0].Set(key, 0)
			}
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("creating the key for cursors: %w", err)
		}
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
