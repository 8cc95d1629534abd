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

// Spool returns the node's folder of working files. A caller that makes a file in it must hold the lock.
func (d *Dir) Spool() disk.Spool { return disk.Spool(d.Path(spoolDir)) }

// SpoolDir returns the folder for working files, which it makes if need be.
func (d *Dir) SpoolDir() (string, error) {
	return d.Path(spoolDir), os.MkdirAll(d.Path(spoolDir), 0o700)
}

// Courier returns the courier for a box that a caller has given, with the settings that it was opened with.
func (d *Dir) Courier(ctx context.Context, box transport.Box) (*courier.Courier, error) {
	return courier.Of(ctx, box, d.Path(spoolDir), d.Outward(layout.RevocationsRoute.Unit).Unit)
}

// NewCourier returns a courier with the default settings for a box.
func (d *Dir) NewCourier(box transport.Box) *courier.Courier {
	return courier.New(box, d.Path(spoolDir))
}

// Outward returns the route of this node's bundles. unit names their recipient, at central.
func (d *Dir) Outward(unit string) layout.Route {
	if d.IsCentral() {
		return layout.Route{Unit: unit, Way: layout.Down}
	}
	return layout.Route{Unit: d.Keys().Chain.Owner().Name, Way: layout.Up}
}

// Sweep removes what killed runs left, and old logs. grace may be 0 only under [Dir.Lock].
func (d *Dir) Sweep(grace time.Duration) { d.Spool().Sweep(grace, d.Path(LogDir)) }

// LastError returns what went wrong in the last import, for the next bundle to report.
func (d *Dir) LastError() string {
	text, _ := os.ReadFile(d.Path(errorFile))
	return string(text)
}

// SetLastError records what went wrong in an import, or clears the record if text is empty. The record is in the
// folder, since the database may be what failed. It is only a report, so failing to write it fails nothing else.
func (d *Dir) SetLastError(text string) {
	const limit = 500
	if text == "" {
		_ = os.Remove(d.Path(errorFile))
		return
	}
	_ = os.WriteFile(d.Path(errorFile), []byte(strings.ToValidUTF8(text[:min(len(text), limit)], "")), 0o600)
}
