package judge

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
	"github.com/satchel-sync/satchel/policy"
)

// RecordConflicts makes a conflict record of each edit that did not go in, and returns how many of those are open and new. The
// caller's record function starts each record, with its id and the rows of the edit itself.
//
// A row has one open record for each unit, which holds that unit's latest version. So an edit, whether or not it went
// in, takes the place of its author's earlier rejected edits of that row.
func (d *Docket) RecordConflicts(record func(Case) *ledger.Conflict) (opened int) {
	db, author := d.db, d.by.vantage.Author
	in := db.Interpreter(d.by.vantage)
	d.grouping.groupDependents()
	d.origins.oldMap = findOldMap(d)
	for _, ly := range db.Layers.All() {
		supersedes := d.by.follows != nil && d.by.parked == "" && d.cases.Has(ly) && db.Conflicts.HasOpen(author, ly)
		if !supersedes && !d.anyRejected {
			continue
		}
		for _, cases := range d.casesOf([]*ledger.Layer{ly}) {
			db.Base.Prefetch(ly, caseIDs(cases))
			var open map[string][]string
			if supersedes {
				open = db.Conflicts.OpenOn(author, ly, caseIDs(cases))
			} else if d.by.parked == reason.Lost {
				open = db.Conflicts.OffersOn(ly, caseIDs(cases))
			}
			for _, c := range cases {
				opened += d.file(c, open[c.ID], in, record)
			}
		}
	}
	d.closeOffers()
	return opened
}

// file does the work of [Docket.RecordConflicts] for one edit. open holds the ids of the open records that it may replace. It
// returns 1 if a new conflict is open as a result, and otherwise 0.
func (d *Docket) file(c Case, open []string, in *ledger.Interpreter, record func(Case) *ledger.Conflict) (opened int) {
	var earlier []*ledger.Conflict
	for _, id := range open {
		switch older := d.db.Conflicts.Get(id); {
		case older == nil:
		case d.replaces(c, older) && (earlier == nil || !c.rejected()):
			earlier = append(earlier, older)
		case d.db.IsCentral() && d.by.parked == "":
			// The unit may have expected it to be superseded, and must hear that it stands.
			d.db.Conflicts.Mention(older)
		}
	}
	if !c.rejected() {
		for _, older := range earlier {
			d.narrow(older, c)
		}
		return 0
	}
	newer := record(c)
	d.origins.completeShape(newer, c)
	newer.Seen = d.by.vantage.SeenInAll()
	d.origins.oldMap.mark(newer, c)
	newer.Opened = d.db.Log.Open().Seq
	newer.Saves = c.echo.Saves
	newer.Groups = c.groups
	_, newer.Guesses = in.Interpret(c.Layer, c.Edit.New.Patched(c.sent))
	for i, v := range c.sent {
		if v.Kind != wire.Unset {
			newer.OverUnit = withCell(c.Layer, newer.OverUnit, i, c.Edit.New[i])
		}
	}
	newer.SetVersions(newer.Base, newer.Unit)
	switch {
	case c.Cause.Code == reason.Repeated, c.Cause.Code == reason.Lost && earlier != nil:
		newer.Resolution = ledger.SupersededEdit
	case earlier != nil:
		d.combine(earlier[0], newer, c)
		d.grouping.noteParted(newer, earlier[0], c)
	default:
		d.grouping.noteParted(newer, nil, c)
	}
	d.keep(newer)
	if newer.Resolution == "" && earlier == nil {
		return 1
	}
	return 0
}

// keep stores a record. Central's goes to the unit in its next answer. A unit's only predicts central's verdict, and
// is not sent.
func (d *Docket) keep(c *ledger.Conflict) {
	if d.db.IsCentral() {
		d.db.Conflicts.Mention(c)
	} else {
		d.db.Conflicts.Put(c)
	}
}

