package orders

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// table is a layer's table as it is now.
type table struct{ *store.Description }

func describe(db *replica.DB, ly *ledger.Layer) (table, error) {
	d, err := db.Tables.Catalog().Describe(db.Tables.NameOf(ly), ly.Ignored)
	if errors.Is(err, store.ErrNoTable) {
		err = refuse("its table is gone; put it back, or have `satchel layer discard` make it again")
	}
	return table{Description: d}, err
}

// column returns a column's definition, with the type that this engine declares for it.
func (t table) column(i int) wire.Column {
	c := t.Layer.Columns[i]
	if c.Spatial == nil {
		c.Engine = t.Layer.Origin.Engine
		c.Declared = t.Declared[i]
	}
	return c
}

// Hints are what a person says became of columns. The rest is worked out.
type Hints struct {
	Renamed []Rename
	Dropped []string
}

// Rename says that a column has a new name.
type Rename struct{ From, To string }

// Alterations finds the columns that were renamed, dropped or retyped in a layer's table.
func Alterations(db *replica.DB, ly *ledger.Layer, hints Hints) ([]wire.Altered, error) {
	t, err := describe(db, ly)
	if err != nil {
		return nil, err
	}
	m := &matching{ly: ly, table: t, at: make([]int, len(ly.Columns))}
	if err := m.follow(hints); err != nil {
		return nil, err
	}
	if err := m.guess(db); err != nil {
		return nil, err
	}
	var changes []wire.Altered
	for i, c := range ly.Columns {
		to := wire.Column{Dropped: true}
		if at := m.at[i]; at >= 0 {
			to = t.column(at)
			if i >= len(ly.Declared) || ly.Declared[i] == t.Declared[at] {
				to = wire.Column{Name: to.Name}
			} else {
				to.Declared = t.Declared[at]
			}
		}
		if !c.Dropped && !c.Hidden && (to.Dropped || to.Declared != "" || m.renamed[i]) {
			changes = append(changes, wire.Altered{Place: i, Column: to, Tag: c.Tag, Was: c.Name})
		}
	}
	if slices.ContainsFunc(changes, func(a wire.Altered) bool { return a.Column.Declared != "" }) {
		return changes, m.checkGeometries(db)
	}
	return changes, nil
}

// checkGeometries keeps a scrambled table from reaching every unit. To change a
// type, GDAL 3.6 declares the geometry as the second column, and moves no values.
func (m *matching) checkGeometries(db *replica.DB) error {
	i := m.ly.Geometry()
	if i < 0 || m.at[i] < 0 {
		return nil
	}
	rows, base, err := db.Tables.Sample(m.ly, &m.table.Layer)
	had, gone := 0, 0
	for n, row := range base {
		if row != nil && row[i].Kind == wire.Geometry {
			had++
			if rows[n][m.at[i]].Kind != wire.Geometry {
				gone++
			}
		}
	}
	if 2*gone > had {
		return fmt.Errorf("the rows of %s have lost their geometries, "+
			"as when GDAL changes a type and moves values between columns; "+
			"`satchel layer discard` puts the rows back", m.ly.Name)
	}
	return err
}

// matching pairs a layer's columns with its table's.
type matching struct {
	ly    *ledger.Layer
	table table
	// at is each column's place in the table, or lost or dropped.
	at      []int
	renamed map[int]bool
}

// These stand in matching.at for a column that has no place in the table.
const (
	lost    = -1 // nobody has said what became of it
	dropped = -2
)

// follow pairs the columns by their names, and then as the hints say.
func (m *matching) follow(hints Hints) error {
	names := (&layerEdit{def: &m.table.Layer}).names()
	own := &layerEdit{def: &m.ly.Layer}
	m.renamed = map[int]bool{}
	for i, c := range m.ly.Columns {
		m.at[i] = spelling.FindName(c.Name, names)
		if c.Dropped {
			m.at[i] = dropped
		}
	}
	gone := func(name string) (int, error) {
		i, err := own.find(name)
		if err == nil && m.at[i] >= 0 {
			err = fmt.Errorf("the table still has the column %s; change the table first, with QGIS or SQL", name)
		}
		return i, err
	}
	for _, name := range hints.Dropped {
		i, err := gone(name)
		// An editor cannot drop a column that satchel's own triggers name, so the order does.
		if err != nil && spelling.FindName(name, m.table.Pinned) < 0 {
			return err
		}
		m.at[i] = dropped
	}
	for _, rename := range hints.Renamed {
		i, err := gone(rename.From)
		if err != nil {
			return err
		}
		m.at[i], err = spelling.PickName("column", rename.To, names, "change the table first, with QGIS or SQL")
		if err != nil {
			return err
		}
		m.renamed[i] = true
	}
	return nil
}

// guess takes a lost column to be renamed if a new column holds most of its values. If there are no values to tell
// by, the new column must be in the same place, with the same type.
func (m *matching) guess(db *replica.DB) error {
	if !slices.Contains(m.at, lost) {
		return nil
	}
	rows, base, err := db.Tables.Sample(m.ly, &m.table.Layer)
	if err != nil {
		return err
	}
	previous := -1
	for i, c := range m.ly.Columns {
		best := 0
		for j, candidate := range m.table.Layer.Columns {
			hinted := m.renamed[i] && best == 0
			found := m.at[i] != lost && !m.renamed[i]
			taken := slices.Contains(m.at, j) || m.ly.Column(candidate.Name) >= 0 || slices.Contains(m.ly.Proposed, candidate.Name)
			if hinted || found || taken {
				continue
			}
			same, compared := 0, 0
			for n, row := range base {
				if row != nil && row[i].Kind != wire.Null {
					compared++
					if c.Same(row[i], rows[n][j]) || m.ly.Table.Holds != nil && m.ly.Table.Holds(&candidate, row[i], rows[n][j]) {
						same++
					}
				}
			}
			if compared == 0 && j == previous+1 && i < len(m.ly.Declared) && m.ly.Declared[i] == m.table.Declared[j] {
				same = 1
			}
			if same > best && 2*same > compared {
				best = same
				m.at[i] = j
				m.renamed[i] = true
			}
		}
		previous = max(previous, m.at[i])
	}
	return m.checkLeftovers()
}

// checkLeftovers refuses to drop a column at every unit if it may have been renamed after all.
func (m *matching) checkLeftovers() error {
	i := slices.Index(m.at, lost)
	for j, c := range m.table.Layer.Columns {
		if i >= 0 && !slices.Contains(m.at, j) && !slices.Contains(m.ly.Proposed, c.Name) && !m.table.Layer.IsKey(j) {
			old := m.ly.Columns[i].Name
			return fmt.Errorf("column %s is gone, and %s is new and holds other values; say which is meant: "+
				"--rename %[1]s=%[2]s, or --drop %[1]s", old, c.Name)
		}
	}
	return nil
}
