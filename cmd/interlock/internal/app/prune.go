package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/interlock/interlock/audit"
)

// PruneAudit is [audit.Log.Prune] for a state directory. It creates neither a log nor a key.
func PruneAudit(ctx context.Context, dir string, cfg audit.PruneConfig, logger *slog.Logger) (audit.PruneRecord, error) {
	if isMissing(AuditPath(dir)) && isMissing(filepath.Join(dir, auditCheckpoints)) {
		return audit.PruneRecord{}, fmt.Errorf("there is no audit log in %s", dir)
	}
	keyPath := filepath.Join(dir, "audit.key")
	if isMissing(keyPath) {
		return audit.PruneRecord{}, fmt.Errorf("pruning needs the log's private key to sign its record, and %s does not exist", keyPath)
	}
	log, err := audit.Open(audit.Config{Path: AuditPath(dir), Logger: logger})
	if err != nil {
		return audit.PruneRecord{}, err
	}
	record, err := log.Prune(ctx, cfg)
	return record, errors.Join(err, log.Close())
}