// supersede closes a record because the revision that is being judged has taken its place.
func (d *Docket) supersede(c *ledger.Conflict) {
	c.Resolution = ledger.SupersededEdit
	c.SupersededBy = d.by.vantage.Revision
	d.keep(c)
	if len(c.Groups) < 2 {
		return
	}
	// The record may be all that joins its groups, as when a piece that was split off and reshaped is merged back.
	for _, name := range c.Groups {
		if other := d.db.Conflicts.Groups().OtherIn(name, c); other != nil {
			other.Groups = ledger.Joined(other.Groups, c.Groups)
			d.keep(other)
		}
	}
}

// isSetAside reports whether the edit of a record with that cause is not in its author's table, so that no later one builds on it.
func isSetAside(code string) bool {
	return reason.SetAsideBySeal(code) || code == reason.Lost || code == reason.JoinedExtra || code == reason.JoinedOther
}

// replaces reports whether an edit was made on top of the edit in an open record, and so takes its place. If the edit
// is an offer of a lost version, it reports whether the record offers the same.
func (d *Docket) replaces(c Case, older *ledger.Conflict) bool {
	ly := c.Layer
	switch {
	case d.by.parked == reason.Lost:
		agreeOnDelete := (older.Unit == nil) == (c.Edit.Op == wire.Delete)
		return c.rejected() && agreeOnDelete && ly.Same(older.Unit, older.Unit.Patched(offered(c.Edit)))
	case isSetAside(older.Cause.Code) || c.Cause.Code == reason.Repeated || older.Withheld:
		return false
	// The author still took the overwritten edit to stand, and this one has gone in beside what replaced it.
	case older.Overwritten && !c.rejected() && d.by.vantage.SeenIn(ly) < older.Opened:
		return false
	// The edit of the shape need not hold the record's, whose group would be left with a half.
	case older.Groups != nil && older.Cause.Code == reason.TwoChoices && c.reshapes():
		return false
	case d.by.follows(older):
		return true
	case c.Edit.Op == wire.Insert || older.Unit == nil || !d.db.IsCentral():
		return false
	}
	// Another copy of the database made the earlier edit, and only the values can tell.
	if c.Edit.Op == wire.Delete {
		return c.Edit.Base == ly.Hash(older.Unit, false)
	}
	for i, old := range c.Edit.Old {
		if old.Kind != wire.Unset && !ly.Columns[i].Same(old, older.Unit[i]) {
			return false
		}
	}
	return true
}

// withCell sets cell i of a partial row, which it makes first if cells is nil.
func withCell(ly *ledger.Layer, cells wire.Row, i int, v wire.Value) wire.Row {
	if cells == nil {
		cells = make(wire.Row, len(ly.Columns))
	}
	cells[i] = v
	return cells
}

// narrow takes out of a record the columns that a later edit, which went in, has set. It closes the record if that
// leaves nothing to decide.
func (d *Docket) narrow(older *ledger.Conflict, c Case) {
	if c.Edit.Op != wire.Update || older.Unit == nil {
		d.supersede(older)
		return
	}
	whole := *older
	older.OverBase = slices.Clone(older.OverBase)
	older.OverUnit = slices.Clone(older.OverUnit)
	for i, v := range c.Edit.New {
		if v.Kind == wire.Unset || c.Layer.IsKey(i) {
			continue
		}
		older.OverUnit = withCell(c.Layer, older.OverUnit, i, v)
		if older.Base != nil {
			older.OverBase = withCell(c.Layer, older.OverBase, i, v)
		}
	}
	older.Guesses = untouched(older.Guesses, c)
	older.SetVersions(older.Base, older.Unit)
	if d.alreadyHas(older, c) {
		d.supersede(&whole)
	} else {
		d.keep(older)
	}
}

// untouched returns the guesses about cells that an edit leaves as they are.
func untouched(guesses []wire.Guess, c Case) []wire.Guess {
	return slices.DeleteFunc(slices.Clone(guesses), func(g wire.Guess) bool {
		return c.Edit.Op != wire.Update || g.Column >= len(c.Edit.New) || c.Edit.New[g.Column].Kind != wire.Unset
	})
}

// mergeCauses lists the causes of an edit that could not be merged with its own row.
var mergeCauses = []string{reason.Clash, reason.FeatureClash, reason.ChangedDeleted, reason.DeletedChanged, reason.KeyTaken}

