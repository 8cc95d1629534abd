package tables

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/zone"
)

// The roles of sessions that are assumed, and stand for every editor.
const (
	// cutRole is for one that may have lost its connection before it was ever seen. Its ID is the last hour in which it may save.
	cutRole = "*"
	// hiddenRole is for those that cannot be seen. Its ID is the hour in which they are taken to have opened.
	hiddenRole = "?"
)

func hourOf(t time.Time) int64 { return t.Unix() / 3600 }

func assumed(role string, hour int64) store.Session {
	return store.Session{Role: role, ID: strconv.FormatInt(hour, 10)}
}

// presence is who may have unsaved edits in some hour.
type presence struct {
	// Editors has the sessions that are cut off or assumed too.
	store.Editors
	// occupied says that an editor is open now, or may be.
	occupied bool
	hour     int64
	// limit is how many hours a hidden editor may leave an edit unsaved.
	limit int64
}

// presence asks the store once in a transaction, since a renumbering wants to know for each row.
func (u unsaved) presence() presence {
	if u.foundEditors == nil {
		editors, err := u.tx.Editors()
		u.Fail(err)
		u.foundEditors = &editors
	}
	p := presence{Editors: *u.foundEditors, hour: hourOf(u.Now), limit: u.Meta.UnsavedFor()}
	p.occupied = p.Hidden || len(p.Sessions) > 0
	if u.tx.Server() != nil {
		u.Meta.SeeConnections(p.Cuts, p.Sessions, p.hour, p.limit)
	}
	p.Sessions = slices.Concat(p.Sessions, u.Meta.CutOff())
	for _, last := range u.Meta.CutOffUntil {
		p.Sessions = append(p.Sessions, assumed(cutRole, last))
	}
	if p.Hidden {
		p.Sessions = append(p.Sessions, assumed(hiddenRole, p.hour))
	}
	return p
}

// seeSave notes that the editors who made a save are at work.
func (u unsaved) seeSave(n store.Note) {
	if u.tx.Server() == nil {
		return
	}
	for _, role := range n.Editors {
		u.Meta.SeeSave(role, hourOf(time.UnixMilli(n.Stamps[len(n.Stamps)-1].Time())))
	}
}

// UnseenEditors says why a save can be a conflict though its editor was not seen to be open, or returns "". It must follow a seal.
func UnseenEditors(ts *Tables) string {
	if !MayHaveLateSaves(ts) {
		return ""
	}
	p := unsaved{ts}.presence()
	if p.Hidden {
		const why = "satchel cannot see everyone who edits here, " +
			"so a save over a value that came in is a conflict, for %d days after its row's last import; " +
			"if no edit stays unsaved that long, shorten the time with `satchel config unsaved DAYS`"
		return fmt.Sprintf(why, p.limit/24)
	}
	if last := ts.Meta.AwaitedUntil(p.limit); last != 0 {
		const why = "a program has lost its connection, and may be an editor with unsaved edits; " +
			"a save over a value that came in can be a conflict, until %s at the latest"
		return fmt.Sprintf(why, time.Unix(last*3600, 0).In(zone.Named(ts.Meta.Zone)).Format(time.DateOnly))
	}
	return ""
}
