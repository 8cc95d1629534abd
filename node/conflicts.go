package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
	"github.com/satchel-sync/satchel/policy"
)

// Conflict is an edit that did not go in. Central's version of the row stands
// until someone resolves it.
type Conflict struct {
	ID    string `json:"id"`
	Layer string `json:"layer"`
	// Key is the row's key at this node, with commas between several columns.
	Key  string `json:"key"`
	Unit string `json:"unit"`
	// Reason is for people, and Code for programs.
	Reason string    `json:"reason"`
	Code   string    `json:"code"`
	Made   time.Time `json:"made"`
	// Awaiting says that the unit found it, and central has yet to judge the edit.
	Awaiting bool `json:"awaiting,omitempty"`
	// Resolution is empty while it is open, and then "central", "unit", "columns", "both", or
	// "superseded" if a later edit has left nothing to choose.
	Resolution string `json:"resolution,omitempty"`
	// Copyable says that [KeepBoth] can work with no value set.
	Copyable bool `json:"copyable,omitempty"`
	// Mergeable says that [KeepMerged] can. It is set only with Rows.
	Mergeable bool `json:"mergeable,omitempty"`
	// Group, unless empty, is the same in all the open conflicts whose shapes hang together. One choice settles them all.
	Group string `json:"group,omitempty"`
	// Together is set with Rows, if a choice concerns other features too.
	Together *Together `json:"together,omitempty"`
	// Feature names it for [LogFilter], whatever its key.
	Feature string `json:"-"`
	// Rows and ChangedSince are set only by [Node.Conflict].
	Rows *Versions `json:"rows,omitempty"`
	// ChangedSince says that the conflict is open, and that Rows.Current is no longer Rows.Central.
	ChangedSince bool `json:"changed_since,omitempty"`
	// Shown is a fingerprint of Rows, to be given to [Resolution.AsShown].
	Shown string `json:"shown,omitempty"`

	seq uint64
}

// Versions are the row that the unit edited, what the unit made of it, and what
// central had instead. Current is the row as it is now, on which a resolution acts.
type Versions struct {
	Base    Row `json:"base"`
	Unit    Row `json:"unit"`
	Central Row `json:"central"`
	Current Row `json:"current"`
	// UnitShapes and CentralShapes say, as in [Change], how Unit and Current differ from Base.
	UnitShapes    map[string]string `json:"unit_shapes,omitempty"`
	CentralShapes map[string]string `json:"central_shapes,omitempty"`
	// Typeable names the columns for which a person can be asked to type a value, for [Resolution.Set].
	Typeable []string `json:"-"`

	// shown holds a fingerprint for each conflict of the group.
	shown map[string]string
}

// ConflictFilter narrows a list of conflicts. The zero value takes all.
type ConflictFilter struct{ Layer, Unit string }

// Conflicts lists the open conflicts, each unit's in the order of its edits.
func (n *Node) Conflicts(ctx context.Context, filter ConflictFilter) ([]Conflict, error) {
	return read(ctx, n, func(db *replica.DB) ([]Conflict, error) { return listConflicts(db, filter) })
}

