package node

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Reference says that a column holds the keys of a layer. Layer may be
// LAYER.COLUMN, for a relation to a column that is not the key.
type Reference struct{ Column, Layer string }

// target is a layer that a reference can name.
type target struct {
	name, table string
	def         *wire.Layer
	// described is set for a table that is being added.
	described *store.Description
}

func layerTargets(db *replica.DB) (targets []target) {
	for _, ly := range db.Layers.Synced() {
		targets = append(targets, target{name: ly.Name, table: db.Tables.NameOf(ly), def: &ly.Layer})
	}
	return targets
}

// findTarget reads LAYER or LAYER.COLUMN. A layer's own name may have dots.
func findTarget(targets []target, text string) (found target, column string, err error) {
	names := make([]string, len(targets))
	for i, t := range targets {
		names[i] = t.name
	}
	find := func(name string) int {
		if i := spelling.FindName(name, names); i >= 0 {
			return i
		}
		return slices.IndexFunc(targets, func(t target) bool { return t.table == name })
	}
	for end := len(text); end > 0; end = strings.LastIndex(text[:end], ".") {
		if i := find(text[:end]); i >= 0 {
			return targets[i], strings.TrimPrefix(text[end:], "."), nil
		}
	}
	_, err = spelling.PickName("layer", text, names, "add it first, or in the same command")
	return found, "", err
}

// relation is a reference that a person has asked for, while it is checked against the data.
type relation struct {
	db            *replica.DB
	child, parent *store.Description
	column        int
	// values are a sample of the column's.
	values []wire.Value
}

// relate returns the foreign key that r means for a column of a table.
func relate(
	db *replica.DB, child *store.Description, column int, targets []target, r Reference,
) (store.ForeignKey, target, error) {
	t, to, err := findTarget(targets, r.Layer)
	if err != nil {
		return store.ForeignKey{}, t, err
	}
	rel := relation{db: db, child: child, parent: t.described, column: column}
	if rel.parent == nil {
		rel.parent, err = db.Tables.Catalog().Describe(t.table, t.def.Ignored)
		if err != nil {
			return store.ForeignKey{}, t, fmt.Errorf("layer %s: %w", t.name, err)
		}
	}
	rel.values, err = sampleColumn(db, child, column)
	if err != nil {
		return store.ForeignKey{}, t, err
	}
	at, err := rel.choose(t.name, to)
	if err == nil {
		err = rel.checkTypes(t.name, at)
	}
	if err != nil {
		return store.ForeignKey{}, t, err
	}
	k := store.ForeignKey{Columns: []string{child.Layer.Columns[column].Name}, Table: t.table, List: rel.isList()}
	if !slices.Equal(rel.parent.Layer.Key, []int{at}) {
		k.To = []string{rel.parent.Layer.Columns[at].Name}
	}
	return k, t, nil
}

var errSampled = errors.New("enough rows were read")

// sampleColumn returns some values of a column, from the first rows of its table. It leaves out blank and very
// long ones.
func sampleColumn(db *replica.DB, d *store.Description, column int) (values []wire.Value, err error) {
	err = db.Tables.Catalog().Rows(&d.Layer, nil, func(rows []wire.Row) error {
		for _, row := range rows {
			v := row[column]
			blank := v.Kind <= wire.Null || v == wire.TextValue("") || v == wire.IntValue(0)
			if !blank && len(v.Data) < 1000 {
				values = append(values, v)
			}
		}
		if len(values) < 200 {
			return nil
		}
		return errSampled
	})
	if errors.Is(err, errSampled) {
		err = nil
	}
	return values, err
}

func (r relation) isList() bool {
	return strings.HasSuffix(r.child.Declared[r.column], "]") || r.child.Layer.Columns[r.column].Type == wire.TypeJSON
}

