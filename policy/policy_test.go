package policy_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/policy"
)

func trees(byFeature bool) *bundle.Layer {
	return &bundle.Layer{Key: []int{0}, ByFeature: byFeature, Columns: []bundle.Column{
		{Name: "id", Type: bundle.TypeInt64}, {Name: "species", Type: bundle.TypeText},
		{Name: "height", Type: bundle.TypeDecimal}, {Name: "edited", Type: bundle.TypeText, Latest: true},
	}}
}

// row reads "species height edited". The empty string is no row.
func row(s string) bundle.Row {
	if s == "" {
		return nil
	}
	r := bundle.Row{bundle.IntValue(1)}
	for cell := range strings.FieldsSeq(s) {
		r = append(r, bundle.TextValue(cell))
	}
	return r
}

func TestMerge(t *testing.T) {
	long := strings.Repeat("x", 40)
	for _, c := range []struct {
		name, base, unit, central, want, conflict string
		byFeature, redundant, overruled           bool
	}{
		{name: "an insert", unit: "oak 1 a", want: "oak 1 a"},
		{name: "the same insert", unit: "oak 1 a", central: "oak 1 a", want: "oak 1 a", redundant: true},
		{
			name: "the same insert, stamped apart",
			unit: "oak 1 a", central: "oak 1 b", want: "oak 1 b", redundant: true, overruled: true,
		},
		{name: "another insert", unit: "oak 1 a", central: "ash 1 a", conflict: "a different row with this key"},
		{name: "a delete", base: "oak 1 a", central: "oak 1 a"},
		{name: "a delete of a restamped row", base: "oak 1 a", central: "oak 1 b"},
		{name: "two deletes", base: "oak 1 a", redundant: true},
		{name: "a delete against an update", base: "oak 1 a", central: "oak 2 a", conflict: "deleted a row that was changed"},
		{name: "an update against a delete", base: "oak 1 a", unit: "oak 2 a", conflict: "changed a row that was deleted"},
		{name: "different columns", base: "oak 1 a", unit: "ash 1 a", central: "oak 2 a", want: "ash 2 a"},
		{name: "the same change", base: "oak 1 a", unit: "oak 2 a", central: "oak 2.0 a", want: "oak 2.0 a", redundant: true},
		{name: "a respelt base", base: "oak 1 a", unit: "oak 2 a", central: "oak 1.00 a", want: "oak 2 a"},
		{
			name: "one clash stops the whole edit",
			base: "oak 1 a", unit: "ash 2 b", central: "oak 3 a", conflict: "both sides changed height",
		},
		{name: "every clash is named", base: "oak 1 a", unit: "ash 2 a", central: "elm 3 a", conflict: "changed species, height"},
		{name: "a long base", base: long + " 1 a", unit: "ash 1 a", central: long + " 2 a", want: "ash 2 a"},
		{
			name: "a long base, changed",
			base: long + " 1 a", unit: "ash 1 a", central: long + "y 1 a", conflict: "changed species",
		},
		{name: "a later stamp", base: "oak 1 a", unit: "ash 1 2024-10-01", central: "oak 2 2024-9-01", want: "ash 2 2024-10-01"},
		{
			name: "an earlier stamp",
			base: "oak 1 a", unit: "ash 1 2024-9-01", central: "oak 2 2024-10-01", want: "ash 2 2024-10-01", overruled: true,
		},
		{name: "a name as a stamp", base: "oak 1 a", unit: "ash 1 ann", central: "oak 2 bob", want: "ash 2 ann"},
		{
			name: "by feature", byFeature: true,
			base: "oak 1 a", unit: "ash 1 a", central: "oak 2 a", conflict: "merges whole features",
		},
		{name: "by feature, restamped", byFeature: true, base: "oak 1 a", unit: "ash 1 a", central: "oak 1 b", want: "ash 1 b"},
		{
			name: "by feature, only a stamp", byFeature: true,
			base: "oak 1 a", unit: "oak 1 b", central: "oak 2 a", want: "oak 2 b",
		},
		{
			name: "by feature, the same change", byFeature: true,
			base: "oak 1 a", unit: "ash 1 a", central: "ash 1 a", want: "ash 1 a", redundant: true,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := trees(c.byFeature)
			present := row(c.central)
			got := policy.Merge(l, present, policy.Edit(l, row(c.base), row(c.unit)))
			if c.conflict != "" {
				c.want = c.central
			}
			if !reflect.DeepEqual(got.Row, row(c.want)) || got.Redundant != c.redundant || got.Overruled != c.overruled ||
				(got.Conflict == "") != (c.conflict == "") || !strings.Contains(got.Conflict, c.conflict) {
				t.Errorf("got %+v", got)
			}
			if !slices.Equal(present, row(c.central)) {
				t.Errorf("the present row was changed in place, to %v", present)
			}
		})
	}
}

func TestTheGreaterStampStands(t *testing.T) {
	l := trees(false)
	stamped := func(v bundle.Value) bundle.Row { return append(row("oak 1"), v) }
	for _, pair := range [][2]bundle.Value{
		{bundle.IntValue(-1), bundle.IntValue(2)},
		{bundle.FloatValue(-2), bundle.FloatValue(-1.5)},
		{{Kind: bundle.Null}, bundle.IntValue(0)},
	} {
		for i := range pair {
			got := policy.Merge(l, stamped(pair[i]), policy.Edit(l, row("oak 1 a"), stamped(pair[1-i])))
			if got.Conflict != "" || got.Row[3] != pair[1] {
				t.Errorf("%v at central, %v at the unit: got %+v", pair[i], pair[1-i], got)
			}
		}
	}
}

func TestAnUpdateCarriesOnlyWhatChanged(t *testing.T) {
	l := trees(false)
	before := row(strings.Repeat("x", 25) + " 1 a")
	want := bundle.Change{
		Op: bundle.Update, New: bundle.Row{before[0], bundle.TextValue("ash"), {}, bundle.TextValue("b")},
		Old: bundle.Row{{}, l.Columns[1].Digest(before[1]), {}, before[3]},
	}
	if got := policy.Edit(l, before, row("ash 1.0 b")); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
