package wire

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"io"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"filippo.io/age"
)

var everyValue = Row{
	{}, {Kind: Null}, IntValue(0), IntValue(math.MinInt64), IntValue(math.MaxInt64), IntValue(-1),
	FloatValue(math.Copysign(0, -1)), FloatValue(math.NaN()), FloatValue(math.Inf(1)), FloatValue(0.1),
	TextValue(""), TextValue("木\x00\xff"), {Kind: Blob}, {Kind: Blob, Data: "\x00\x01"},
	{Kind: Geometry, Data: point}, {Kind: Geometry, Num: 4326, Data: point},
	{Kind: Birth, Num: 5, Data: "aaaaaaaa"}, {Kind: Birth, Num: 4, Data: "aaaaaaaa"}, {Kind: Birth, Num: 6, Data: "bbbbbbbb"},
	{Kind: Digest, Num: -2},
}

func birth(key int64) Value { return Value{Kind: Birth, Num: key, Data: "aaaaaaaa"} }

func everySection() []Section {
	at := Position{Seq: 3, ID: RevisionID{1, 2}}
	column := &Block{Layer: 9}
	for _, v := range everyValue {
		column.Changes = append(column.Changes, Change{Op: Insert, New: Row{v}})
	}
	return []Section{
		&Range{From: []RevisionID{{1}, {2}}},
		&Verdicts{Judged: []Verdict{{Position: at, LeftOut: true}, {Position: Position{Seq: 4}, Refused: "no"}}},
		&Layer{
			ID: 9, Name: "trees", Mode: "sync", ByFeature: true, Key: []int{0}, Numbered: true,
			Columns: []Column{
				{Name: "fid", Type: TypeInt64, NotNull: true, Hidden: true, Numbers: 9},
				{Name: "by", Type: TypeText, Size: 8, Default: Row{TextValue("me")}, Latest: true},
				{Name: "geom", Type: TypeGeometry, Spatial: &Spatial{
					Type: "POINT", Z: 1, M: 2, Mixed: true, Uneven: true, Indexed: true,
					CRS: CRS{ID: -1, Name: "n", Authority: "EPSG", Code: 4326, WKT: "w", WKT2: "w2", Proj: "p", Description: "d"},
				}},
			},
			References: []Reference{{Columns: []int{1}, Layer: 8, To: []int{0}, Declared: true, OnDelete: Cascade, OnUpdate: SetNull}},
			Indexes:    []Index{{Columns: []int{1}, Unique: true}},
			Origin: Origin{
				Engine: "gpkg", Table: "trees", Schema: "s", Relation: "r", Create: []string{"create"}, Finish: []string{"finish"},
				Catalog: []CatalogRows{{Table: "contents", Columns: []string{"a"}, Rows: []Row{{IntValue(1)}}}},
			},
		},
		&Numbers{Layer: 9, Births: []Value{birth(1), birth(2)}, Keys: []int64{41, 40}},
		&Conflict{
			ID: "c", Layer: 9, Author: math.MaxUint64, Revision: at, Made: 1, Reason: "r",
			Base: everyValue, Unit: Row{IntValue(1)}, Resolution: "unit",
		},
		&Snapshot{Layer: 9, Partial: true},
		&Revision{Position: at, Parent: RevisionID{7}, On: Position{Seq: 1}, Made: -1},
		column,
		&Block{Layer: 9, Changes: []Change{
			{Op: Insert, New: everyValue},
			{Op: Update, New: everyValue, Old: everyValue, Base: 1},
			{Op: Delete, New: make(Row, len(everyValue)), Base: math.MaxUint64},
		}},
	}
}

func TestRoundTrip(t *testing.T) {
	want := everySection()
	head := Head{
		Made: 1700000000, Version: "v1", Position: Position{Seq: 2, ID: RevisionID{3}}, Restart: true,
		Recipient: "age1", KnownKeys: 2, Conflicts: 1, Error: "e",
		Layers: []LayerReport{{ID: 9, Rows: 3, Sum: math.MaxUint64, NextKey: 4, Held: "held", Want: true, Drift: true}},
	}
	gotHead, got, err := read(build(t, head, writing(want...)))
	head.Label = fromNorth.hash()
	if err != nil || !reflect.DeepEqual(gotHead, head) || len(got) != len(want) {
		t.Fatalf("got head %+v, %d sections, error %v", gotHead, len(got), err)
	}
	for i := range want {
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Errorf("got  %+v\nwant %+v", got[i], want[i])
		}
	}
}

func TestVerifyReturnsTheHashOfWhatIsSigned(t *testing.T) {
	file := write(t, &Snapshot{Layer: 1})
	label, sum, err := Verify(iotest.OneByteReader(bytes.NewReader(file)))
	if err != nil || label.String() != fromNorth.String() || sum != sha256.Sum256(file[:len(file)-ed25519.SignatureSize]) {
		t.Errorf("got %v, %x, %v", label, sum, err)
	}
}

func TestEveryDamageIsRefused(t *testing.T) {
	file := write(t, &Snapshot{Layer: 1})
	for i := range file {
		flipped := slices.Clone(file)
		flipped[i] ^= 1 << (i % 8)
		if _, _, err := read(flipped); !errors.Is(err, ErrInvalid) {
			t.Errorf("byte %d flipped: %v", i, err)
		}
		if _, _, err := read(file[:i]); !errors.Is(err, ErrInvalid) {
			t.Errorf("cut to %d bytes: %v", i, err)
		}
		if _, _, err := readUnverified(file[:i]); !errors.Is(err, ErrInvalid) {
			t.Errorf("cut to %d bytes, and not verified: %v", i, err)
		}
	}
	_, _, err := read(append(file, '\n'))
	wantInvalid(t, err, "signature does not match")
}

