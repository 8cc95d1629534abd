package judge

import (
	"cmp"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// A row that holds another's stand-in refers to it, whether or not anything declares that; see ledger/standins.go.

// standIns follows the stand-ins in a docket's edits, at central.
type standIns struct {
	db *replica.DB
	by ledger.Vantage
	// layers lists those whose rows can have stand-ins, and owners holds the id of each new row under its own.
	layers []*ledger.Layer
	owners *ledger.Set[wire.Value]
	// holders lists the layers in which an edit holds a stand-in whose row has no key yet.
	holders []*ledger.Layer
}

func newStandIns(db *replica.DB, by ledger.Vantage) *standIns {
	return &standIns{db: db, by: by, layers: db.Layers.WithStandIns(), owners: ledger.NewSet(db.Layers, ledger.ValueCodec)}
}

// replace gives a batch of edits the keys of the rows that went in earlier. It notes the stand-ins of the new
// rows, which get their keys as they are written.
func (s *standIns) replace(ly *ledger.Layer, cases []Case) {
	if len(s.layers) == 0 {
		return
	}
	for _, c := range cases {
		for _, token := range ly.OwnStandIns(c.Edit.New) {
			if c.Edit.Op == wire.Insert {
				s.owners.Put(ly, token, wire.TextValue(c.ID))
			}
		}
	}
	for n, c := range cases {
		cases[n] = c.patched(ly.PatchStandIns(c.Edit.New, func(_ int, token string) string {
			var key string
			if parent, _ := s.ownerOf(token); parent == nil {
				_, key = s.fateOf(token)
			}
			if key == "" && !slices.Contains(s.holders, ly) {
				s.holders = append(s.holders, ly)
			}
			return cmp.Or(key, token)
		}))
	}
}

// ownerOf returns the layer and the id of the docket's new row that has a stand-in, or nil.
func (s *standIns) ownerOf(token string) (*ledger.Layer, string) {
	for _, ly := range s.layers {
		if id, ok := s.owners.Get(ly, token); ok {
			return ly, id.Data
		}
	}
	return nil, ""
}

func (s *standIns) fateOf(token string) (of *ledger.Layer, key string) {
	return s.db.Aliases.Fate(s.by.Author, s.by.SeenInAll(), token)
}

// checkStandIns blames the edits that hold the stand-in of a row which has not gone in. Nothing would replace it later.
func (r round) checkStandIns() {
	for ly, cases := range r.casesOf(r.standIns.holders) {
		for _, c := range slices.DeleteFunc(cases, Case.rejected) {
			ly.PatchStandIns(c.Edit.New, func(column int, token string) string {
				parent, id := r.standIns.ownerOf(token)
				if parent == nil {
					parent, _ = r.standIns.fateOf(token)
				}
				if parent != nil && c.Edit.Op != wire.Delete && (id == "" || r.draft.Row(parent, id) == nil) {
					r.blame(c, reason.NoParent, ly.Columns[column].Name, parent.Name)
				}
				return token
			})
		}
	}
}

// meansRival reports whether an author who refers to a row of central's means a new one of its own, which has the
// same key and has not gone in.
func (r round) meansRival(ly *ledger.Layer, id string) bool {
	if p, ok := r.find(ly, id); ok && isRival(p) {
		return true
	}
	return ly.Aliased && r.hasRival(ly, r.draft.Row(ly, id))
}

// hasRival is meansRival for the rows of earlier revisions.
func (d *Docket) hasRival(ly *ledger.Layer, row wire.Row) bool {
	return d.by.peer != nil && row != nil && d.db.Aliases.HasRival(d.by.vantage, ly, row)
}

// isRival reports whether an edit was rejected for adding a row under another's key.
func isRival(c Case) bool {
	return c.Edit.Op == wire.Insert && c.Cause.Code == reason.KeyTaken && !c.Layer.Numbered
}

// noteTurnedAway records the new rows that have not gone in, for the later edits that refer to them.
func (d *Docket) noteTurnedAway() {
	for c := range d.rejections() {
		if c.Edit.Op == wire.Insert && c.Cause.Code != needless.Code {
			d.db.Aliases.TurnAway(d.by.vantage, c.Layer, c.Edit.New, isRival(c))
		}
	}
}
