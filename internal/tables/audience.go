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
// about what has come in since it opened. The order of the two is told by a turn, which rises whenever an import finds a new editor.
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

// afterAll is when an editor opened that no import has found.
const afterAll = math.MaxUint64

// anyRole is that of a session which is assumed, and stands for every editor. Its ID is the hour in which it opened.
const anyRole = "*"

// assumedHours is how long such a session stays: a long working day.
const assumedHours = 12

func hourOf(t time.Time) int64 { return t.Unix() / 3600 }

// assumedSessions stands in for editors that cannot be seen. One is taken to open in every hour.
func assumedSessions(now time.Time) (sessions []store.Session) {
	for hour := hourOf(now) - assumedHours; hour <= hourOf(now); hour++ {
		sessions = append(sessions, store.Session{Role: anyRole, ID: strconv.FormatInt(hour, 10)})
	}
	return sessions
}

// mayHaveSaved reports whether the save that a note tells of can be this viewer's.
func (v viewer) mayHaveSaved(n store.Note) bool {
	if v.Role != anyRole {
		return slices.Contains(n.Editors, v.Role)
	}
	opened, _ := strconv.ParseInt(v.ID, 10, 64)
	return n.Editors != nil && hourOf(time.UnixMilli(n.Stamps[0].Time())) <= opened+assumedHours
}

func (v viewer) is(s store.Session) bool { return v.Role == s.Role && v.ID == s.ID }

// audienceKey is that of no row, since no identity is empty.
func audienceKey(ly *ledger.Layer) string { return shownKey(ly, "") }

// readAudience returns nil if the layer has none.
func readAudience(s *state.State, ly *ledger.Layer) *Audience {
	return state.Decode[Audience](s, s.Get(audienceKey(ly)))
}

// admit adds the sessions that are new.
func (a *Audience) admit(sessions []store.Session) {
	next := a.Turn + 1
	for _, s := range sessions {
		if !slices.ContainsFunc(a.Viewers, func(v viewer) bool { return v.is(s) }) {
			a.Turn = next
			a.Viewers = append(a.Viewers, viewer{Role: s.Role, ID: s.ID, Opened: next})
		}
	}
}

// keep drops the viewers that are not among the sessions.
func (a *Audience) keep(sessions []store.Session) {
	a.Viewers = slices.DeleteFunc(a.Viewers, func(v viewer) bool { return !slices.ContainsFunc(sessions, v.is) })
}

// openedBy returns the earliest turn at which an editor that may have made a save opened. QGIS saves through another connection than
// it reads by, so a save tells no more than its role.
func (a *Audience) openedBy(n store.Note) uint64 {
	for _, v := range a.Viewers {
		if v.mayHaveSaved(n) {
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
