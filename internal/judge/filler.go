package judge

import (
	"bytes"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
)

// filler works out the values of one column, for one batch of new rows after another. The table has none of the rows yet.
type filler struct {
	*Docket
	layer  *ledger.Layer
	column int
	// last is the value that was given last.
	last wire.Value
}

// values returns what the column is to hold in each of some new rows. NULL leaves it to the table.
func (f *filler) values(cases []Case) ([]wire.Value, error) {
	switch f.layer.Columns[f.column].Fill {
	case wire.FillTrigger:
		return nulls(len(cases)), nil
	case wire.FillUUID:
		return f.uuids(len(cases))
	case wire.FillNext:
		return f.nextNumbers(cases)
	case wire.FillCentral:
		return f.ownDefaults(cases)
	}
	return f.defaults(f.savedAt(cases)...)
}

func nulls(n int) []wire.Value { return slices.Repeat([]wire.Value{{Kind: wire.Null}}, n) }

func (f *filler) uuids(count int) (values []wire.Value, err error) {
	for range count {
		id, err := uuid.NewRandomFromReader(bytes.NewReader(f.db.RandomBytes(len(uuid.UUID{}))))
		if err != nil {
			return nil, err
		}
		values = append(values, wire.TextValue(id.String()))
	}
	return values, nil
}

// savedAt returns when and where each row was saved, which is what "today" means in a default.
func (f *filler) savedAt(cases []Case) []time.Time {
	times := make([]time.Time, len(cases))
	for n, c := range cases {
		saved, known := f.by.echoes.Time(f.layer, c.echo.Saves)
		if !known {
			saved = time.Unix(f.db.Log.Open().Edited, 0)
		}
		times[n] = saved.In(f.by.zone)
	}
	return times
}

func (f *filler) defaults(times ...time.Time) ([]wire.Value, error) {
	return f.db.Tables.Defaults(f.layer, f.column, times)
}

// nextNumbers counts on from the highest key. It passes over those of deleted rows, which other units may still mean.
func (f *filler) nextNumbers(cases []Case) ([]wire.Value, error) {
	values, err := f.defaults(f.savedAt(cases)...)
	for n := range values {
		f.last.Num = max(f.last.Num+1, values[n].Num)
		for f.db.Base.Get(f.layer, f.idWith(cases[n], f.last)).Known() {
			f.last.Num++
		}
		values[n] = f.last
	}
	return values, err
}

// idWith returns the id that a new row has with a value in the column.
func (f *filler) idWith(c Case, v wire.Value) string {
	return f.layer.Identity(c.Edit.New.Patched(withCell(f.layer, nil, f.column, v)))
}

// ownDefaults calls central's own functions and sequences.
func (f *filler) ownDefaults(cases []Case) ([]wire.Value, error) {
	times := f.savedAt(cases)
	values, err := f.defaults(times...)
	if err != nil {
		return nil, err
	}
	repeats := values[0] == f.last || len(values) > 1 && values[0] == values[1]
	f.last = values[len(values)-1]
	if !repeats {
		return values, f.passOverTaken(cases, values, times)
	}
	// The function may count the table's rows, and must then be called as each goes in. That is at the time of the
	// import, so it will not do for a default that reads the clock.
	another, err := f.defaults(times[0].AddDate(-1, -1, -1))
	if err != nil || another[0] != values[0] {
		return values, err
	}
	return nulls(len(values)), nil
}

// mostDraws bounds the search for a free key.
const mostDraws = 10_000

// passOverTaken draws a key again while another row has it, as after a restore has set its sequence back.
func (f *filler) passOverTaken(cases []Case, values []wire.Value, times []time.Time) error {
	if !f.layer.IsKey(f.column) {
		return nil
	}
	draws := 0
	for n, c := range cases {
		for ; draws < mostDraws && f.draft.Row(f.layer, f.idWith(c, values[n])) != nil; draws++ {
			again, err := f.defaults(times[n])
			if err != nil || again[0] == values[n] {
				return err
			}
			values[n] = again[0]
		}
	}
	return nil
}
