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

// anyRole is that of a session which is assumed, and stands for every editor. Its ID is the last hour in which it may save.
const anyRole = "*"

// assumedHours is how long such a session stays: a long weekend.
const assumedHours = 72

func hourOf(t time.Time) int64 { return t.Unix() / 3600 }

func assumedUntil(hour int64) store.Session {
	return store.Session{Role: anyRole, ID: strconv.FormatInt(hour, 10)}
}

// hiddenSessions stands in for editors that cannot be seen. One is taken to open in every hour.
func hiddenSessions(now time.Time) (sessions []store.Session) {
	for hour := hourOf(now); hour <= hourOf(now)+assumedHours; hour++ {
		sessions = append(sessions, assumedUntil(hour))
	}
	return sessions
}

// mayHaveSaved reports whether the save that a note tells of can be this viewer's.
func (v viewer) mayHaveSaved(n store.Note) bool {
	if v.Role != anyRole {
		return slices.Contains(n.Editors, v.Role)
	}
	last, _ := strconv.ParseInt(v.ID, 10, 64)
	return n.Editors != nil && hourOf(time.UnixMilli(n.Stamps[0].Time())) <= last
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
		if !a.has(s) {
			a.Turn = next
			a.Viewers = append(a.Viewers, viewer{Role: s.Role, ID: s.ID, Opened: next})
		}
	}
}

func (a *Audience) has(s store.Session) bool {
	return slices.ContainsFunc(a.Viewers, func(v viewer) bool { return v.is(s) })
}

// keep drops the viewers that are not among the sessions. One that was seen may only have gone out of sight, so if a new session is
// assumed, that takes the place of the earliest.
func (a *Audience) keep(sessions []store.Session) {
	isGone := func(v viewer) bool { return !slices.ContainsFunc(sessions, v.is) }
	if i := slices.IndexFunc(a.Viewers, func(v viewer) bool { return isGone(v) && v.Role != anyRole }); i >= 0 {
		for _, s := range slices.Backward(sessions) {
			if s.Role == anyRole && !a.has(s) {
				a.Viewers[i].Role, a.Viewers[i].ID = s.Role, s.ID
				break
			}
		}
	}
	a.Viewers = slices.DeleteFunc(a.Viewers, isGone)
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