func listConflicts(db *replica.DB, filter ConflictFilter) ([]Conflict, error) {
	layers := db.Layers.All()
	if filter.Layer != "" {
		ly, err := db.Layers.Find(filter.Layer)
		if err != nil {
			return nil, err
		}
		layers = []*ledger.Layer{ly}
	}
	if filter.Unit != "" && db.IsCentral() {
		if _, err := findAuthor(db, filter.Unit); err != nil {
			return nil, err
		}
	}
	list := []Conflict{}
	copyable, groups := map[string]bool{}, db.Conflicts.Groups()
	for _, ly := range layers {
		// Only the keys are kept, so that their numbers can be looked up together.
		var records []*ledger.Conflict
		var keys []wire.Row
		for c := range db.Conflicts.Open(ly) {
			if filter.Unit == "" || strings.EqualFold(db.Peers.NameOf(c.Author), filter.Unit) {
				copyable[c.ID] = isCopyable(ly, c, c.Central)
				key := ly.KeyOf(c.Key())
				c.Base = nil
				c.Unit = key
				c.Central = nil
				records = append(records, c)
				keys = append(keys, c.Unit)
			}
		}
		for i, c := range records {
			if i%store.BatchRows == 0 {
				db.Numbers.Prefetch(ly, keys[i:min(i+store.BatchRows, len(keys))])
			}
			described := describeConflict(db, c)
			described.Group = groups.Name(c)
			described.Copyable = copyable[c.ID] && described.Group == ""
			list = append(list, described)
		}
	}
	slices.SortFunc(list, compareConflicts)
	return list, nil
}

func compareConflicts(a, b Conflict) int {
	return cmp.Or(cmp.Compare(a.Unit, b.Unit), cmp.Compare(a.seq, b.seq), cmp.Compare(a.Layer, b.Layer),
		cmp.Compare(len(a.Key), len(b.Key)), cmp.Compare(a.Key, b.Key), cmp.Compare(a.ID, b.ID))
}

// Conflict is like [Node.PeekConflict], but records that a person has seen the rows. A resolution may then
// overwrite them.
func (n *Node) Conflict(ctx context.Context, id string) (Conflict, error) {
	c, err := n.PeekConflict(ctx, id)
	if err != nil || !c.ChangedSince && c.Group == "" {
		return c, err
	}
	err = n.dir().Do(ctx, store.Seal, func(db *replica.DB) error {
		for id, shown := range c.Rows.shown {
			if record := db.Conflicts.Get(id); record != nil {
				db.Conflicts.MarkShown(record, shown)
			}
		}
		return nil
	})
	if errors.Is(err, store.ErrLocked) && store.IsImpatient(ctx) {
		// With no record, a resolution has only to say what was shown.
		return c, nil
	}
	return c, err
}

// PeekConflict returns one conflict, open or not, with its rows as they are now,
// unsealed edits included. The start of an id is enough if only one has it.
func (n *Node) PeekConflict(ctx context.Context, id string) (c Conflict, err error) {
	err = n.preview(ctx, func(db *replica.DB) error {
		record, err := findConflict(db, id)
		if err != nil {
			return err
		}
		ly := db.Layers.Get(record.Layer)
		current := db.Conflicts.Current(record)
		base, unit, _ := db.Suspects.Meant(record)
		rows := db.Files.Versions(ly, base, unit, record.Central, current)
		c = describeConflict(db, record)
		c.Rows = newVersions(db, ly, rows)
		teller := newShapeTeller(ly)
		c.Rows.UnitShapes, c.Rows.CentralShapes = teller.tell(ly, base, unit), teller.tell(ly, base, current)
		c.Rows.Typeable = typeable(ly, record)
		c.Shown = fingerprint(db, record, current)
		if c.Resolution != "" {
			return nil
		}
		c.Group = db.Conflicts.Groups().Name(record)
		c.Copyable = c.Group == "" && isCopyable(ly, record, current)
		c.Mergeable = c.Group == "" && withoutClashes(ly, record.Cause, base, unit, current) != nil
		c.ChangedSince = !slices.Equal(c.Rows.Central, c.Rows.Current)
		return c.describeGroup(db)
	})
	return c, err
}

// describeGroup adds to an open conflict what a choice in it decides besides.
func (c *Conflict) describeGroup(db *replica.DB) error {
	groups, err := openGroups(db, []string{c.ID}, KeepUnit())
	if err != nil {
		return err
	}
	c.Together = groups[0].together(db)
	c.Shown = groups[0].fingerprint(db, func(ly *ledger.Layer, id string) wire.Row { return db.Base.Get(ly, id).Row })
	c.Rows.shown = map[string]string{}
	for _, m := range groups[0] {
		record := db.Conflicts.Get(m.id)
		c.Rows.shown[m.id] = fingerprint(db, record, db.Conflicts.Current(record))
	}
	return nil
}

