package node

import (
	"context"
	"fmt"
	"time"

	"github.com/satchel-sync/satchel/internal/geo/area"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Unit is what central knows of a unit. An admin unit knows as much, as of central's last answer.
type Unit struct {
	Name    string `json:"name"`
	Admin   bool   `json:"admin"`
	Revoked bool   `json:"revoked"`
	// Layers is empty for a unit that gets every layer.
	Layers []string `json:"layers,omitempty"`
	// Area is the bounds of its area, as W,S,E,N.
	Area string `json:"area,omitempty"`
	// MayAsk names the layers that its queries may reach beyond its part, or is just "all".
	MayAsk []string `json:"may_ask,omitempty"`
	// Every is how often it is expected, and Window at what time of day.
	Every  string `json:"every,omitempty"`
	Window string `json:"window,omitempty"`
	// Joined says that the unit has announced keys of its own.
	Joined bool `json:"joined"`
	// LastSync is when its last bundle was imported, and is nil if none was.
	LastSync *time.Time `json:"last_sync"`
	// LastSent is when its last answer was made.
	LastSent *time.Time `json:"last_sent"`
	// AsOf, at an admin unit, is when central said all this.
	AsOf *time.Time `json:"as_of,omitempty"`
	// Freshness is "fresh", "late", "stale", "failed" or "never".
	Freshness string `json:"freshness"`
	// Unsent and Unacknowledged count others' edits that the unit was not sent,
	// or has not confirmed.
	Unsent         int64 `json:"unsent"`
	Unacknowledged int64 `json:"unacknowledged"`
	// Equal says that its last bundle proved its rows to be central's. EqualAsOf and
	// EqualRevision are the time and the revision of central's that the last proof was of.
	Equal         bool       `json:"equal"`
	EqualAsOf     *time.Time `json:"equal_as_of"`
	EqualRevision uint64     `json:"equal_revision,omitempty"`
	// The rest is as the unit last reported.
	Version   string   `json:"version,omitempty"`
	Conflicts int      `json:"conflicts"`
	Held      []string `json:"held,omitempty"`
	Drift     []string `json:"drift,omitempty"`
	LastError string   `json:"last_error,omitempty"`
}

// Units lists the network's units by name.
func (n *Node) Units(ctx context.Context) ([]Unit, error) {
	if !n.mayChangeSetup() {
		return nil, orders.ErrNotAdmin
	}
	return read(ctx, n, func(db *replica.DB) ([]Unit, error) { return describeUnits(db), nil })
}

func layerNames(db *replica.DB, ids []wire.LayerID) (names []string) {
	for _, id := range ids {
		if ly := db.Layers.Get(id); ly != nil && !ly.Retired {
			names = append(names, ly.Name)
		}
	}
	return names
}

func describeSetup(db *replica.DB, u wire.Unit) Unit {
	out := Unit{Name: u.Name, Admin: u.Admin, Revoked: u.Revoked, Window: u.Window}
	out.Layers = layerNames(db, u.Layers)
	if u.MayAsk != nil && u.MayAsk.All {
		out.MayAsk = []string{"all"}
	} else if u.MayAsk != nil {
		out.MayAsk = layerNames(db, u.MayAsk.Layers)
	}
	if u.Area != nil {
		out.Area = area.Bounds(u.Area)
	}
	if u.Every != 0 {
		out.Every = spelling.Interval(time.Duration(u.Every) * time.Second)
	}
	return out
}

// describeUnits lists the units with their freshness. An admin unit grades them as of central's last answer;
// otherwise, while it is away, it would find them all stale.
func describeUnits(db *replica.DB) []Unit {
	census := db.Peers.Census()
	taken := db.Now
	if !db.IsCentral() {
		taken = time.Unix(db.Peers.Get(wire.CentralID).Report.Made, 0).UTC()
	}
	units := []Unit{}
	for _, s := range orders.Units(db) {
		u := describeSetup(db, s)
		c := census[s.ID]
		u.Joined = c.Joined
		u.LastSync = optionalTime(c.Heard)
		u.LastSent = optionalTime(c.Sent)
		u.Unsent = c.Unsent
		u.Unacknowledged = c.Unacknowledged
		u.Equal = c.Equal
		u.EqualAsOf = optionalTime(c.Proved)
		u.EqualRevision = c.Proof
		u.Version = c.Version
		u.Conflicts = c.Conflicts
		u.Held = c.Held
		u.Drift = c.Drift
		u.LastError = c.Error
		u.Freshness = peers.Grade(taken, s, c)
		if !db.IsCentral() {
			u.AsOf = optionalTime(taken.Unix())
		}
		units = append(units, u)
	}
	return units
}

// optionalTime converts Unix seconds, and returns nil for 0.
func optionalTime(unix int64) *time.Time {
	if unix == 0 {
		return nil
	}
	t := time.Unix(unix, 0).UTC()
	return &t
}

// areaProblems names, at central, the areas that an earlier release took and that cannot be converted rightly.
func areaProblems(db *replica.DB) (problems []Problem) {
	for _, p := range db.Peers.All() {
		for _, ly := range db.Layers.Synced() {
			if p.Revoked || p.Area == nil || !ly.ByArea || p.Share(ly) == nil {
				continue
			}
			if err := area.Check(p.Area, &ly.Layer); err != nil {
				const text = "unit %s keeps the rows that it has, and gets no others: %v, and give that to `satchel unit set`"
				problems = append(problems, Problem{Kind: "unit", Subject: p.Name, Text: fmt.Sprintf(text, p.Name, err)})
			}
		}
	}
	return problems
}
