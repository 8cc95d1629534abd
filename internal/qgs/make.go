package qgs

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/beevik/etree"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Table is a layer from which a project is made.
type Table struct {
	*wire.Layer
	// Part is Point, LineString or Polygon for one of the three layers that show a table of mixed shapes.
	Part     string
	Source   Source
	ReadOnly bool
	// Extent is about where its features are.
	Extent geom.Box
}

func (t Table) id() string { return fmt.Sprintf("satchel_%08x", uint32(t.ID)) + t.Part }

func (t Table) title() string {
	if t.Part == "" {
		return t.Name
	}
	return t.Name + " (" + t.Part + ")"
}

func (t Table) spatial() *wire.Spatial {
	if i := t.Geometry(); i >= 0 {
		return t.Columns[i].Spatial
	}
	return nil
}

// The ranks of layers, from the top of the legend down. Points are drawn over lines, and those over areas.
const (
	points = iota
	lines
	areas
	noGeometry
)

func (t Table) rank() int {
	if t.spatial() == nil {
		return noGeometry
	}
	switch shape := strings.ToUpper(cmp.Or(t.Part, t.spatial().Type)); {
	case strings.Contains(shape, "POLYGON") || strings.Contains(shape, "SURFACE"):
		return areas
	case strings.Contains(shape, "STRING") || strings.Contains(shape, "CURVE"):
		return lines
	}
	return points
}

// tie is a reference between two of the tables.
type tie struct {
	wire.Reference
	child, parent Table
}

func (k tie) id() string { return fmt.Sprintf("%s_%d_%s", k.child.id(), k.Columns[0], k.parent.id()) }

func tiesOf(tables []Table) (ties []tie) {
	for _, t := range tables {
		for _, r := range slices.Concat(t.References, t.Pointers) {
			for _, parent := range tables {
				if parent.ID == r.Layer && t.hasAll(r.Columns) && parent.hasAll(r.To) {
					ties = append(ties, tie{Reference: r, child: t, parent: parent})
				}
			}
		}
	}
	return ties
}

func (t Table) hasAll(columns []int) bool {
	return !slices.ContainsFunc(columns, func(i int) bool { return i < 0 || i >= len(t.Columns) || t.Columns[i].Dropped })
}

// Make builds a project in which the tables can be edited.
func Make(title string, tables []Table) *Project {
	tables = slices.SortedFunc(slices.Values(tables), func(a, b Table) int {
		return cmp.Or(a.rank()-b.rank(), strings.Compare(a.Name, b.Name))
	})
	ties := tiesOf(tables)
	p := &Project{doc: newDocument()}
	root := add(&p.doc.Element, "qgis", "projectname", title, "version", "3.22.0")
	add(root, "title").SetText(title)
	addView(root, tables)
	addTree(root, tables)
	addRelations(root, ties)
	layers := add(root, "projectlayers")
	for i, t := range tables {
		addLayer(layers, t, ties, colours[i%len(colours)])
	}
	properties := add(root, "properties")
	add(add(properties, "Paths"), "Absolute", "type", "bool").SetText("false")
	add(add(properties, "SpatialRefSys"), "ProjectionsEnabled", "type", "int").SetText("1")
	// With none of these, QGIS selects in white.
	gui := add(properties, "Gui")
	for _, part := range [][2]string{{"Red", "255"}, {"Green", "255"}, {"Blue", "0"}} {
		add(gui, "SelectionColor"+part[0]+"Part", "type", "int").SetText(part[1])
	}
	p.doc.Indent(2)
	return p
}

// addView opens the map on the features, in the system of the first layer that has any.
func addView(root *etree.Element, tables []Table) {
	hasFeatures := func(t Table) bool { return t.spatial() != nil && !t.Extent.Empty() }
	first := slices.IndexFunc(tables, func(t Table) bool { return hasFeatures(t) && t.spatial().CRS.Code > 0 })
	if first < 0 {
		first = max(slices.IndexFunc(tables, hasFeatures), 0)
	}
	if len(tables) == 0 || tables[first].spatial() == nil {
		return
	}
	system := tables[first].spatial().CRS
	addSystem(add(root, "projectCrs"), system)
	box := geom.NoBox
	for _, t := range tables {
		if hasFeatures(t) && t.spatial().CRS.ID == system.ID {
			box = box.Union(t.Extent)
		}
	}
	if box.Empty() {
		return
	}
	// A single point has no size, and still needs a view.
	margin := cmp.Or(max(box.MaxX-box.MinX, box.MaxY-box.MinY)/20, max(box.MaxX, -box.MaxX, box.MaxY, -box.MaxY, 1)/1e4)
	canvas := add(root, "mapcanvas", "name", "theMapCanvas")
	extent := add(canvas, "extent")
	edges := []float64{box.MinX - margin, box.MinY - margin, box.MaxX + margin, box.MaxY + margin}
	for i, name := range []string{"xmin", "ymin", "xmax", "ymax"} {
		add(extent, name).SetText(strconv.FormatFloat(edges[i], 'g', -1, 64))
	}
	addSystem(add(canvas, "destinationsrs"), system)
}

