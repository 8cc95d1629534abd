package ledger

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/store"
)

// An editor keeps its unsaved edits when it loses its connection, as on a laptop that sleeps. The database only counts such cuts. So each
// editor that has gone or saved between the runs around a cut is taken to be cut off. So is one more, which may have left no trace.

// Connections is what a node remembers of its database's sessions. Times are in hours since 1970.
// A checkpoint shares its lists, so they must be replaced, and never changed in place.
type Connections struct {
	// Cuts is what the database last said of lost connections.
	Cuts string `msgpack:"Cuts,omitempty"`
	// CutAt is when that was last found to have changed.
	CutAt int64 `msgpack:"CutAt,omitempty"`
	// CutOffUntil has, for each time that Cuts has lately changed, the last hour in which an editor that was never seen may save.
	CutOffUntil []int64 `msgpack:"CutOffUntil,omitempty"`
	// SomeHidden says that not all editors could be seen at the last run.
	SomeHidden bool `msgpack:"SomeHidden,omitempty"`
	// Imports counts those whose changes a unit has kept in case that begins.
	Imports uint64 `msgpack:"Imports,omitempty"`
	// Editors has the sessions that were last seen, and those that were cut off and may still save.
	Editors []editorSession `msgpack:"Editors,omitempty"`
}

type editorSession struct {
	Role string `msgpack:"Role"`
	ID   string `msgpack:"ID"`
	// Lost is when it was found to be cut off, and Back when its role next saved. Each is 0 until then.
	// A new session proves nothing, since QGIS that has reconnected opens and closes those as it draws.
	Lost int64 `msgpack:"Lost,omitempty"`
	Back int64 `msgpack:"Back,omitempty"`
}

func (e editorSession) session() store.Session { return store.Session{Role: e.Role, ID: e.ID} }

// longWeekend is how many hours an editor is waited for on a mere suspicion, and once its role saves again.
const longWeekend = 72

// awaitedUntil returns 0 unless the session was cut off.
func (e editorSession) awaitedUntil(limit int64) int64 {
	switch {
	case e.Lost == 0:
		return 0
	case e.Back == 0:
		return e.Lost + limit
	}
	return min(e.Lost+limit, e.Back+longWeekend)
}

// SeeConnections records what the database says in some hour. An editor that was cut off is waited for up to limit hours.
func (c *Connections) SeeConnections(cuts string, open []store.Session, hour, limit int64) {
	isCut := c.Cuts != "" && cuts != c.Cuts
	c.Cuts = cuts
	until := slices.Clone(c.CutOffUntil)
	if isCut {
		c.CutAt = hour
		until = slices.Compact(append(until, hour+min(longWeekend, limit)))
	}
	c.CutOffUntil = slices.DeleteFunc(until, func(last int64) bool { return last < hour })

	known := c.Editors
	c.Editors = nil
	for _, e := range known {
		if slices.Contains(open, e.session()) || e.Lost == 0 && !isCut {
			continue
		}
		e.Lost = cmp.Or(e.Lost, hour)
		if hour <= e.awaitedUntil(limit) {
			c.Editors = append(c.Editors, e)
		}
	}
	for _, s := range open {
		c.Editors = append(c.Editors, editorSession{Role: s.Role, ID: s.ID})
	}
}

// SeeHidden records whether some editors cannot be seen, and reports whether that has just begun.
func (c *Connections) SeeHidden(hidden bool) (isNews bool) {
	isNews, c.SomeHidden = hidden && !c.SomeHidden, hidden
	return isNews
}

// CountImport returns the number of a new one.
func (c *Connections) CountImport() uint64 {
	c.Imports++
	return c.Imports
}

// SeeSave records that an editor of some role has saved in an hour. If that was before the last cut was noticed, the editor may have been
// the one that was cut off, though no run has seen it.
func (c *Connections) SeeSave(role string, hour int64) {
	unseen := editorSession{Role: role, ID: fmt.Sprint("before ", c.CutAt), Lost: c.CutAt}
	if hour <= c.CutAt && !slices.ContainsFunc(c.Editors, func(e editorSession) bool { return e.session() == unseen.session() }) {
		c.Editors = append(slices.Clip(c.Editors), unseen)
	}
	for i, e := range c.Editors {
		// In the hour of a loss, the save may have been the lost session's own.
		if e.Role == role && e.Lost != 0 && e.Lost < hour && e.Back == 0 {
			c.Editors = slices.Clone(c.Editors)
			c.Editors[i].Back = hour
		}
	}
}

// CutOff returns the editors that were seen, have lost their connections, and may still save.
func (c *Connections) CutOff() (sessions []store.Session) {
	for _, e := range c.Editors {
		if e.Lost != 0 {
			sessions = append(sessions, e.session())
		}
	}
	return sessions
}

// AwaitedUntil returns the last hour in which an editor that was cut off may save, or 0.
func (c *Connections) AwaitedUntil(limit int64) (last int64) {
	for _, hour := range c.CutOffUntil {
		last = max(last, hour)
	}
	for _, e := range c.Editors {
		last = max(last, e.awaitedUntil(limit))
	}
	return last
}
