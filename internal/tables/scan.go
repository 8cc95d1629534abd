package tables

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// scanMode says what a scan takes a difference between a table and the base for.
type scanMode int

const (
	// asEdits takes it for people's work, which goes into the open revision.
	asEdits scanMode = iota
	// asEffects takes it for what central's cascades and triggers made of an edit. That goes into the open revision too.
	asEffects
	// asNoise takes it for what a unit's triggers did during an import. That does not travel.
	asNoise
	// asDamage takes it for something that is to be overwritten with the base.
	asDamage
)

// scan compares rows of the tables with the base. It gathers them first, under
// the identities that they had; then finds the new rows; and only then compares,
// when a reference to a new row can be told from one to an old row.
type scan struct {
	*Tables
	Decision
	mode scanMode
	// takingOver says that the tables held rows before their layers arrived, as in [Tables.Reconcile].
	takingOver bool

	// found holds a finding for each row that was gathered.
	found *ledger.Set[finding]
	// born holds the birth id of each new row of a numbered layer.
	born *ledger.Set[ledger.Birth]
	// retyped holds each layer's [ledger.Status.Retyped], as it was before the scan.
	retyped map[*ledger.Layer][]string
	// needsMend says that some row in the tables must be overwritten with its base row.
	needsMend bool
	// aside holds the edits that are to become conflicts, by the code of their cause.
	aside map[string]*ledger.Set[ledger.Versions]

	// The next fields serve edits that rest on other edits (dependents.go).

	// heldBack marks the held layers that may have unsealed edits.
	heldBack map[*ledger.Layer]bool
	// waitsFor is the first of those on which an edit was found to rest.
	waitsFor *ledger.Layer
	// sharesVertices says that an edit waits because of its shape.
	sharesVertices bool
	// heldNotes holds the waiting notes of held layers, and unreadable marks the layers whose notes could not be read.
	heldNotes  map[*ledger.Layer]*ledger.Set[[]store.Stamp]
	unreadable map[*ledger.Layer]bool
	// heldEdits holds, once they are read, the shapes that wait in held layers (heldshapes.go).
	heldEdits map[*ledger.Layer]*heldEdits
	// withheld holds the inserts and deletes that are undone or set aside.
	withheld *ledger.Set[withholding]
	// verdicts says which columns are suspects, and likely which of those are likely references.
	verdicts, likely ledger.Verdicts

	// The next fields tell this database's saves from those of its copies (runs.go, copies.go).

	// runs holds the times of each layer's saves.
	runs map[*ledger.Layer]runs
	// saves are those of the row that is being compared.
	saves ledger.Saves
	// sealedBefore holds, by local key, what another copy of the database has sealed.
	sealedBefore *ledger.Set[earlierSeal]
	// noted holds, by identity, the rows that have notes at a unit.
	noted *ledger.Set[notedKey]
	// undone marks the layers in which a save may have undone an earlier one.
	undone map[*ledger.Layer]bool
	// keptOut marks the layers with an edit that does not go into the revision.
	keptOut map[*ledger.Layer]bool

	// doubted holds the layers with numbers in doubt (doubts.go), and usedDoubted those numbers that edits have used.
	doubted     map[wire.LayerID]*ledger.Layer
	usedDoubted *ledger.Marks
	// audiences has, in a seal, those of the layers whose saves may have been typed before an import (unsaved.go).
	audiences map[*ledger.Layer]*Audience
	// opened is that of the finding which is being compared.
	opened uint64
	// tears is that of the layer which is being compared, or nil.
	tears *tearSearch
}

// The flags of a finding.
const (
	// wasDeleted marks a key whose row was deleted, though another may have it now.
	wasDeleted = 1 << iota
	// wasRekeyed marks a key that an update has given to a row.
	wasRekeyed
	// sealedElsewhere marks a row that is older than what another copy of the database has sealed.
	sealedElsewhere
	// inTwoCopies marks one that both copies have edited.
	inTwoCopies
)

// finding is a row as the table has it, with what its notes say.
type finding struct {
	// row is in local form, or nil.
	row   wire.Row
	flags uint64
	// key and stamps are the note's. They are set only in a seal.
	key    wire.Row
	stamps wire.Value
	// birth is the run of saves that made the row, and first and last are the first and last to touch it.
	// They count from 1, and are 0 if no save explains the row.
	birth, first, last uint64
	// opened is the [Audience.Turn] at which the editor that saved the row opened, or 0 if that is not known.
	opened uint64
}

func (f finding) tuple() state.Tuple {
	if f.key == nil {
		return state.Tuple{Nums: []uint64{f.flags}, Rows: []wire.Row{f.row}}
	}
	return state.Tuple{
		Nums: []uint64{f.flags, f.birth, f.first, f.last, f.opened},
		Rows: []wire.Row{f.row, f.key, {f.stamps}},
	}
}

func findingOf(t state.Tuple) finding {
	f := finding{flags: t.Nums[0], row: t.Rows[0]}
	if len(t.Rows) > 1 {
		f.key, f.stamps = t.Rows[1], t.Rows[2][0]
		f.birth, f.first, f.last = t.Nums[1], t.Nums[2], t.Nums[3]
		f.opened = t.Nums[4]
	}
	return f
}

