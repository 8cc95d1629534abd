package qgs

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/beevik/etree"

	"github.com/satchel-sync/satchel/internal/qml"
	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/wire"
)

// form is the attribute form of a layer in a project that is being made. What the layer's style has set stays.
type form struct {
	element *etree.Element
	table   Table
	ties    []tie
}

func (f form) fill() {
	qml.Offer(f.element, qml.PickLists(f.table.Layer))
	for i, c := range f.table.Columns {
		if c.Dropped || c.Spatial != nil || c.Hidden {
			continue
		}
		f.setWidget(i)
		f.setDefault(i)
		f.setConstraints(i)
	}
	if preview := f.section("previewExpression"); preview.Text() == "" {
		preview.SetText(quoteName(f.table.label()))
	}
}

// Adapt makes a form that was set up on one engine work on the other. QGIS learns of enums and of filled columns from
// PostgreSQL itself, and in a GeoPackage would demand a value for those.
func (l Layer) Adapt(def *wire.Layer) {
	f := form{element: l.element, table: Table{Layer: def}}
	qml.Offer(f.element, qml.PickLists(def))
	for i, c := range def.Columns {
		if c.Dropped || c.Fill == "" && c.Default == nil && !def.IsNumber(i) {
			continue
		}
		f.setDefault(i)
		entry := f.entry("constraints", "constraint", "field", c.Name)
		bits, _ := strconv.Atoi(entry.SelectAttrValue("constraints", "0")) // nonsense counts as none
		entry.CreateAttr("constraints", strconv.Itoa(bits&^notNullBit))
	}
}

func (f form) section(tag string) *etree.Element {
	if e := f.element.SelectElement(tag); e != nil {
		return e
	}
	return add(f.element, tag)
}

// entry returns a field's element in a section, and adds it if there is none. key is the attribute that names the field.
func (f form) entry(section, tag, key, field string) *etree.Element {
	parent := f.section(section)
	for e := range parent.SelectElementsSeq(tag) {
		if e.SelectAttrValue(key, "") == field {
			return e
		}
	}
	return add(parent, tag, key, field)
}

var labelName = lazy.Regexp(`(?i)name|title|label|value|descr|nom|bezeichnung`)

// label returns the column by which people are likeliest to know a row.
func (t Table) label() string {
	var texts []string
	for i, c := range t.Columns {
		if c.Type == wire.TypeText && !c.Dropped && c.Attachments == "" && !t.Refers(i) && !t.IsKey(i) {
			texts = append(texts, c.Name)
		}
	}
	if at := slices.IndexFunc(texts, labelName().MatchString); at >= 0 {
		return texts[at]
	}
	return cmp.Or(append(texts, t.Columns[t.Key[0]].Name)...)
}

// replaceable are the widgets that QGIS picks by itself, or that lead to the layers of another project.
var replaceable = []string{"", "TextEdit", "Range", "RelationReference", "ValueRelation", "List"}

// widget gives a field a widget, and returns the list for its options. That is in no document if the field keeps another.
func (f form) widget(field, kind string) *etree.Element {
	entry := f.entry("fieldConfiguration", "field", "name", field)
	if present := entry.SelectElement("editWidget"); present != nil {
		if !slices.Contains(replaceable, present.SelectAttrValue("type", "")) {
			return etree.NewElement("Option")
		}
		remove(present)
	}
	return add(add(add(entry, "editWidget", "type", kind), "config"), "Option", "type", "Map")
}

func (f form) setWidget(column int) {
	c := f.table.Columns[column]
	at := slices.IndexFunc(f.ties, func(k tie) bool { return k.child.id() == f.table.id() && k.Columns[0] == column })
	switch {
	case c.Attachments != "":
		options := f.widget(c.Name, "ExternalResource")
		addOption(options, "int", "RelativeStorage", "1")
		addOption(options, "int", "DocumentViewer", "1")
		addOption(options, "bool", "FileWidget", "true")
		addOption(options, "bool", "FileWidgetButton", "true")
		collection := add(options, "Option", "type", "Map", "name", "PropertyCollection")
		root := add(add(collection, "Option", "type", "Map", "name", "properties"), "Option", "type", "Map", "name", "propertyRootPath")
		addOption(root, "bool", "active", "true")
		addOption(root, "int", "type", "3")
		addOption(root, "QString", "expression", "@project_folder || "+quoteText("/"+c.Attachments))
	case at >= 0 && f.ties[at].parent.Part != "":
		// No one layer has all the parents to pick from.
	case at >= 0 && f.ties[at].List:
		k := f.ties[at]
		options := f.widget(c.Name, "ValueRelation")
		addOption(options, "QString", "Layer", k.parent.id())
		addOption(options, "QString", "Key", k.parent.Columns[k.To[0]].Name)
		addOption(options, "QString", "Value", k.parent.label())
		addOption(options, "bool", "AllowMulti", "true")
	case at >= 0:
		options := f.widget(c.Name, "RelationReference")
		addOption(options, "QString", "Relation", f.ties[at].id())
		// Without an empty choice the form would pick the first parent by itself.
		addOption(options, "bool", "AllowNULL", "true")
		addOption(options, "bool", "ShowForm", "false")
		addOption(options, "bool", "OrderByValue", "true")
	}
}

