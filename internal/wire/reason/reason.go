// Package reason names the causes of conflicts, and words them for people.
// Only the codes are stored and compared, so the words may change.
package reason

import (
	"fmt"
	"strings"

	"github.com/satchel-sync/satchel/internal/wire"
)

// The codes. They are part of the format.
const (
	Clash           = "clash"
	FeatureClash    = "feature-clash"
	KeyTaken        = "key-taken"
	DeletedChanged  = "deleted-changed"
	ChangedDeleted  = "changed-deleted"
	ColumnDropped   = "column-dropped"
	TooLarge        = "too-large"
	Refused         = "refused"
	Published       = "published"
	NotOwn          = "not-own"
	WrongOwner      = "wrong-owner"
	NotSubscribed   = "not-subscribed"
	LayerRemoved    = "layer-removed"
	Held            = "held"
	NoParent        = "no-parent"
	ForeignParent   = "foreign-parent"
	ParentStays     = "parent-stays"
	HasChildren     = "has-children"
	ForeignChildren = "foreign-children"
	EditedChild     = "edited-child"
	UnseenChildren  = "unseen-children"
	Suspect         = "suspect"
	MovedKey        = "moved-key"
	Renumbered      = "renumbered"
	UnseenDelete    = "unseen-delete"
	HiddenShape     = "hidden-shape"
	TwoCopies       = "two-copies"
	Repeated        = "repeated"
	TwoChoices      = "two-choices"
	JoinedOther     = "joined-other"
	JoinedExtra     = "joined-extra"
	Lost            = "lost"
	Adrift          = "adrift"
	Reissued        = "reissued"
	LostColumns     = "lost-columns"
	LostShape       = "lost-shape"
	SameGround      = "same-ground"
	Tied            = "tied"
	Replaced        = "replaced"
	// Other has, as its one field, the words of a release whose code is not known here.
	Other = "other"
)

// In a sentence, {1} stands for the cause's first field.
var sentences = map[string]string{
	Clash:           "both sides changed {1}",
	FeatureClash:    "both sides changed this feature, and its layer merges whole features",
	KeyTaken:        "a different row with this key was added elsewhere",
	DeletedChanged:  "the unit deleted a row that was changed elsewhere",
	ChangedDeleted:  "the unit changed a row that was deleted elsewhere, or never went in",
	ColumnDropped:   "column {1} was dropped meanwhile",
	TooLarge:        "with the changes made elsewhere the row would be over {1} MiB",
	Refused:         "the database refused it: {1}",
	Published:       "layer {1} is published, so only an admin unit may edit it",
	NotOwn:          "the row is not {1}'s, and in layer {2} a unit edits only its own",
	WrongOwner:      "its {1} must be {2}, since in layer {3} a unit edits only its own rows",
	NotSubscribed:   "layer {1} is not one of {2}'s",
	LayerRemoved:    "layer {1} was removed meanwhile",
	Held:            "layer {1} is held at {2}; the edit is tried again when that ends",
	NoParent:        "its {1} refers to a row of {2} that was deleted, or never went in",
	ForeignParent:   "its {1} refers to a row of {2} that is not {3}'s",
	ParentStays:     "the row of {1} that it belongs to could not be deleted",
	HasChildren:     "rows of {1} still refer to it",
	ForeignChildren: "rows of {1} that the unit may not edit refer to it",
	EditedChild:     "a row of {1} that refers to it has an edit of its own",
	UnseenChildren:  "rows of {1} that refer to it were added or changed elsewhere",
	Suspect: "column {1} of {4} holds {2}, the number of a new row of {3} that has been given another; is {1} a reference? " +
		"Answer once, with `satchel layer set {4} --reference {1}={3}` or `satchel layer set {4} --no-reference {1}`",
	MovedKey: "its key column {1} holds {2}, the number of a new row of {3} that has been given another; " +
		"keep central's version, and add the row again with the new number",
	Renumbered: "it uses a number that had just passed to another feature, and an open editor may still have meant the first; " +
		"if so, keep central's version, and make the edit again on the right feature; if not, keep the unit's",
	UnseenDelete: "it, or the feature that it belongs to, was deleted in an editor that was open while rows of that feature came in; " +
		"if those are to go too, keep the unit's version",
	HiddenShape: "it was deleted, or given another key, in a GeoPackage that cannot show its shape for its coordinate system; " +
		"if the shape is to go, keep the unit's version",
	TwoCopies:   "the row was edited in two copies of the unit's database",
	Repeated:    "central has had this edit before",
	TwoChoices:  "central had already resolved this conflict in another way",
	JoinedOther: "the unit's own copy of this row differed from central's when it joined",
	JoinedExtra: "the unit had this row when it joined, and central did not",
	Lost:        "central had this version before it was restored from a backup, and the unit has kept it",
	Adrift:      "central was restored from a backup, and cannot tell whether this edit undoes one that it has lost",
	Reissued: "its {1} holds {2}, a number that may have passed to another row of {3} since central was restored; " +
		"if it has, keep central's version, and make the edit again with the number that the right row has now",
	LostColumns: "the edit was made with columns that central has lost in a restore; the unit's table has their values",
	LostShape:   "the edit also reshaped a geometry that neither central nor the unit still has; the record lacks that change",
	SameGround:  "an edit elsewhere has given the same ground, or stretch of line, to another feature",
	Tied:        "its shape goes together with an edit of {1} that did not go in",
	Replaced:    "the edit had gone in, and {1} has since confirmed a shape that replaces some of it; central's side is that shape",
	Other:       "{1}",
}

// New returns a cause.
func New(code string, fields ...string) wire.Cause { return wire.Cause{Code: code, Fields: fields} }

// SetAsideBySeal reports whether a code is one with which a unit's seal keeps an edit out of its revision.
func SetAsideBySeal(code string) bool {
	return code == Renumbered || code == TwoCopies || code == UnseenDelete || code == HiddenShape
}

// Words returns the sentence for a cause.
func Words(c wire.Cause) string {
	var pairs []string
	for i, field := range c.Fields {
		pairs = append(pairs, fmt.Sprintf("{%d}", i+1), field)
	}
	return strings.NewReplacer(pairs...).Replace(sentences[c.Code])
}

// Of returns the cause of a conflict. If another release made the record, with
// a code that is unknown here, it returns [Other] with that release's words.
func Of(c *wire.Conflict) wire.Cause {
	if _, known := sentences[c.Cause.Code]; known {
		return c.Cause
	}
	return New(Other, c.Reason)
}