// choose returns the place of the parent's column that is referred to. Unless one is named, that is usually the
// key. If another column fits as well it returns an error, since a wrong guess would rewrite values that nobody
// has edited.
func (r relation) choose(layer, named string) (int, error) {
	parent := &r.parent.Layer
	name := r.child.Layer.Columns[r.column].Name
	if named != "" {
		return spelling.PickName("column", named, columnNames(parent), "check the columns of "+layer)
	}
	// In a layer that refers to itself, the column of the same name is the one that refers.
	toItself := parent.Origin.Table == r.child.Layer.Origin.Table
	if at := spelling.FindName(name, columnNames(parent)); at >= 0 && !toItself && !parent.IsKey(at) && r.isIdentifier(at) {
		return at, nil
	}
	if len(parent.Key) != 1 {
		return 0, fmt.Errorf("one column cannot refer to %s, whose key has several; "+
			"name a column as %[1]s.COLUMN, or declare a foreign key", layer)
	}
	for at, c := range parent.Columns {
		rival := strings.EqualFold(c.Name, "pk") || strings.EqualFold(c.Name, "id")
		if rival && !parent.IsKey(at) && r.values != nil && r.isIdentifier(at) {
			return 0, fmt.Errorf("the values of %s fit %s.%s, which is not that layer's key; "+
				"say which is meant: --reference %[1]s=%[2]s.%[3]s, or %[1]s=%[2]s.%s",
				name, layer, c.Name, parent.Columns[parent.Key[0]].Name)
		}
	}
	return parent.Key[0], nil
}

// isIdentifier reports whether a column of the parent has most of the sampled values, each in one row.
func (r relation) isIdentifier(at int) bool {
	counts := map[string]int{}
	for _, v := range r.values {
		counts[ledger.Text(v)] = 0
	}
	err := r.db.Tables.Catalog().Rows(&r.parent.Layer, nil, func(rows []wire.Row) error {
		for _, row := range rows {
			if n, sampled := counts[ledger.Text(row[at])]; sampled {
				counts[ledger.Text(row[at])] = n + 1
			}
		}
		return nil
	})
	r.db.Fail(err)
	once := 0
	for _, n := range counts {
		if n == 1 {
			once++
		}
	}
	return 10*once >= 9*len(counts)
}

func isNumeric(t wire.Type) bool {
	return slices.Contains([]wire.Type{
		wire.TypeInt16, wire.TypeInt32, wire.TypeInt64, wire.TypeFloat32, wire.TypeFloat64, wire.TypeDecimal,
	}, t)
}

func isTextual(t wire.Type) bool {
	return t == wire.TypeText || t == wire.TypeJSON || t == wire.TypeAny
}

// checkTypes refuses a relation whose two ends can never be equal.
func (r relation) checkTypes(layer string, at int) error {
	from := r.child.Layer.Columns[r.column]
	to := r.parent.Layer.Columns[at]
	ends := fmt.Sprintf("%s cannot refer to %s.%s", from.Name, layer, to.Name)
	const remedy = "name another column, as --reference COLUMN=LAYER.COLUMN"
	switch {
	case isTextual(from.Type) && isNumeric(to.Type):
		declared := r.child.Declared[r.column]
		if strings.HasPrefix(declared, "uuid") || r.values != nil && !slices.ContainsFunc(r.values, ledger.IsNumbers) {
			return fmt.Errorf("%s: that holds numbers, and the values here are none; %s", ends, remedy)
		}
	case isNumeric(from.Type) && isTextual(to.Type):
		values, err := sampleColumn(r.db, r.parent, at)
		if err == nil && values != nil && !slices.ContainsFunc(values, ledger.IsNumbers) {
			err = fmt.Errorf("%s: it holds numbers, and the values there are none; %s", ends, remedy)
		}
		return err
	case from.Spatial == nil && from.Type == to.Type, isNumeric(from.Type) && isNumeric(to.Type):
	case from.Spatial == nil && to.Spatial == nil && (isTextual(from.Type) || isTextual(to.Type)):
	default:
		return fmt.Errorf("%s: a value of type %s never equals one of type %s; %s", ends, from.Type, to.Type, remedy)
	}
	return nil
}
