package proxy

import "github.com/interlock/interlock/internal/ijson"

// readSubscriptions sets p.subscribedURIs from the params of subscriptions/listen.
// It sets p.rejectionReason if a server might read other URIs from them.
func (p *pendingMessage) readSubscriptions() {
	const key = "resourceSubscriptions"
	const invalidType = "params.notifications." + key + " must be an array of strings"
	filter := readObject(p.params.get("notifications"))
	if p.params.isAmbiguous("notifications") || filter.isAmbiguous(key) {
		p.rejectionReason = ambiguousKey
		return
	}
	uris := filter.get(key)
	if uris == "" || uris == "null" {
		return
	}
	if ijson.Kind(uris) != '[' {
		p.rejectionReason = invalidType
		return
	}
	for uri := range ijson.Elements(uris) {
		if ijson.Kind(uri) != '"' {
			p.rejectionReason = invalidType
			return
		}
		p.subscribedURIs = append(p.subscribedURIs, ijson.Unquote(uri))
	}
}

// evaluateSubscriptions evaluates p.subscribedURIs, and sets p's delivery.
func (r *relay) evaluateSubscriptions(p *pendingMessage) {
	err := r.proxy.rounds.EvaluateSubscriptions(r.withSession(p.evaluationContext), r.proxy.Tools, p.subscribedURIs, p)
	switch {
	case err == nil:
		p.toServer = p.text
	case !p.canceller.isCancelled():
		p.toClient = p.request.formatDenial(r.explainError(err), false)
	}
}