// copyCauses are those for which the unit's row is sound in itself, and only central's version is in its way.
var copyCauses = []string{
	reason.Clash, reason.FeatureClash, reason.KeyTaken, reason.TwoCopies, reason.TwoChoices, reason.JoinedOther, reason.Lost,
}

// isCopyable reports whether the unit's version can be added beside the row that central has.
func isCopyable(ly *ledger.Layer, c *ledger.Conflict, central wire.Row) bool {
	if c.Unit == nil || central == nil || ly.Frozen() || !slices.Contains(copyCauses, c.Cause.Code) {
		return false
	}
	_, hasKey := c.CopyKey(ly)
	differs := func(i int) bool {
		return ly.IsKey(i) || c.Unit[i].Kind == wire.Null || !ly.Columns[i].Same(c.Unit[i], central[i])
	}
	repeats := func(columns []int) bool { return !slices.ContainsFunc(columns, differs) }
	breaksIndex := func(x wire.Index) bool { return x.Unique && repeats(x.Columns) }
	// Rows that refer to the feature by a column that is not its key would have two parents.
	sharesChildren := func(k ledger.Link) bool { return !k.List && repeats(k.To) }
	return hasKey && !slices.ContainsFunc(ly.Indexes, breaksIndex) &&
		!slices.ContainsFunc(slices.Concat(ly.Inbound, ly.Pointed), sharesChildren)
}

// newVersions names the rows, which are in the order of the fields of [Versions].
func newVersions(db *replica.DB, ly *ledger.Layer, rows []wire.Row) *Versions {
	return &Versions{
		Base:    newRow(db.Ledger, ly, rows[0]),
		Unit:    newRow(db.Ledger, ly, rows[1]),
		Central: newRow(db.Ledger, ly, rows[2]),
		Current: newRow(db.Ledger, ly, rows[3]),
	}
}

// fingerprint is a hash of what a person's choice depends on: the unit's edit, and the row that it would change.
func fingerprint(db *replica.DB, c *ledger.Conflict, current wire.Row) string {
	ly := db.Layers.Get(c.Layer)
	hash := func(row wire.Row) uint64 {
		// A file that is not sealed yet is known only by its path.
		plain := slices.Clone(row)
		for i, v := range row {
			plain[i] = ledger.Plain(v)
		}
		return ly.Hash(plain, true)
	}
	edit := policy.Edit(&ly.Layer, c.Base, c.Unit)
	return fmt.Sprintf("%016x%016x", hash(edit.New), hash(current))
}

func findConflict(db *replica.DB, id string) (found *ledger.Conflict, err error) {
	found = db.Conflicts.Get(id)
	if found == nil && id != "" {
		for c := range db.Conflicts.All(strings.ToLower(id)) {
			if found != nil {
				return nil, fmt.Errorf("several conflicts start with %q; give more of the id", id)
			}
			found = c
		}
	}
	if found == nil {
		return nil, fmt.Errorf("there is no conflict %q; `satchel conflicts list` shows the open ones", id)
	}
	return found, nil
}

func describeConflict(db *replica.DB, c *ledger.Conflict) Conflict {
	ly := db.Layers.Get(c.Layer)
	return Conflict{
		ID:         c.ID,
		Layer:      ly.Name,
		Key:        db.Numbers.KeyText(ly, c.Key()),
		Unit:       db.Peers.NameOf(c.Author),
		Reason:     c.Words(),
		Code:       c.Cause.Code,
		Made:       moment(c.Made),
		Awaiting:   db.Conflicts.Awaiting(c),
		Resolution: c.Resolution,
		Feature:    featureName(ly, ly.Identity(c.Key())),
		seq:        c.Revision.Seq,
	}
}
