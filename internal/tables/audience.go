package tables

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
)

// Audience is the editors that were open while imports changed a layer. In an office some editor always is, so each is doubted only
// about what has come in since it opened. The order of the two is told by a turn, which rises with each import.
type Audience struct {
	Turn    uint64   `msgpack:"Turn"`
	Viewers []viewer `msgpack:"Viewers"`
}

// viewer is a [store.Session], and the turn of the first import that found it.
type viewer struct {
	Role   string `msgpack:"Role"`
	ID     string `msgpack:"ID"`
	Opened uint64 `msgpack:"Opened"`
}

// firstTurn leaves room for the imports that a [recall] finds before it.
const firstTurn = 1 << 32

// afterAll is when an editor opened that no import has found.
const afterAll = math.MaxUint64

// hour returns the ID of a viewer that is assumed.
func (v viewer) hour() int64 {
	hour, _ := strconv.ParseInt(v.ID, 10, 64)
	return hour
}

// mayHaveSaved reports whether the save that a note tells of can be this viewer's. A hidden one saves within limit hours.
func (v viewer) mayHaveSaved(n store.Note, limit int64) bool {
	saved := hourOf(time.UnixMilli(n.Stamps[0].Time()))
	switch v.Role {
	case cutRole:
		return saved <= v.hour()
	case hiddenRole:
		return saved <= v.hour()+limit
	}
	return slices.Contains(n.Editors, v.Role)
}

func (v viewer) is(s store.Session) bool { return v.Role == s.Role && v.ID == s.ID }

// audienceKey is that of no row, since no identity is empty.
func audienceKey(ly *ledger.Layer) string { return shownKey(ly, "") }

// readAudience returns nil if the layer has none.
func readAudience(s *state.State, ly *ledger.Layer) *Audience {
	return state.Decode[Audience](s, s.Get(audienceKey(ly)))
}

// admit starts a turn, and adds the sessions that are new.
func (a *Audience) admit(sessions []store.Session) {
	a.Turn = max(a.Turn, firstTurn) + 1
	for _, s := range sessions {
		if !a.has(s) {
			a.Viewers = append(a.Viewers, viewer{Role: s.Role, ID: s.ID, Opened: a.Turn})
		}
	}
}

func (a *Audience) has(s store.Session) bool {
	return slices.ContainsFunc(a.Viewers, func(v viewer) bool { return v.is(s) })
}

// keep drops the viewers that have gone. One that was seen may only have gone out of sight, and one that was hidden may have come into it.
func (a *Audience) keep(p presence) {
	isGone := func(v viewer) bool {
		switch v.Role {
		case cutRole:
			return v.hour() < p.hour
		case hiddenRole:
			return !p.occupied || v.hour()+p.limit < p.hour
		}
		return !slices.ContainsFunc(p.Sessions, v.is)
	}
	wasSeen := func(v viewer) bool { return v.Role != cutRole && v.Role != hiddenRole }
	if i := slices.IndexFunc(a.Viewers, func(v viewer) bool { return wasSeen(v) && isGone(v) }); i >= 0 && p.Hidden {
		hidden := assumed(hiddenRole, p.hour)
		a.Viewers[i].Role, a.Viewers[i].ID = hidden.Role, hidden.ID
	}
	a.Viewers = slices.DeleteFunc(a.Viewers, isGone)
}

// openedBy returns the earliest turn at which an editor that may have made a save opened. QGIS saves through another connection than
// it reads by, so a save tells no more than its role.
func (a *Audience) openedBy(n store.Note, limit int64) uint64 {
	if n.Editors == nil {
		return afterAll
	}
	for _, v := range a.Viewers {
		if v.mayHaveSaved(n, limit) {
			return v.Opened
		}
	}
	return afterAll
}

// mayBeSeveral reports whether others may have unsaved edits of a row that one editor has saved. That is so in any database
// with logins, since people share those, and in a file that several processes hold.
func (a *Audience) mayBeSeveral() bool {
	processes := 0
	for _, v := range a.Viewers {
		if _, err := strconv.Atoi(v.ID); err == nil {
			processes++
		}
	}
	return a.Viewers[0].Role != "" || processes > 1
}