func addSystem(parent *etree.Element, system wire.CRS) {
	e := add(parent, "spatialrefsys")
	add(e, "wkt").SetText(cmp.Or(system.WKT2, system.WKT))
	if system.Authority != "" && !strings.EqualFold(system.Authority, "none") {
		// QGIS goes by the authid only if there is an srsid in its built-in range, whose value it then ignores.
		add(e, "srsid").SetText("1")
		add(e, "authid").SetText(fmt.Sprintf("%s:%d", strings.ToUpper(system.Authority), system.Code))
	}
}

func addTree(root *etree.Element, tables []Table) {
	group := add(root, "layer-tree-group")
	grouped := false
	for i, t := range tables {
		if t.rank() == noGeometry && i > 0 && tables[0].rank() != noGeometry && !grouped {
			group = add(group, "layer-tree-group", "name", "Tables", "checked", "Qt::Checked", "expanded", "0")
			grouped = true
		}
		add(group, "layer-tree-layer", "id", t.id(), "name", t.title(), "checked", "Qt::Checked", "expanded", "1",
			"source", t.Source.Text, "providerKey", t.Source.Provider)
	}
}

func addRelations(root *etree.Element, ties []tie) {
	relations := add(root, "relations")
	for _, k := range ties {
		if k.List {
			continue
		}
		strength := "Association"
		if k.OnDelete == wire.Cascade {
			strength = "Composition"
		}
		name := fmt.Sprintf("%s (%s)", k.child.Name, k.child.Columns[k.Columns[0]].Name)
		e := add(relations, "relation", "id", k.id(), "name", name, "strength", strength,
			"referencingLayer", k.child.id(), "referencedLayer", k.parent.id())
		for i, column := range k.Columns {
			add(e, "fieldRef", "referencingField", k.child.Columns[column].Name, "referencedField", k.parent.Columns[k.To[i]].Name)
		}
	}
}

// colours tell the layers apart, and are the same at every node.
var colours = []string{"213,94,0", "0,114,178", "0,158,115", "204,121,167", "230,159,0", "86,180,233"}

func addLayer(parent *etree.Element, t Table, ties []tie, colour string) {
	e := add(parent, "maplayer", "type", "vector")
	add(e, "id").SetText(t.id())
	add(e, "datasource").SetText(t.Source.Text)
	add(e, "layername").SetText(t.title())
	if s := t.spatial(); s != nil {
		addSystem(add(e, "srs"), s.CRS)
	}
	add(e, "provider", "encoding", "UTF-8").SetText(t.Source.Provider)
	if t.Style != nil && t.Part == "" {
		addStyle(e, t.Style.QML)
	}
	if t.ReadOnly {
		e.CreateAttr("readOnly", "1")
	}
	if e.SelectElement("renderer-v2") == nil && t.spatial() != nil {
		addSymbol(add(add(e, "renderer-v2", "type", "singleSymbol"), "symbols"), "0", t.rank(), colour)
	}
	form{element: e, table: t, ties: ties}.fill()
}

// addStyle copies a layer's default style, without its code or its secrets.
func addStyle(layer *etree.Element, style string) {
	doc, ok := parse([]byte(style))
	if !ok {
		return
	}
	stripCode(doc.Root())
	stripSecrets(doc.Root(), nil, nil)
	for _, a := range doc.Root().Attr {
		if a.Key != "version" && a.Key != "styleCategories" && layer.SelectAttr(a.Key) == nil {
			layer.CreateAttr(a.Key, a.Value)
		}
	}
	for _, part := range doc.Root().ChildElements() {
		// The style's relations lead to the layers of the project that it came from.
		if layer.SelectElement(part.Tag) == nil && !strings.HasPrefix(part.Tag, "referenc") {
			layer.AddChild(part)
		}
	}
}

func addSymbol(symbols *etree.Element, name string, rank int, colour string) {
	kind, class, opacity := "marker", "SimpleMarker", ",255"
	switch rank {
	case lines:
		kind, class = "line", "SimpleLine"
	case areas:
		kind, class, opacity = "fill", "SimpleFill", ",110"
	}
	symbol := add(symbols, "symbol", "name", name, "type", kind, "alpha", "1")
	options := add(add(symbol, "layer", "class", class, "enabled", "1"), "Option", "type", "Map")
	addOption(options, "QString", "color", colour+opacity)
	if rank == lines {
		addOption(options, "QString", "line_color", colour+opacity)
		addOption(options, "QString", "line_width", "0.6")
	}
}

func addOption(parent *etree.Element, kind, name, value string) {
	add(parent, "Option", "type", kind, "name", name, "value", value)
}
