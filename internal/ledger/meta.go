package ledger

import (
	"cmp"
	"time"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Meta changes through the methods below, or those of [Node], so that every change to it has a name.

// Meta is the stored state of the node as a whole. Times are in Unix seconds.
type Meta struct {
	// Format is the version of the state's layout, which decides whether it must be migrated.
	Format int `msgpack:"Format"`
	// Store is the version of the store's own tables.
	Store int `msgpack:"Store,omitempty"`
	// Network is the id of the network that this node belongs to.
	Network string `msgpack:"Network"`
	// Node is this node's own id and name. Central's id is 0.
	Node wire.Peer `msgpack:"Node"`

	// Head is this node's last revision.
	Head wire.Position `msgpack:"Head"`
	// Upstream is, at a unit, central's revision that the last answer brought it to.
	Upstream wire.Position `msgpack:"Upstream"`
	// Acked is the last of a unit's own revisions that central has judged. Each bundle carries all the later ones.
	Acked uint64 `msgpack:"Acked"`
	// KeepsLostRows says that a unit keeps rows from a state that central has lost in a restore. Its new revisions then
	// name no state of central's.
	KeepsLostRows bool `msgpack:"Stranded"`
	// Resent is the unit's last revision at the time of central's last restart. Until that is acknowledged, new
	// revisions say which row each plain number meant.
	Resent uint64 `msgpack:"Resent,omitempty"`
	// NeedsAnswer says that a unit's tables have rows that only an answer can put right, so its bundles ask for one.
	NeedsAnswer bool `msgpack:"Apart,omitempty"`
	// Serial is the number of the last bundle that this node made. Peers use it to tell which of two bundles is newer.
	Serial uint64 `msgpack:"Serial"`

	// AllowEdits says that people may edit central's tables directly. Otherwise they are locked.
	AllowEdits bool `msgpack:"AllowEdits"`
	// Admin says that this is an admin unit, which may give orders.
	Admin bool `msgpack:"Admin"`
	// Existing is what a unit does with tables that hold rows before their layers arrive: adopt the rows, or replace
	// them. If it is empty, a person is yet to choose.
	Existing string `msgpack:"Existing"`
	// Roster is central's last revision to change a unit. An admin unit that is behind it is sent the list of units.
	Roster uint64 `msgpack:"Roster"`
	// Refusals are central's reasons for not carrying out an admin unit's orders. They are kept until it gives
	// another.
	Refusals []string `msgpack:"Refusals"`

	// KeepDays is how many days history is kept, or 0 for the default. Read it through [Node.KeepDays].
	KeepDays int64 `msgpack:"KeepDays"`
	// KeepsAll says that history is never forgotten. KeepDays then bears only on working records, such as those of bundles.
	KeepsAll bool `msgpack:"KeepsAll,omitempty"`
	// PrunedOn is the day of Age on which history was last pruned, so that this happens once a day.
	PrunedOn int64 `msgpack:"PrunedOn"`
	// UndatedColumns is the last revision from before former definitions were kept.
	UndatedColumns uint64 `msgpack:"UndatedColumns,omitempty"`
	// Pruned is the last revision whose entries have been forgotten.
	Pruned uint64 `msgpack:"Pruned"`

	// KeyCount is the length of the longest key chain that the node has had. A shorter one in its folder shows that
	// the folder was restored.
	KeyCount int `msgpack:"KeyCount"`
	// KeysSaved is the length of the chain that was last backed up, or 0 if the present one has no backup.
	KeysSaved int `msgpack:"KeysSaved"`

	// Recoveries lists the restores, of this node or a peer, that were lately noticed.
	Recoveries []Recovery `msgpack:"Recoveries"`
	// Restored is when central noticed that it was restored. It goes back to 0 once a person has seen to that.
	Restored int64 `msgpack:"Restored,omitempty"`
	// RestoredAt is the revision that central had when it noticed its last restore. All later ones were made since.
	// It may have made earlier ones since too, but cannot tell those from the ones in the backup.
	RestoredAt uint64 `msgpack:"RestoredAt,omitempty"`
	// Restores counts the restores that central has noticed, or at a unit, had noticed by Upstream.
	Restores uint32 `msgpack:"Restores,omitempty"`
	// Revoked counts the invites that are known to have ended. Peers compare their counts to tell whether one lacks
	// some.
	Revoked int `msgpack:"Revoked,omitempty"`

	// Age is the node's own clock, in seconds, by which it forgets history. age.go explains it.
	Age int64 `msgpack:"Age,omitempty"`
	// FirstAge is the value at which Age started. It stands in for the age of what was stored before there were ages.
	FirstAge int64 `msgpack:"FirstAge,omitempty"`
	// Clock is the machine's time when Age last followed it.
	Clock int64 `msgpack:"Clock,omitempty"`

	Connections `msgpack:",inline"`
	// UnsavedDays is how long an editor that cannot be seen may leave an edit unsaved, or 0 for the default. Read it through
	// [Meta.UnsavedFor].
	UnsavedDays int64 `msgpack:"UnsavedDays,omitempty"`

	// Zone names the time zone in which the node's editors work. It is empty for UTC.
	Zone string `msgpack:"Zone,omitempty"`
	// Projects holds a hash for each stored QGIS project whose relations have been read, so that none is read twice.
	Projects []uint64 `msgpack:"Projects,omitempty"`
	// Files says that some layer has, or had, attachments. Until then the work for them is skipped.
	Files bool `msgpack:"Files"`
	// Shelf says that a project or a file is, or was, published to or by this node. Until then the work for them is skipped.
	Shelf bool `msgpack:"Shelf,omitempty"`
	// ProjectSetup is a hash of the layers and the database for which a unit's projects were last written.
	ProjectSetup uint64 `msgpack:"ProjectSetup,omitempty"`
	// FileCount counts the attachments that are known to be on the disk.
	FileCount int64 `msgpack:"FileCount"`
	// Missing counts the names that rows cite, and that lack their files.
	Missing int64 `msgpack:"Missing"`
}

// firstWithFormer is the first version of the store under which former definitions were kept.
const firstWithFormer = 4

// Migrated records the versions that the state and the store's own tables have now.
func (m *Meta) Migrated(format, storeVersion int) {
	if m.Store < firstWithFormer {
		m.UndatedColumns = m.Head.Seq
	}
	m.Format = format
	m.Store = storeVersion
}

// Joined records what a new unit was told: whether it is an admin unit, and what to do with rows that it has.
func (m *Meta) Joined(admin bool, existing string) {
	m.Admin = admin
	m.Existing = existing
}

// SetAllowEdits opens central's layers to direct edits, or locks them, from the next seal on.
func (m *Meta) SetAllowEdits(allow bool) { m.AllowEdits = allow }

// SetZone records in which time zone the node's editors work.
func (m *Meta) SetZone(here *time.Location) {
	m.Zone = here.String()
	if here == time.UTC {
		m.Zone = ""
	}
}

// defaultUnsavedDays is well above a holiday or a field trip.
const defaultUnsavedDays = 90

// UnsavedFor returns how many hours an editor that cannot be seen may leave an edit unsaved.
func (m *Meta) UnsavedFor() int64 { return 24 * cmp.Or(m.UnsavedDays, defaultUnsavedDays) }

// SetUnsavedDays sets that time.
func (m *Meta) SetUnsavedDays(days int64) { m.UnsavedDays = days }

// SetKeepDays sets how long history is kept, and makes pruning due.
func (m *Meta) SetKeepDays(days int64) {
	m.KeepDays, m.KeepsAll = days, false
	m.PrunedOn = 0
}

// KeepAll has history kept for good.
func (m *Meta) KeepAll() { m.KeepDays, m.KeepsAll = 0, true }

// NextSerial returns the number of a new bundle.
func (m *Meta) NextSerial() uint64 {
	m.Serial++
	return m.Serial
}

// SkipSerials makes later bundles count on from one that an earlier copy of the database has made.
func (m *Meta) SkipSerials(used uint64) { m.Serial = max(m.Serial, used) }

// KeysSeen records the length of the key chain in the node's folder, unless the node has had a longer one.
func (m *Meta) KeysSeen(count int) { m.KeyCount = max(m.KeyCount, count) }

// KeysAccepted records that central has taken up the chain that a unit was left with after a restore.
func (m *Meta) KeysAccepted(count int) { m.KeyCount = count }

// KeysRotated records a new chain, which has no backup yet.
func (m *Meta) KeysRotated(count int) {
	m.KeyCount = count
	m.KeysSaved = 0
}

// KeysBackedUp records that a chain of that length is in a backup.
func (m *Meta) KeysBackedUp(count int) { m.KeysSaved = count }

// Answered records, at a unit, an answer with that head, which acknowledges the revisions up to acked.
func (m *Meta) Answered(acked uint64, head wire.Head) {
	m.Acked = acked
	m.Upstream = head.Position
	m.Restores = head.Restores
}

// FellBehind records that a unit's tables have rows which only an answer can put right.
func (m *Meta) FellBehind() { m.NeedsAnswer = true }

// CaughtUp records that an answer has put right the rows that [Meta.FellBehind] was called for.
func (m *Meta) CaughtUp() { m.NeedsAnswer = false }

// OrderDeclined keeps central's reason for not carrying out an order of this admin unit's.
func (m *Meta) OrderDeclined(why string) { m.Refusals = append(m.Refusals, why) }

// RosterChanged records central's revision that has changed a unit.
func (m *Meta) RosterChanged(seq uint64) { m.Roster = seq }

// InviteEnded counts one more revocation.
func (m *Meta) InviteEnded() { m.Revoked++ }

// ProjectsRead records the hashes of the stored QGIS projects whose relations are known.
func (m *Meta) ProjectsRead(hashes []uint64) { m.Projects = hashes }

// ShelfUsed records that something has been published.
func (m *Meta) ShelfUsed() { m.Shelf = true }

// ProjectsWritten records for which layers and database a unit's projects are.
func (m *Meta) ProjectsWritten(setup uint64) { m.ProjectSetup = setup }

// CountFiles adds to the number of attachments that are known on the disk.
func (m *Meta) CountFiles(more int64) { m.FileCount += more }

// CountMissing adds to the number of names that lack their files.
func (m *Meta) CountMissing(more int64) { m.Missing += more }

// CentralRestored records when central noticed that it was restored, and the revision that it had then.
func (m *Meta) CentralRestored(now time.Time) {
	m.Restored = now.Unix()
	m.RestoredAt = m.Head.Seq
	m.Restores++
}

// RestoresLost makes central count on from the restores that it had noticed in a time that it has lost.
func (m *Meta) RestoresLost(count uint32) { m.Restores = max(m.Restores, count) }

// RestoreSeen records that a person has seen to the restore.
func (m *Meta) RestoreSeen() { m.Restored = 0 }
