package nodedir

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/system/disk"
	"github.com/satchel-sync/satchel/transport"
)

func (s *Dir) spool() disk.Spool { return disk.Spool(s.Path(spoolDir)) }

// Spool returns a working file for a bundle, and the function that removes it.
// The caller must hold the lock.
func (s *Dir) Spool() (f *os.File, remove func(), err error) { return s.spool().File() }

// SpoolDir returns the folder for working files, which it makes if need be.
func (s *Dir) SpoolDir() (string, error) {
	return s.Path(spoolDir), os.MkdirAll(s.Path(spoolDir), 0o700)
}

// Courier returns the courier for a box that a caller has given, with the settings that it was opened with.
func (s *Dir) Courier(ctx context.Context, box transport.Box) (*courier.Courier, error) {
	return courier.Of(ctx, box, s.Path(spoolDir), s.Outward(layout.RevocationsRoute.Unit).Unit)
}

// NewCourier returns one with the default settings for a bare box.
func (s *Dir) NewCourier(box transport.Box) *courier.Courier {
	return courier.New(box, s.Path(spoolDir))
}

// Outward returns the route of this node's bundles. unit names their recipient, at central.
func (s *Dir) Outward(unit string) layout.Route {
	if s.IsCentral() {
		return layout.Route{Unit: unit, Way: layout.Down}
	}
	return layout.Route{Unit: s.Keys().Chain.Owner().Name, Way: layout.Up}
}

// Sweep removes what killed runs left, and old logs. grace may be 0 only under [Site.Lock].
func (s *Dir) Sweep(grace time.Duration) { s.spool().Sweep(grace, s.Path(LogDir)) }

// Told reports whether it was called with this news before.
func (s *Dir) Told(news string) bool { return s.spool().Told(news) }

// LastError returns what went wrong in the last import, for the next bundle to report.
func (s *Dir) LastError() string {
	text, _ := os.ReadFile(s.Path(errorFile))
	return string(text)
}

// SetLastError records it in the folder, since the database may be what failed.
// It is only a report, so failing to write it fails nothing else.
func (s *Dir) SetLastError(text string) {
	const limit = 500
	if text == "" {
		_ = os.Remove(s.Path(errorFile))
		return
	}
	_ = os.WriteFile(s.Path(errorFile), []byte(strings.ToValidUTF8(text[:min(len(text), limit)], "")), 0o600)
}