func TestAFailingMediumIsNotTheBundlesFault(t *testing.T) {
	file := write(t)
	failure := errors.New("unplugged")
	for _, n := range []int{0, 10, len(file) - 100, len(file) - 10} {
		_, _, err := Verify(io.MultiReader(bytes.NewReader(file[:n]), iotest.ErrReader(failure)))
		if !errors.Is(err, failure) || errors.Is(err, ErrInvalid) {
			t.Errorf("after %d bytes: %v", n, err)
		}
	}
}

// resign puts the body of file under another label, and signs that with key.
func resign(file []byte, label Label, key ed25519.PrivateKey) []byte {
	out := append([]byte(label.String()), file[bytes.IndexByte(file, '\n'):len(file)-ed25519.SignatureSize]...)
	sum := sha256.Sum256(out)
	return append(out, ed25519.Sign(key, append([]byte("satchel/1 bundle\x00"), sum[:]...))...)
}

func TestAPayloadCannotBeSignedByAnother(t *testing.T) {
	file := write(t, &Snapshot{Layer: 1})
	if !bytes.Equal(resign(file, fromNorth, northKey), file) {
		t.Fatal("the test does not sign as the writer does")
	}
	_, _, err := read(resign(file, Label{Keys: southChain, To: central, Serial: 7}, southKey))
	wantInvalid(t, err, "made for another label")
	_, _, err = read(resign(file, fromNorth, southKey))
	wantInvalid(t, err, "signature does not match")
}

func TestOnlyTheRecipientOpensIt(t *testing.T) {
	file := write(t)
	other := must(age.GenerateX25519Identity())
	if _, err := NewReader(bytes.NewReader(file), []age.Identity{other}); !errors.Is(err, ErrNoKey) {
		t.Errorf("got %v", err)
	}
	r, err := NewReader(bytes.NewReader(file), []age.Identity{other, identity})
	if err != nil {
		t.Fatalf("an older key does not open it: %v", err)
	}
	r.Close()
}

func TestUnknownSections(t *testing.T) {
	with := func(tag uint64, body string) []byte {
		return build(t, Head{}, func(w *Writer) error {
			return errors.Join(raw(w, tag, []byte(body)), w.Write(&Snapshot{Layer: 1}))
		})
	}
	_, got, err := read(with(101, "\xc1 not even MessagePack"))
	if err != nil || !reflect.DeepEqual(got, []Section{&Snapshot{Layer: 1}}) {
		t.Errorf("an optional section: got %v, %v", got, err)
	}
	_, got, err = read(with(tagSnapshot, "\x82\xa3new\x91\x01\xa5layer\x02"))
	if err != nil || !reflect.DeepEqual(got, []Section{&Snapshot{Layer: 2}, &Snapshot{Layer: 1}}) {
		t.Errorf("an unknown field: got %v, %v", got, err)
	}
	_, _, err = read(with(100, "\x80"))
	wantInvalid(t, err, "kind 100, which needs a newer satchel")
}

func TestBlocksAreCutAtTheLimits(t *testing.T) {
	for name, c := range map[string]struct {
		rows, width, bytes int
		want               []int
	}{
		"empty":          {0, 1, 0, nil},
		"the most rows":  {maxRows, 1, 0, []int{maxRows}},
		"a row more":     {maxRows + 1, 1, 0, []int{maxRows, 1}},
		"the most cells": {maxCells / 128, 128, 0, []int{maxCells / 128}},
		"the widest":     {66, MaxColumns, 0, []int{65, 1}},
		"bytes":          {5, 2, blockBytes / 2, []int{2, 2, 1}},
		"large rows":     {2, 2, 3 * blockBytes, []int{1, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			block := &Block{Layer: 1}
			for i := range c.rows {
				row := make(Row, c.width)
				row[c.width-1] = TextValue(strings.Repeat("x", c.bytes))
				row[0] = IntValue(int64(i))
				block.Changes = append(block.Changes, Change{Op: Insert, New: row})
			}
			_, sections, err := read(write(t, block))
			var lengths []int
			var changes []Change
			for _, s := range sections {
				lengths = append(lengths, len(s.(*Block).Changes))
				changes = append(changes, s.(*Block).Changes...)
			}
			same := reflect.DeepEqual(changes, block.Changes)
			if err != nil || !slices.Equal(lengths, c.want) || !same {
				t.Errorf("got blocks of %v, want %v; same rows: %v; error %v", lengths, c.want, same, err)
			}
		})
	}
}

func TestNumbersAreCutAtTheLimit(t *testing.T) {
	n := &Numbers{Layer: 1}
	for i := range int64(maxRows + 1) {
		n.Births = append(n.Births, birth(i))
		n.Keys = append(n.Keys, i+100)
	}
	_, got, err := read(write(t, n))
	want := []Section{
		&Numbers{Layer: 1, Births: n.Births[:maxRows], Keys: n.Keys[:maxRows]},
		&Numbers{Layer: 1, Births: n.Births[maxRows:], Keys: n.Keys[maxRows:]},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %d sections, error %v", len(got), err)
	}
}
