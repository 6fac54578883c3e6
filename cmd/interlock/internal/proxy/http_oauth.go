package proxy

import (
	"net/http"
	"path"
	"regexp"
	"strings"
	"sync"

	"github.com/interlock/interlock/internal/ijson"
)

const resourceDocument = "/.well-known/oauth-protected-resource"

var oauthDocument = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^/\.well-known/(oauth-protected-resource|oauth-authorization-server|openid-configuration)(/[\w.~-]+)*/?$`)
})

// isOAuthDocument is true of the only paths that are fetched as the client wrote them.
func isOAuthDocument(p string) bool {
	return oauthDocument().MatchString(p) && path.Clean(p) == strings.TrimSuffix(p, "/")
}

func (h *httpHandler) getUpstreamOrigin() string {
	return h.cfg.Upstream.Scheme + "://" + h.cfg.Upstream.Host
}

// redirectChallenges has a client fetch the upstream's protected-resource document through the proxy.
func (x *httpExchange) redirectChallenges(header http.Header) {
	const param = `resource_metadata="`
	for i, challenge := range header["Www-Authenticate"] {
		header["Www-Authenticate"][i] = strings.Replace(challenge, param+x.getUpstreamOrigin()+resourceDocument, param+"http://"+x.req.Host+resourceDocument, 1)
	}
}

// rewriteResourceURL names the proxy where a protected-resource document names the
// upstream: a client rejects one for another URL than it connects to.
func (x *httpExchange) rewriteResourceURL(document string) string {
	if !strings.HasPrefix(x.target.Path, resourceDocument) || ijson.Check(document, ijson.MaxDepth) != nil {
		return document
	}
	o := readObject(document)
	rest, found := strings.CutPrefix(ijson.Unquote(o.get("resource")), x.getUpstreamOrigin())
	if !found || rest != "" && rest[0] != '/' {
		return document
	}
	return o.with("resource", ijson.Quote("http://"+x.req.Host+rest))
}
