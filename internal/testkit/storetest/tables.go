package storetest

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

func (f *fixture) describe(table string, ignore ...string) (d *store.Description, err error) {
	err = f.try(store.Read, func(tx store.Tx) (err error) {
		d, err = tx.Describe(table, ignore)
		return err
	})
	return d, err
}

func (f *fixture) described(table string, ignore ...string) *store.Description {
	f.Helper()
	d, err := f.describe(table, ignore...)
	f.must(err)
	return d
}

func columns(l *wire.Layer) string {
	return store.Join(l.Columns, ", ", func(_ int, c wire.Column) string { return c.Name + " " + string(c.Type) })
}

func (f *fixture) isUnfit(err error, mention string) {
	f.Helper()
	if e, ok := errors.AsType[*store.UnfitError](err); !ok || !strings.Contains(e.Reason, mention) {
		f.Fatalf("got error %v, want an UnfitError about %q", err, mention)
	}
}

func create(f *fixture) {
	l := f.trees()
	f.visits(l, true, wire.Cascade)
	got := f.described("trees").Layer
	equal(f, "columns", columns(&got), columns(l))
	same(f, "key", got.Key, 0)
	equal(f, "numbered", got.Numbered, true)
	equal(f, "name required", got.Columns[1].NotNull, true)
	equal(f, "height required", got.Columns[2].NotNull, false)
	uniqueName := func(x wire.Index) bool { return x.Unique && slices.Equal(x.Columns, []int{1}) }
	equal(f, "the unique index", slices.ContainsFunc(got.Indexes, uniqueName), true)
	foreign := f.described("visits").Foreign
	equal(f, "foreign keys", len(foreign), 1)
	if k := foreign[0]; k.Table != "trees" || !k.Declared || k.OnDelete != wire.Cascade || !slices.Equal(k.Columns, []string{"tree"}) {
		f.Fatalf("the foreign key is %+v", k)
	}
	f.is(f.try(store.Write, func(tx store.Tx) error { return tx.Create(foreignLayer(5, "trees"), nil) }), store.ErrExists)

	// A node of the same engine makes the table from its description.
	f.edit("DROP TABLE visits; DROP TABLE trees")
	got.ID = 7
	got.Columns[0].Numbers = got.ID
	f.holds(f.load(&got, nil, tree(4, "yew", 40)), "4|yew|40")
	equal(f, "columns again", columns(&f.described("trees").Layer), columns(l))
	f.editRefused("INSERT INTO trees (name) VALUES ('yew')", "name")
}

func describe(f *fixture) {
	f.edit("CREATE TABLE plots (code TEXT NOT NULL PRIMARY KEY, owner TEXT DEFAULT 'none', cache TEXT, needed TEXT NOT NULL)")
	f.do(store.Read, func(tx store.Tx) error {
		list, err := tx.Tables()
		list = slices.DeleteFunc(list, func(t store.Listing) bool { return t.Skip != "" })
		equal(f, "tables on offer", store.Join(list, " ", func(_ int, t store.Listing) string { return t.Name }), "plots")
		return err
	})
	d := f.described("plots", "cache", "absent")
	equal(f, "columns", columns(&d.Layer), "code text, owner text, needed text")
	same(f, "ignored", d.Ignored, "cache")
	same(f, "key", d.Layer.Key, 0)
	same(f, "default", d.Layer.Columns[1].Default, text("none"))
	equal(f, "numbered", d.Layer.Numbered, false)
	_, err := f.describe("plots", "needed")
	f.isUnfit(err, "needed")
	_, err = f.describe("absent")
	f.is(err, store.ErrNoTable)
}

func values(f *fixture) {
	l := foreignLayer(1, `odd "name"`)
	full, empty := wire.Row{num(1)}, wire.Row{num(2)}
	for _, c := range []struct {
		kind  wire.Type
		value wire.Value
	}{
		{kind: wire.TypeBool, value: num(1)},
		{kind: wire.TypeInt16, value: num(math.MinInt16)},
		{kind: wire.TypeInt32, value: num(math.MaxInt32)},
		{kind: wire.TypeInt64, value: num(math.MinInt64)},
		{kind: wire.TypeFloat32, value: wire.FloatValue(0.25)},
		{kind: wire.TypeFloat64, value: wire.FloatValue(math.Pi)},
		{kind: wire.TypeFloat64, value: wire.FloatValue(math.Inf(-1))},
		{kind: wire.TypeText, value: text("tab\t line\r\n \\N 'é' \"🌳\" {,}")},
		{kind: wire.TypeText, value: text("")},
		{kind: wire.TypeText, value: text("NULL")},
		{kind: wire.TypeBlob, value: wire.Value{Kind: wire.Blob, Data: "\x00\xff\\x"}},
		{kind: wire.TypeBlob, value: wire.Value{Kind: wire.Blob}},
		{kind: wire.TypeDate, value: text("2024-02-29")},
		{kind: wire.TypeUUID, value: text("123e4567-e89b-12d3-a456-426614174000")},
	} {
		l.Columns = append(l.Columns, wire.Column{Name: "It's " + string(rune('a'+len(full))), Type: c.kind})
		full = append(full, c.value)
		empty = append(empty, null)
	}
	f.roundTrip(l, full, empty)
}

