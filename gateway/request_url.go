package gateway

import (
	"errors"
	"net/url"
	"strings"
)

// ValidatePublicURL checks the address at which approvers open the page. It may be
// empty. The error does not quote it, because it may hold a credential.
func ValidatePublicURL(address string) error {
	if address == "" {
		return nil
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("the public URL must be an http:// or https:// URL")
	}
	if u.User != nil || strings.ContainsAny(address, "?# ") {
		return errors.New("the public URL must have no user, query, fragment or space")
	}
	return nil
}

// FormatRequestURL returns the link that opens a request for approval on the page at
// publicURL, or "" if publicURL is empty.
func FormatRequestURL(publicURL, id string) string {
	if publicURL == "" {
		return ""
	}
	return strings.TrimRight(publicURL, "/") + "/#request=" + url.QueryEscape(id)
}
