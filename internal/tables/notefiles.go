package tables

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A unit's folder has a file for each layer of each seal, with every noted key, its
// stamps, and the row as it was sealed. It outlives the database, so a copy of that
// which turns up later can be told what of its notes is old.

// notesName is the format of such a file's name. It has the layer, the times of the first and last note, the
// revision's number and id, and the node's age.
const notesName = "%08x_%d_%d_%d_%x_%d.notes"

// NotesFile is such a file while it is in the spool.
type NotesFile struct {
	// Path is where the file is now.
	Path string
	// Name is the name that it is to have in [Config.NotesDir].
	Name string
}

// NoteFiles looks after those files.
type NoteFiles struct{ *Tables }

// notesHeader is what the name of such a file says, with the file's path.
type notesHeader struct {
	layer    wire.LayerID
	span     run
	revision wire.Position
	aged     int64
	path     string
}

// sealedKey is one record of such a file.
type sealedKey struct {
	// key is in local form.
	key wire.Row
	// was is the identity of the row that had the key before the seal.
	was    string
	stamps []store.Stamp
	// row is in wire form, or nil if the key had none.
	row wire.Row
}

func packStamps(stamps []store.Stamp) wire.Value {
	var packed []byte
	for _, s := range stamps {
		packed = binary.BigEndian.AppendUint64(packed, uint64(s))
	}
	return wire.Value{Kind: wire.Blob, Data: string(packed)}
}

func unpackStamps(v wire.Value) (stamps []store.Stamp) {
	for packed := range slices.Chunk([]byte(v.Data), 8) {
		stamps = append(stamps, store.Stamp(binary.BigEndian.Uint64(packed)))
	}
	return stamps
}

func (k sealedKey) tuple() state.Tuple {
	return state.Tuple{Rows: []wire.Row{k.key, {wire.TextValue(k.was), packStamps(k.stamps)}, k.row}}
}

func sealedKeyOf(t state.Tuple) sealedKey {
	return sealedKey{key: t.Rows[0], was: t.Rows[1][0].Data, stamps: unpackStamps(t.Rows[1][1]), row: t.Rows[2]}
}

// notedKey is a key that a seal has found notes for, with the runs of saves that made those.
type notedKey struct {
	sealedKey
	saves ledger.Saves
}

var notedKeyCodec = ledger.Codec[notedKey]{
	Encode: func(k notedKey) state.Tuple {
		return state.Tuple{Nums: []uint64{k.saves.First, k.saves.Last}, Rows: k.tuple().Rows}
	},
	Decode: func(t state.Tuple) notedKey {
		return notedKey{sealedKey: sealedKeyOf(t), saves: ledger.Saves{First: t.Nums[0], Last: t.Nums[1]}}
	},
}

// keepNotes writes the files for a seal that made the revision r, or none.
func (s *scan) keepNotes(r wire.Position) error {
	for _, ly := range s.Layers.Synced() {
		all := s.runs[ly]
		if len(all) == 0 || s.config.NotesDir == "" || s.Preview {
			continue
		}
		f, err := os.CreateTemp(s.config.Spool, "notes-*")
		if err != nil {
			return err
		}
		name := fmt.Sprintf(notesName, uint32(ly.ID), all[0].start, all[len(all)-1].end, r.Seq, r.ID, s.Meta.Age)
		s.sealedNotes = append(s.sealedNotes, NotesFile{Path: f.Name(), Name: name})
		if err := errors.Join(s.writeNotes(ly, f), f.Sync(), f.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (s *scan) writeNotes(ly *ledger.Layer, to io.Writer) error {
	packed := s2.NewWriter(to, s2.WriterConcurrency(1), s2.WriterBlockSize(64<<10))
	out := msgpack.NewEncoder(packed)
	for items := range s.noted.Batches(ly) {
		s.Base.Prefetch(ly, ledger.IDs(items))
		for _, it := range items {
			k := it.Value.sealedKey
			k.row = s.withoutOldCells(ly, it.ID, s.Base.Get(ly, it.ID).InTable())
			if err := out.EncodeString(k.tuple().Encode()); err != nil {
				return err
			}
		}
	}
	return packed.Close()
}

// withoutOldCells unsets the large cells of a row that the latest revision has left as they were. Every copy has those.
func (s *scan) withoutOldCells(ly *ledger.Layer, id string, row wire.Row) wire.Row {
	if row.Size() < state.LargeCell {
		return row
	}
	e, edited := s.Log.Entry(s.Meta.Head.Seq, ly, id)
	for i, v := range row {
		if edited && e.Op() == wire.Update && len(v.Data) >= state.LargeCell && e.Before[i] == v && !ly.IsKey(i) {
			row[i] = wire.Value{}
		}
	}
	return row
}

// readNotes gives fn the records of a file, as far as they can be read. It reports no error, since a lost record
// only lets an edit be sent again.
func (s *scan) readNotes(path string, fn func(sealedKey)) {
	f, err := os.Open(path)
	if err != nil {
		return
	}
	defer func() { _ = f.Close() }()
	in := msgpack.NewDecoder(s2.NewReader(f))
	for {
		record, err := in.DecodeString()
		if err != nil {
			return
		}
		fn(sealedKeyOf(s.state.Tuple(record, 0, 3)))
	}
}

// listNotes returns the files of notes in dir.
func listNotes(dir string) (list []notesHeader) {
	entries, _ := os.ReadDir(dir) // there is none before the first edit
	for _, e := range entries {
		h := notesHeader{path: filepath.Join(dir, e.Name())}
		var id []byte
		_, err := fmt.Sscanf(e.Name(), notesName, &h.layer, &h.span.start, &h.span.end, &h.revision.Seq, &id, &h.aged)
		if err == nil {
			copy(h.revision.ID[:], id)
			list = append(list, h)
		}
	}
	return list
}

// PruneNotes deletes the files of notes that are older than the node's `keep` setting.
func (ts NoteFiles) PruneNotes() {
	for _, h := range listNotes(ts.config.NotesDir) {
		if ts.PastKeeping(h.aged) {
			_ = os.Remove(h.path) // the next day tries again
		}
	}
}

// ForgetOtherSeals deletes the files of notes that other copies of the database have written, up to a revision.
func (ts NoteFiles) ForgetOtherSeals(upTo uint64) (err error) {
	for _, h := range listNotes(ts.config.NotesDir) {
		if h.revision.Seq <= upTo && !ts.Log.Has(h.revision) {
			err = errors.Join(err, os.Remove(h.path))
		}
	}
	return err
}

// dropNotes deletes the files of a seal that was undone: all of SealedNotes but the first n.
func (ts NoteFiles) dropNotes(n int) {
	for _, f := range ts.sealedNotes[n:] {
		_ = os.Remove(f.Path) // the spool is swept
	}
	ts.sealedNotes = ts.sealedNotes[:n]
}