func (ts *Tables) newScan(mode scanMode) *scan {
	return &scan{
		Tables: ts,
		mode:   mode,

		found:        ledger.NewSet(ts.Layers, ledger.Codec[finding]{Encode: finding.tuple, Decode: findingOf}),
		born:         ledger.NewSet(ts.Layers, ledger.BirthCodec),
		sealedBefore: ledger.NewSet(ts.Layers, earlierSealCodec),
		noted:        ledger.NewSet(ts.Layers, notedKeyCodec),
		withheld:     ledger.NewSet(ts.Layers, withholdingCodec),
		usedDoubted:  ts.Layers.NewMarks(),

		retyped:    map[*ledger.Layer][]string{},
		runs:       map[*ledger.Layer]runs{},
		aside:      map[string]*ledger.Set[ledger.Versions]{},
		heldBack:   map[*ledger.Layer]bool{},
		heldNotes:  map[*ledger.Layer]*ledger.Set[[]store.Stamp]{},
		heldEdits:  map[*ledger.Layer]*heldEdits{},
		unreadable: map[*ledger.Layer]bool{},
		undone:     map[*ledger.Layer]bool{},
		keptOut:    map[*ledger.Layer]bool{},
		verdicts:   ledger.Verdicts{},
		likely:     ledger.Verdicts{},
	}
}

// gather removes a layer's notes from the database, and puts the rows that they name into s.found. If all is true,
// it puts in every row of the table and of the base too.
func (s *scan) gather(ly *ledger.Layer, all bool) error {
	if all {
		s.Progress.Start("comparing "+ly.Name, ly.Rows)
		for id, r := range s.Base.All(ly) {
			if r.InTable() != nil {
				s.found.Put(ly, id, finding{})
			}
		}
		if err := s.read(ly, nil, nil); err != nil {
			return err
		}
	}
	// What the triggers noted while they were out of step says nothing of identity.
	trusted := s.mode == asEdits && !ly.Recheck && ly.Table.Capture != store.Gone
	s.retyped[ly] = ly.Retyped
	ly.Compared()
	return s.tx.Notes(&ly.Layer, func(notes []store.Note) error {
		keys := noteKeys(notes)
		findings := map[string]finding{}
		for i, id := range s.identify(ly, keys) {
			f := s.readNote(ly, notes[i], trusted)
			f.flags |= findings[id].flags
			findings[id] = f
			if earlier, ok := s.found.Get(ly, id); ok {
				f.row = earlier.row
			}
			s.found.Put(ly, id, f)
		}
		return s.read(ly, keys, findings)
	})
}

func noteKeys(notes []store.Note) []wire.Row {
	keys := make([]wire.Row, len(notes))
	for i, n := range notes {
		keys[i] = n.Key
	}
	return keys
}

// readNote returns what a note says of its row. trusted says that its stamps can tell a new row from an old one.
func (s *scan) readNote(ly *ledger.Layer, n store.Note, trusted bool) (f finding) {
	stamps, flags := s.unsealed(ly, n)
	f.flags = flags
	for _, stamp := range stamps {
		if trusted && stamp.Op() == store.Deleted {
			f.flags |= wasDeleted
		}
		if trusted && stamp.Op() == store.Rekeyed {
			f.flags |= wasRekeyed
		}
	}
	all := s.runs[ly]
	if len(all) == 0 {
		return f
	}
	unsaved{s.Tables}.seeSave(n)
	if a := s.audiences[ly]; a != nil {
		f.opened = a.openedBy(n, s.Meta.UnsavedFor())
	}
	f.key = n.Key
	f.stamps = packStamps(n.Stamps)
	if len(stamps) > 0 {
		place := func(stamp store.Stamp) uint64 { return uint64(all.of(stamp)) + 1 }
		f.birth = place(birthStamp(stamps))
		f.first = place(stamps[0])
		f.last = place(stamps[len(stamps)-1])
	}
	return f
}

// identify returns the identities of rows in local form.
func (ts *Tables) identify(ly *ledger.Layer, rows []wire.Row) []string {
	ts.TrimCaches()
	keys := make([]wire.Row, len(rows))
	for i, row := range rows {
		keys[i] = ly.KeyOf(row)
	}
	ts.Numbers.ToWire(ly, keys)
	ids := make([]string, len(rows))
	for i, key := range keys {
		ids[i] = ly.Identity(key)
	}
	return ids
}

// read puts the table's rows with the given keys, or all its rows if keys is nil, into s.found. findings holds what
// their notes say.
func (s *scan) read(ly *ledger.Layer, keys []wire.Row, findings map[string]finding) error {
	return s.tx.Rows(&ly.Layer, keys, func(rows []wire.Row) error {
		for i, id := range s.identify(ly, rows) {
			if err := s.checkRow(ly, id, rows[i]); err != nil && s.mode == asEdits {
				return holdFor(ly, err)
			}
			f := findings[id]
			f.row = rows[i]
			s.found.Put(ly, id, f)
		}
		if keys == nil {
			s.Progress.Add(int64(len(rows)))
		}
		return s.Err()
	})
}

// checkRow returns an error for a row that cannot travel, or that cannot be told from another.
func (s *scan) checkRow(ly *ledger.Layer, id string, row wire.Row) error {
	if !ly.Numbered {
		other, ok := s.found.Get(ly, id)
		if ok && other.row != nil && !slices.Equal(ly.KeyOf(other.row), ly.KeyOf(row)) {
			return &store.UnfitError{Reason: "two rows have one key, spelt in two ways; change or delete one of them"}
		}
	}
	return ly.Check(row)
}
