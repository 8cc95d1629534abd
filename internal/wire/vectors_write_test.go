package wire

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"flag"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"filippo.io/age"
)

var writeVectors = flag.Bool("write-vectors", false, "write the files that testdata/vectors lacks; none is overwritten")

// writeMissingVectors never replaces a file, since a vector's worth is that an earlier release wrote it.
func writeMissingVectors(t *testing.T, to age.Recipient) {
	t.Helper()
	for name, data := range makeVectors(t, to) {
		f, err := os.OpenFile(filepath.Join(vectorsDir, name+".satchel"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			t.Fatal(err)
		}
		_, err = f.Write(data)
		if err := errors.Join(err, f.Close()); err != nil {
			t.Fatal(err)
		}
		t.Logf("wrote %s", f.Name())
	}
}

// makeVectors returns the contents of each vector by its name.
func makeVectors(t *testing.T, to age.Recipient) map[string][]byte {
	t.Helper()
	head := Head{Made: 1700000000, Version: "v1", Reads: Format, Position: Position{Seq: 3, ID: RevisionID{0xc3}}, KnownKeys: 1}
	var packing Packing
	bundle := func(label Label, key ed25519.PrivateKey, to age.Recipient, fill func(*Writer) error) []byte {
		var file bytes.Buffer
		w := must(NewWriter(&file, label, key, to, head, packing))
		if err := errors.Join(fill(w), w.Close()); err != nil {
			t.Fatal(err)
		}
		return file.Bytes()
	}
	fromUnit := func(fill func(*Writer) error) []byte { return bundle(fromNorth, northKey, to, fill) }
	// withFrame puts a section that no Writer would make before a sound one.
	withFrame := func(tag uint64, body string) []byte {
		return fromUnit(func(w *Writer) error {
			return errors.Join(raw(w, tag, []byte(body)), w.Write(&Lacks{Sums: []byte("12345678")}))
		})
	}
	answerLabel := Label{Keys: centralChain, To: north, Serial: 12, Replaces: []Tag{{1, 2, 3}, {0xfd, 0xfe, 0xff}}}
	filesLabel := Label{Keys: northChain, To: central, Serial: 8, Files: true}
	photo := &Attachment{Sum: sha256.Sum256([]byte("a photo"))}

	unit := fromUnit(writing(unitSections()...))
	edited := func(old, replacement string) []byte { return bytes.Replace(unit, []byte(old), []byte(replacement), 1) }
	flipped := func(place int) []byte {
		file := slices.Clone(unit)
		file[place] ^= 1
		return file
	}
	packing.Linked = true
	linked := fromUnit(writing(append(unitSections(), linkedBlocks()...)...))
	packing.Linked = false
	return map[string][]byte{
		"good-linked":      linked,
		"good-unit":        unit,
		"good-answer":      bundle(answerLabel, centralKey, to, writing(answerSections()...)),
		"good-files":       bundle(filesLabel, northKey, to, writing(photo, &Chunk{Data: []byte("a ph")}, &Chunk{Data: []byte("oto")})),
		"good-odd-section": withFrame(101, "\xc1 not even MessagePack"),
		"good-unknown-key": withFrame(tagLacks, "\x82\xa3new\x91\x01\xa4sums\xc4\x08abcdefgh"),

		"bad-empty":           nil,
		"bad-label":           edited("serial=7", "serial=07"),
		"bad-label-sender":    edited("from=north", "from=south"),
		"bad-newer-format":    edited("satchel/1", "satchel/2"),
		"bad-signature":       flipped(len(unit) - 1),
		"bad-body":            flipped(len(unit) - ed25519.SignatureSize - 20),
		"bad-cut-short":       unit[:len(unit)-100],
		"bad-other-signer":    resign(unit, Label{Keys: southChain, To: central, Serial: 7}, southKey),
		"bad-wrong-recipient": bundle(fromNorth, northKey, must(age.GenerateX25519Identity()).Recipient(), writing()),
		"bad-even-section":    withFrame(100, "\x80"),
		"bad-section":         withFrame(tagRevision, "\x81\xa4made"),
		"bad-block":           withFrame(tagBlock, "\x00\x83\xa5layer\x09\xa3ops\xa1\x05\xa3new\x90"),
		"bad-section-size":    withFrame(tagLacks, string(make([]byte, maxSection(tagLacks)+1))),
		"bad-too-many-files":  bundle(filesLabel, northKey, to, writing(slices.Repeat([]Section{photo}, maxFiles+1)...)),
		// Each empty block declares 32 MiB of data.
		"bad-unpacks-too-far": fromUnit(func(w *Writer) error {
			body := append(binary.AppendUvarint(nil, 32<<20), 0x80)
			return errors.Join(raw(w, tagBlock, body), raw(w, tagBlock, body), raw(w, tagBlock, body))
		}),
	}
}

const vectorLayer LayerID = 9

var vectorBirth = Value{Kind: Birth, Num: 3, Data: "\x01\x02\x03\x04\x05\x06\x07\x08"}

// unitSections is a revision that inserts, updates and deletes a tree.
func unitSections() []Section {
	return []Section{
		&Revision{
			Position: Position{Seq: 2, ID: RevisionID{0xa2}},
			Parent:   RevisionID{0xa1},
			On:       Position{Seq: 3, ID: RevisionID{0xc3}},
			Made:     1699999000,
		},
		&Block{Layer: vectorLayer, Changes: []Change{
			{Op: Insert, New: Row{vectorBirth, TextValue("yew"), FloatValue(12.5), {Kind: Geometry, Data: point}}},
			{Op: Update, New: Row{IntValue(1), TextValue("yew"), {Kind: Null}, {}}, Old: Row{{}, TextValue("oak"), FloatValue(0.1), {}}},
			{Op: Delete, New: Row{IntValue(2), {}, {}, {}}, Base: 0x1122334455667788},
		}},
	}
}

// answerSections is an answer to unitSections, in which the delete is a conflict.
func answerSections() []Section {
	judged := Position{Seq: 2, ID: RevisionID{0xa2}}
	kept := Row{IntValue(2), TextValue("木"), FloatValue(-3), {Kind: Null}}
	return []Section{
		&Range{From: []RevisionID{{0xc2}}},
		&Verdicts{Judged: []Verdict{{Position: judged}}},
		&Layer{
			ID: vectorLayer, Name: "trees", Mode: "sync", Key: []int{0}, Numbered: true,
			Columns: []Column{
				{Name: "fid", Type: TypeInt64, Numbers: vectorLayer},
				{Name: "species", Type: TypeText},
				{Name: "height", Type: TypeFloat64},
				{Name: "geom", Type: TypeGeometry, Spatial: &Spatial{Type: "POINT", CRS: CRS{ID: 4326}}},
			},
			Origin: Origin{Engine: "gpkg", Table: "trees"},
		},
		&Numbers{Layer: vectorLayer, Births: []Value{vectorBirth}, Keys: []int64{41}},
		&Conflict{
			ID: "0123456789abcdef", Layer: vectorLayer, Author: north.ID, Revision: judged, Made: 1699999000,
			Cause: Cause{Code: "deleted-changed"}, Reason: "the unit deleted a row that was changed elsewhere", Central: kept,
		},
		&Snapshot{Layer: vectorLayer},
		&Block{Layer: vectorLayer, Changes: []Change{
			{Op: Insert, New: Row{IntValue(1), TextValue("yew"), {Kind: Null}, {Kind: Null}}},
			{Op: Insert, New: kept},
			{Op: Insert, New: Row{IntValue(41), TextValue("yew"), FloatValue(12.5), {Kind: Geometry, Data: point}}},
		}},
	}
}

// linkedBlocks has one line in two layers, and a float that is on no grid.
func linkedBlocks() (sections []Section) {
	line := []byte{1, 2, 0, 0, 0, 3, 0, 0, 0}
	for i := range 6 {
		line = binary.LittleEndian.AppendUint64(line, math.Float64bits(math.Pi*float64(1+i*i)))
	}
	for layer := range LayerID(2) {
		row := Row{IntValue(1), {Kind: Geometry, Data: string(line)}, FloatValue(math.Sqrt2 * 1e20)}
		sections = append(sections, &Block{Layer: 100 + layer, Changes: []Change{{Op: Insert, New: row}}})
	}
	return sections
}