// combine closes the record older, and folds its changes into newer, the record of the later rejected edit c.
func (d *Docket) combine(older, newer *ledger.Conflict, c Case) {
	ly := c.Layer
	d.supersede(older)
	if older.Base == nil && c.Edit.Op == wire.Delete {
		newer.Resolution = ledger.SupersededEdit
		return
	}
	newer.Added = older.Base == nil
	if c.Edit.Op == wire.Insert && !newer.Added {
		// An insert has no base with which the unit could complete the record. A blank makes the cell count as changed.
		older = &ledger.Conflict{Conflict: older.Conflict, Seen: older.Seen}
		older.Base = slices.Repeat(wire.Row{{Kind: wire.Null}}, len(ly.Columns)).Patched(older.Base)
	}
	wholeRow := older.Base == nil || older.Unit == nil || c.Edit.Op == wire.Insert
	for i := range ly.Columns {
		rejected := wholeRow || !ly.Columns[i].Same(older.Base[i], older.Unit[i])
		if rejected && older.Base != nil {
			newer.OverBase = withCell(ly, newer.OverBase, i, older.Base[i])
		}
		if rejected && older.Unit != nil && c.Edit.Op == wire.Update && c.Edit.New[i].Kind == wire.Unset {
			newer.OverUnit = withCell(ly, newer.OverUnit, i, older.Unit[i])
		}
	}
	newer.Guesses = append(newer.Guesses, untouched(older.Guesses, c)...)
	newer.Groups = ledger.Joined(newer.Groups, older.Groups)
	newer.AtCentral = newer.AtCentral || older.AtCentral && older.Overwritten
	newer.Seen, newer.LastSeen = min(newer.Seen, older.Seen), newer.Seen
	newer.SetVersions(newer.Base, newer.Unit)
	// The later edit may have failed only because the earlier one had.
	if slices.Contains(mergeCauses, newer.Cause.Code) {
		newer.Cause = older.Cause
		if whole := policy.Merge(&ly.Layer, c.Prior, policy.Edit(&ly.Layer, newer.Base, newer.Unit)); !whole.Cause.IsZero() {
			newer.Cause = whole.Cause
		}
	}
	// Keeping a group may undo what central has done to the row, so the record is needed even if both have done the same.
	if newer.Groups == nil && d.alreadyHas(newer, c) {
		newer.Resolution = ledger.SupersededEdit
	}
}

// alreadyHas reports whether the row in the draft has every value that a record's edits set, so that nothing is left
// to decide.
func (d *Docket) alreadyHas(record *ledger.Conflict, c Case) bool {
	ly := c.Layer
	present := d.draft.Row(ly, c.ID)
	// What a restored central has now says nothing of what is still to come back.
	// Nor does an equal number, while there is a question of what it means.
	if d.by.adrift || len(record.Guesses) > 0 {
		return false
	}
	if record.Base == nil || record.Unit == nil {
		return ly.Same(present, record.Unit)
	}
	for i, v := range ly.Diff(record.Base, record.Unit) {
		column := &ly.Columns[i]
		if v.Kind != wire.Unset && !column.Latest && (present == nil || !column.Same(present[i], v)) {
			return false
		}
	}
	return true
}

// closeOffers closes, at central, the offers of lost versions that this docket's edits have brought back anyway.
func (d *Docket) closeOffers() {
	db := d.db
	if !db.IsCentral() || d.by.parked != "" {
		return
	}
	offering := slices.DeleteFunc(slices.Clone(db.Layers.Synced()), func(ly *ledger.Layer) bool {
		return !d.cases.Has(ly) || !db.Conflicts.HasOffers(ly)
	})
	for ly, cases := range d.casesOf(offering) {
		open := db.Conflicts.OffersOn(ly, caseIDs(cases))
		for _, c := range cases {
			for _, id := range open[c.ID] {
				offer := db.Conflicts.Get(id)
				base, unit, question := db.Suspects.Meant(offer)
				if question.IsZero() && db.Log.HadSinceRestore(ly, c.ID, offered(policy.Edit(&ly.Layer, base, unit))) {
					d.supersede(offer)
				}
			}
		}
	}
}
