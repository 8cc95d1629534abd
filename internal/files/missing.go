package files

import (
	"fmt"
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/system/filedir"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Missing is a name that rows or conflicts cite, under which this node does not have their file.
type Missing struct {
	// Text is the path as the row with identity Row has it. Path is zero if that cannot be used.
	Text  string       `msgpack:"Text"`
	Row   string       `msgpack:"Row"`
	Layer wire.LayerID `msgpack:"Layer"`
	Path  filedir.Path `msgpack:"Path"`
	// Fault is why a person is needed, if one is.
	Fault string `msgpack:"Fault"`
	// Unbound says that no node has had the file yet, and Own that the cell was written here.
	Unbound bool `msgpack:"Unbound"`
	Own     bool `msgpack:"Own"`
	// Absent says that no file at all has the name, and Taken that the one which has it is another row's.
	Absent bool `msgpack:"Absent"`
	Taken  bool `msgpack:"Taken"`
	// Wanted lists the contents that cells are bound to, and that are not in place.
	Wanted []wire.Sum `msgpack:"Wanted"`
}

// The values of an entry under [state.KeyWanted]: whether this node lacks the content, or has it somewhere else.
const (
	wantLacked = "l"
	wantHere   = "h"
)

// missing returns the record for a name's key, or nil if the name is not known to lack its file.
func (fl *Files) missing(name string) *Missing {
	return state.Decode[Missing](fl.state, fl.state.Get(state.KeyMissing+name))
}

// MissingFiles yields the names that lack their files.
func (fl *Files) MissingFiles() iter.Seq[*Missing] {
	return func(yield func(*Missing) bool) {
		for _, value := range fl.state.Pairs(state.KeyMissing) {
			if !yield(state.Decode[Missing](fl.state, value)) {
				return
			}
		}
	}
}

// Report says why a file is missing, and what to do about it.
func (fl *Files) Report(m *Missing) string {
	ly := fl.Layers.Get(m.Layer)
	file := fmt.Sprintf(`the file "%.200s" of %s`, m.Text, ly.Name)
	if row := fl.Base.Get(ly, m.Row).Row; row != nil {
		file += fmt.Sprintf(" %.60s", fl.Numbers.KeyText(ly, row))
	}
	undelivered := func(key string) bool { return fl.state.Get(key) != "" }
	switch {
	case m.Path == (filedir.Path{}):
		return fmt.Sprintf("%s does not travel, since %s; its row does; "+
			"give the file a plain name inside the column's folder, and correct the path", file, m.Fault)
	case m.Fault != "":
		return fmt.Sprintf("%s cannot be used: %s; put that right, and sync again", file, m.Fault)
	case m.Unbound && m.Taken:
		return file + " was missing when its row was made, and the one of that name is another row's; " +
			"give this row's file a new name, and correct the path"
	case m.Unbound && m.Own:
		return file + " is not here; its row travels, and the file follows once you put it there"
	case m.Unbound && !m.Absent:
		return file + " was missing where its row was made; " +
			"if the one of that name here is it, move it away, sync, and put it back"
	case m.Unbound:
		return file + " was missing where its row was made"
	case !fl.IsCentral() && slices.ContainsFunc(sumKeys(state.KeyQueued+state.Num(wire.CentralID), m.Wanted), undelivered):
		return file + " has gone before central confirmed it, and may have been the only copy; put it back"
	case !m.Absent && !m.Taken:
		return file + " is not the one that is here under its name; that is kept beside it once the row's arrives"
	}
	return file + " has not arrived yet"
}
