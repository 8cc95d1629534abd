package ledger

import (
	"time"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Meta is the state of the node as a whole.
type Meta struct {
	Format int `msgpack:"Format"`
	// Store is the version of the store's own tables.
	Store   int       `msgpack:"Store,omitempty"`
	Network string    `msgpack:"Network"`
	Node    wire.Peer `msgpack:"Node"`
	// Head is this node's last revision.
	Head wire.Position `msgpack:"Head"`
	// Upstream is the central revision that a unit has reached, and Acked the
	// last of its own that central has judged.
	Upstream wire.Position `msgpack:"Upstream"`
	Acked    uint64        `msgpack:"Acked"`
	// Stranded says that a unit keeps rows from a state that central has lost.
	Stranded bool `msgpack:"Stranded"`
	// Resent is a unit's last revision from before central's last restart.
	Resent uint64 `msgpack:"Resent,omitempty"`
	// Apart says that a unit's tables have rows that only an answer can put right.
	Apart bool `msgpack:"Apart,omitempty"`
	// Serial counts the bundles made.
	Serial     uint64 `msgpack:"Serial"`
	AllowEdits bool   `msgpack:"AllowEdits"`
	Admin      bool   `msgpack:"Admin"`
	// Existing is what a unit does with tables that hold rows before their layers arrive.
	Existing string `msgpack:"Existing"`
	// Roster is central's last revision to change a unit.
	Roster uint64 `msgpack:"Roster"`
	// Refusals are central's reasons for not carrying out an admin unit's orders, until it gives another.
	Refusals []string `msgpack:"Refusals"`
	// KeepDays is how long history is kept. Pruned is the last revision to have
	// lost its entries, and PrunedOn the day when that was last seen to.
	KeepDays int64  `msgpack:"KeepDays"`
	PrunedOn int64  `msgpack:"PrunedOn"`
	Pruned   uint64 `msgpack:"Pruned"`
	// KeyCount is the length of the longest chain that the node has had, and KeysSaved of the last that was backed up.
	KeyCount  int `msgpack:"KeyCount"`
	KeysSaved int `msgpack:"KeysSaved"`
	// Recoveries are the restores that were noticed.
	Recoveries []Recovery `msgpack:"Recoveries"`
	// Restored is when central noticed that it was restored, until a person has
	// seen to that. RestoredAt is the revision that it had then.
	Restored   int64  `msgpack:"Restored,omitempty"`
	RestoredAt uint64 `msgpack:"RestoredAt,omitempty"`
	// Revoked counts the invites that are known to have ended.
	Revoked int `msgpack:"Revoked,omitempty"`
	// Age is the node's own clock, which started at FirstAge. Clock is the machine's when Age last followed it.
	Age      int64 `msgpack:"Age,omitempty"`
	FirstAge int64 `msgpack:"FirstAge,omitempty"`
	Clock    int64 `msgpack:"Clock,omitempty"`
	// Projects holds a hash for each stored QGIS project whose relations have been read.
	Projects []uint64 `msgpack:"Projects,omitempty"`
	// Files says that a layer has, or had, attachments. FileCount counts those known on the disk, and Missing the names that lack theirs.
	Files     bool  `msgpack:"Files"`
	FileCount int64 `msgpack:"FileCount"`
	Missing   int64 `msgpack:"Missing"`
}

// Migrated records the versions that the state and the store's own tables have now.
func (m *Meta) Migrated(format, storeVersion int) { m.Format, m.Store = format, storeVersion }

// Joined records what a new unit was told: whether it is an admin unit, and what to do with rows that it has.
func (m *Meta) Joined(admin bool, existing string) { m.Admin, m.Existing = admin, existing }

// SetAllowEdits opens central's layers to direct edits, or locks them, from the next seal on.
func (m *Meta) SetAllowEdits(allow bool) { m.AllowEdits = allow }

// SetKeepDays sets how long history is kept, and makes pruning due.
func (m *Meta) SetKeepDays(days int64) { m.KeepDays, m.PrunedOn = days, 0 }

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
func (m *Meta) KeysRotated(count int) { m.KeyCount, m.KeysSaved = count, 0 }

// KeysBackedUp records that a chain of that length is in a backup.
func (m *Meta) KeysBackedUp(count int) { m.KeysSaved = count }

// Answered records, at a unit, an answer that reaches central's position and acknowledges the revisions up to acked.
func (m *Meta) Answered(acked uint64, position wire.Position) { m.Acked, m.Upstream = acked, position }

// FellBehind records that a unit's tables have rows which only an answer can put right.
func (m *Meta) FellBehind() { m.Apart = true }

// CaughtUp follows the answer that has put them right.
func (m *Meta) CaughtUp() { m.Apart = false }

// OrderDeclined keeps central's reason for not carrying out an order of this admin unit's.
func (m *Meta) OrderDeclined(why string) { m.Refusals = append(m.Refusals, why) }

// RosterChanged records central's revision that has changed a unit.
func (m *Meta) RosterChanged(seq uint64) { m.Roster = seq }

// InviteEnded counts one more revocation.
func (m *Meta) InviteEnded() { m.Revoked++ }

// ProjectsRead records the hashes of the stored QGIS projects whose relations are known.
func (m *Meta) ProjectsRead(hashes []uint64) { m.Projects = hashes }

// CountFiles adds to the number of attachments that are known on the disk.
func (m *Meta) CountFiles(more int64) { m.FileCount += more }

// CountMissing adds to the number of names that lack their files.
func (m *Meta) CountMissing(more int64) { m.Missing += more }

// CentralRestored records when central noticed that it was restored, and the revision that it had then.
func (m *Meta) CentralRestored(now time.Time) { m.Restored, m.RestoredAt = now.Unix(), m.Head.Seq }

// RestoreSeen records that a person has seen to the restore.
func (m *Meta) RestoreSeen() { m.Restored = 0 }