var uuidName = lazy.Regexp(`(?i)^(uuid|guid|global_?id)$`)

// makesUUID reports whether the form is to make the column's value, so that a child can refer to it before the first save.
func (f form) makesUUID(column int) bool {
	c := f.table.Columns[column]
	isTarget := slices.ContainsFunc(f.ties, func(k tie) bool { return k.parent.ID == f.table.ID && slices.Contains(k.To, column) })
	holdsUUID := c.Type == wire.TypeUUID || c.Type == wire.TypeText && uuidName().MatchString(c.Name) && (c.Size == 0 || c.Size >= 36)
	unfilled := c.Fill == "" && c.Default == nil && (isTarget || f.table.IsKey(column))
	return !f.table.Refers(column) && (c.Fill == wire.FillUUID || holdsUUID && unfilled)
}

func (f form) setDefault(column int) {
	if !f.makesUUID(column) {
		return
	}
	entry := f.entry("defaults", "default", "field", f.table.Columns[column].Name)
	if entry.SelectAttrValue("expression", "") == "" {
		entry.CreateAttr("expression", "uuid('WithoutBraces')")
	}
}

// These are the bits of a field's constraints, and the strength at which the form cannot be saved.
const (
	notNullBit    = 1
	uniqueBit     = 2
	expressionBit = 4
	enforced      = "1"
)

func (f form) setConstraints(column int) {
	t, c := f.table, f.table.Columns[column]
	demand := func(bit int, strength string) {
		entry := f.entry("constraints", "constraint", "field", c.Name)
		bits, _ := strconv.Atoi(entry.SelectAttrValue("constraints", "0")) // a style's nonsense counts as none
		entry.CreateAttr("constraints", strconv.Itoa(bits|bit))
		entry.CreateAttr(strength, enforced)
	}
	filled := c.Fill != "" || c.Default != nil || t.IsNumber(column)
	if c.NotNull && !filled {
		demand(notNullBit, "notnull_strength")
	}
	isUnique := func(x wire.Index) bool { return x.Unique && slices.Equal(x.Columns, []int{column}) }
	if slices.ContainsFunc(t.Indexes, isUnique) && !filled {
		demand(uniqueBit, "unique_strength")
	}
	var expressions, rules []string
	for _, k := range t.Checks {
		if expression, ok := t.expression(k); ok && k.Columns[0] == column {
			expressions = append(expressions, expression)
			rules = append(rules, k.Rule)
		}
	}
	if expressions == nil {
		return
	}
	if entry := f.entry("constraintExpressions", "constraint", "field", c.Name); entry.SelectAttrValue("exp", "") == "" {
		entry.CreateAttr("exp", strings.Join(expressions, " AND "))
		entry.CreateAttr("desc", strings.Join(rules, "; "))
		demand(expressionBit, "exp_strength")
	}
}

// commonSQL matches the SQL that means the same as an expression of QGIS. It has no text with a digit, since QGIS would
// compare that as a number.
var commonSQL = lazy.Regexp(`^(?:[\s\d.,()+*<>=-]|'[^'\\\d]*'|AND|OR|NOT|IN|IS|NULL|length|abs|round)*$`)

// expression returns a check as an expression. The table's triggers enforce those that have none, at the save.
func (t Table) expression(k wire.Check) (expression string, ok bool) {
	plain := []wire.Type{wire.TypeInt16, wire.TypeInt32, wire.TypeInt64, wire.TypeFloat64, wire.TypeDecimal, wire.TypeText}
	var text strings.Builder
	for i, column := range k.Columns {
		// A cell that is left for central to fill must not fail the check.
		if c := t.Columns[column]; !slices.Contains(plain, c.Type) || c.Fill != "" || t.IsNumber(column) {
			return "", false
		}
		text.WriteString(k.SQL[i] + quoteName(t.Columns[column].Name))
	}
	ok = k.Columns != nil && commonSQL().MatchString(strings.Join(k.SQL, " "))
	// SQL lets a row pass if the result is NULL, and QGIS does not.
	return "coalesce(" + text.String() + k.SQL[len(k.Columns)] + ", true)", ok
}

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func quoteText(text string) string {
	return "'" + strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(text) + "'"
}
