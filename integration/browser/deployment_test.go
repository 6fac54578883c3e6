package browser

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/internal/testutil/storetest"
)

const linkedCard = "#linked-request .request "

func TestTwoReplicasShareApprovalsAndHistory(t *testing.T) {
	runAtEachSize(t, func(t *testing.T, width int64) {
		primary := startTeamService(t, serviceOptions{environment: []string{"INTERLOCK_STORE=" + storetest.StartServer(t).URL()}})
		replica := primary.startReplica()
		call := formatCall("deploy", `{"service":"checkout","replicas":40}`)
		id := primary.requestApproval("release-bot", call)
		card := selectCard(id)
		onCall, lead := primary.openTabAs("on-call", width), replica.openTabAs("release-lead", width)

		lead.click(card + ".toggle")
		lead.replaceText(card+".reason", "Canary looks fine.")
		lead.click(card + ".approve")
		onCall.waitForText(card+".progress", "1 of 2 approvals · release-lead: Canary looks fine.")
		onCall.click(card + ".approve")
		lead.waitForText(card+".state", "Approved")
		assert.Equal(t, "allow", replica.sendCall("release-bot", call).Decision)

		for _, b := range []*tab{onCall, lead} {
			b.click(`a[href="#history"]`)
			timeline := b.waitForText(selectRow("#history-list", id)+".timeline", "The call was released to the agent.")
			assert.Contains(t, timeline, "release-lead approved: Canary looks fine.")
			assert.Contains(t, timeline, "on-call approved")
		}
	})
}

func TestTenantApproverSeesOnlyItsRequests(t *testing.T) {
	runAtEachSize(t, func(t *testing.T, width int64) {
		s := startTeamService(t, serviceOptions{})
		s.addToken("acme-support", "approver", "--tenant", "acme")
		ids := s.requestSampleApprovals(12)
		acmeID, globexID := ids[0], ids[6]
		for _, id := range []string{acmeID, globexID} {
			s.reviewRequest(id, "reject", `{"remember":true}`)
		}
		b := s.openTabAs("acme-support", width)
		b.waitForRowCount("#requests", 5)
		assert.NotContains(t, b.evaluateScript("document.body.textContent"), "globex")
		assert.False(t, b.isVisible(`#request-filters [name="tenant"]`))
		b.click(selectCard(ids[3]) + ".approve")
		b.waitForText(selectCard(ids[3])+".progress", "By acme-support")

		b.click(`a[href="#remembered"]`)
		b.waitForText(selectRow("#remembered-list", acmeID), "acme")
		b.waitForRowCount("#remembered-list", 1)
		b.click(`a[href="#history"]`)
		b.waitForText(selectRow("#history-list", acmeID), "acme")
		b.waitForRowCount("#history-list", 2)

		b.expectsNetworkErrors = true
		b.evaluateScript(`location.hash = "request=%s"`, globexID)
		b.waitForText("#linked-request", "There is no such request")
		b.evaluateScript(`location.hash = "request=%s"`, acmeID)
		b.waitForText(linkedCard+".timeline", "release-lead rejected for the session")
	})
}

// writeCertificate writes the certificate and the key of server as PEM files, and returns their paths.
func writeCertificate(t *testing.T, server *httptest.Server) (certificatePath, keyPath string) {
	t.Helper()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	directory := t.TempDir()
	certificatePath, keyPath = filepath.Join(directory, "cert.pem"), filepath.Join(directory, "key.pem")
	require.NoError(t, os.WriteFile(certificatePath, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	require.NoError(t, os.WriteFile(keyPath, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return certificatePath, keyPath
}

func TestWebhookOverTLSLinksToTheRequest(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the service trusts the receiver through SSL_CERT_FILE, which needs Linux")
	}
	runAtEachSize(t, func(t *testing.T, width int64) {
		links := make(chan string, 8)
		receiver := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			var announcement struct{ Data struct{ URL string } }
			assert.NoError(t, json.NewDecoder(r.Body).Decode(&announcement))
			links <- announcement.Data.URL
		}))
		t.Cleanup(receiver.Close)
		certificatePath, keyPath := writeCertificate(t, receiver)
		address := "127.0.0.1:" + storetest.FreePort(t)
		s := startTeamService(t, serviceOptions{
			flags: []string{
				"--listen", address, "--public-url", "https://" + address,
				"--tls-cert", certificatePath, "--tls-key", keyPath, "--webhook", receiver.URL,
			},
			environment: []string{"SSL_CERT_FILE=" + certificatePath},
			client:      receiver.Client(),
		})
		call := formatCall("refund", `{"order":48213,"amount":420.5,"note":"Parcel arrived late"}`)
		s.requestApproval("billing-bot", call)
		var link string
		select {
		case link = <-links:
		case <-time.After(waitTimeout):
			require.FailNow(t, "the webhook was not called")
		}

		publicKeyDigest := sha256.Sum256(receiver.Certificate().RawSubjectPublicKeyInfo)
		b := openTabAt(t, link, width, chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(publicKeyDigest[:])))
		b.signIn(s.tokens["on-call"])
		b.waitForText(linkedCard+".arguments", "Parcel arrived late")
		b.waitForText(linkedCard+".progress", "0 of 1 approval")
		assert.Equal(t, link, b.evaluateScript(`document.querySelector(%q).href`, linkedCard+".facts a"))
		assert.True(t, b.isInViewport(linkedCard+".tool"))
		assert.True(t, b.isInViewport(linkedCard+".approve"))
		b.checkLayout("linked-request")
		b.click(linkedCard + ".copy-link")
		b.waitForText(linkedCard+".copy-link", "Copied")
		b.click(linkedCard + ".approve")
		b.waitForText(linkedCard+".state", "Approved")
		assert.Equal(t, "allow", s.sendCall("billing-bot", call).Decision)

		b.runActions(chromedp.Reload())
		b.waitForText(linkedCard+".timeline", "The call was released to the agent.")
	})
}
