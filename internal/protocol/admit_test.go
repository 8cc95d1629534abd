package protocol

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/internal/wire"
)

func TestAPanicIsNoRefusalAndKeepsItsStack(t *testing.T) {
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	err := Admit(nil, Recipient{}, Verified{}, &Report{})
	if err == nil || errors.Is(err, wire.ErrInvalid) || !strings.Contains(log.String(), "protocol.CheckSender") {
		t.Errorf("%v, with the log %s", err, &log)
	}
}