// roundTrip writes two rows by insert, and swaps their values by update.
func (f *fixture) roundTrip(l *wire.Layer, a, b wire.Row) {
	f.Helper()
	f.load(l, nil, a, b)
	same(f, "inserted", slices.Concat(f.rows(l, nil)...), slices.Concat(a, b)...)
	a, b = b.Patched(a[:1]), a.Patched(b[:1])
	f.do(store.Write, func(tx store.Tx) error { return tx.Apply(l, wire.Update, []wire.Row{a, b}) })
	same(f, "updated", slices.Concat(f.rows(l, nil)...), slices.Concat(a, b)...)
}

func geometry(f *fixture) {
	crs := wire.CRS{ID: 4326, Name: "WGS 84", Authority: "EPSG", Code: 4326,
		WKT: `GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],` +
			`PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433]]`}
	spatial := &wire.Spatial{Type: "POINT", Indexed: true, CRS: crs}
	l := foreignLayer(1, "places", wire.Column{Name: "geom", Type: wire.TypeGeometry, Spatial: spatial})
	const header, one, two = "\x01\x01\x00\x00\x00", "\x00\x00\x00\x00\x00\x00\xf0\x3f", "\x00\x00\x00\x00\x00\x00\x00\x40"
	point := wire.Value{Kind: wire.Geometry, Data: header + one + two}
	f.roundTrip(l, wire.Row{num(1), point}, wire.Row{num(2), null})
	got := f.described("places").Layer
	equal(f, "columns", columns(&got), columns(l))
	if s := got.Columns[1].Spatial; s.Type != "POINT" || s.Z != 0 || s.M != 0 || s.CRS.Authority != "EPSG" || s.CRS.Code != 4326 {
		f.Fatalf("the geometry column is %+v", s)
	}
}

func facts(f *fixture) {
	l := f.trees()
	cascades := func() (yes bool) {
		f.do(store.Write, func(tx store.Tx) error {
			table, err := tx.Track(l, open)
			f.must(err)
			yes, err = table.Cascades()
			return err
		})
		return yes
	}
	equal(f, "cascades with no children", cascades(), false)
	f.visits(l, true, wire.Cascade)
	equal(f, "cascades", cascades(), true)
	f.edit("ALTER TABLE trees ADD COLUMN mine TEXT")
	table := f.track(l, open)
	equal(f, "capture", table.Capture, store.Intact)
	equal(f, "reuses numbers", table.Reuses, false)
	same(f, "unique columns", table.Unique, 1)
	same(f, "extra columns", table.Extra, "mine")
	equal(f, "holds another value", table.Holds(&l.Columns[2], num(1), num(2)), false)
	f.holds(l, threeTrees)

	// Holds is asked only about values that differ.
	times := f.load(foreignLayer(5, "times", wire.Column{Name: "at", Type: wire.TypeInstant}), nil, wire.Row{num(1), null})
	holds := f.track(times, open).Holds
	exact := text("2024-02-29T10:00:00.1230001Z")
	equal(f, "holds a rounded time", holds(&times.Columns[1], exact, text("2024-02-29T10:00:00.123Z")), true)
	equal(f, "holds another time", holds(&times.Columns[1], exact, text("2024-02-29T10:00:01.123Z")), false)
}

func unfit(f *fixture) {
	l := f.trees()
	track := func(tx store.Tx) error {
		_, err := tx.Track(l, open)
		return err
	}
	f.edit("ALTER TABLE trees RENAME COLUMN height TO tall")
	f.isUnfit(f.try(store.Write, track), "height")
	f.edit("ALTER TABLE trees RENAME COLUMN tall TO height")
	f.do(store.Write, track)
	f.edit("DROP TABLE trees")
	f.isUnfit(f.try(store.Write, track), "gone")
}
