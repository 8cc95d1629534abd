// Package qml edits the styles of QGIS, which also say how a layer's form shows each field.
package qml

import (
	"github.com/beevik/etree"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Blank is a style that sets nothing but the form.
const Blank = `<qgis styleCategories="Forms" version="3.22.0"/>`

// PickList is a field with the values that it may have.
type PickList struct {
	Field   string
	Choices []string
}

// PickLists returns those of a layer's enums.
func PickLists(def *wire.Layer) (lists []PickList) {
	for _, c := range def.Columns {
		if c.Choices != nil && !c.Dropped {
			lists = append(lists, PickList{Field: c.Name, Choices: c.Choices})
		}
	}
	return lists
}

// ours is the option that marks a list which is to follow its field's values.
const ours = "satchel"

// WithPickLists returns a style whose form offers the lists. It leaves a field alone if a person has chosen another
// widget for it, and a style that it cannot read.
func WithPickLists(style string, lists []PickList) string {
	doc := etree.NewDocument()
	if err := doc.ReadFromString(style); err != nil || doc.Root() == nil {
		return style
	}
	changed := Offer(doc.Root(), lists)
	if patched, err := doc.WriteToString(); changed && err == nil {
		return patched
	}
	return style
}

// Offer is [WithPickLists] for the root of a style, or a layer's element in a project. It reports whether it changed that.
func Offer(root *etree.Element, lists []PickList) (changed bool) {
	for _, list := range lists {
		field := fieldOf(root, list.Field)
		wanted := valueMap(list.Choices)
		if present := field.SelectElement("editWidget"); present != nil {
			if !isReplaceable(present) || spelling(present) == spelling(wanted) {
				continue
			}
			field.RemoveChild(present)
		}
		field.AddChild(wanted)
		changed = true
	}
	return changed
}

// fieldOf returns the element that configures a field, and adds it if there is none.
func fieldOf(root *etree.Element, name string) *etree.Element {
	fields := root.SelectElement("fieldConfiguration")
	if fields == nil {
		fields = root.CreateElement("fieldConfiguration")
	}
	for _, field := range fields.SelectElements("field") {
		if field.SelectAttrValue("name", "") == name {
			return field
		}
	}
	field := fields.CreateElement("field")
	field.CreateAttr("name", name)
	return field
}

// isReplaceable reports whether a widget is none, is satchel's, or is the one that only PostgreSQL can fill.
func isReplaceable(widget *etree.Element) bool {
	kind := widget.SelectAttrValue("type", "")
	return kind == "" || kind == "Enumeration" || widget.FindElement("config/Option/Option[@name='"+ours+"']") != nil
}

// noValue is how QGIS spells NULL in a list.
const noValue = "{2839923C-8B7D-419E-B84B-CA2FE9B80EC7}"

func valueMap(choices []string) *etree.Element {
	widget := etree.NewElement("editWidget")
	widget.CreateAttr("type", "ValueMap")
	config := option(widget.CreateElement("config"), "Map", "", "")
	entries := option(config, "List", "map", "")
	for _, choice := range choices {
		option(option(entries, "Map", "", ""), "QString", choice, choice)
	}
	option(option(entries, "Map", "", ""), "QString", "<NULL>", noValue)
	option(config, "bool", ours, "true")
	return widget
}

func option(parent *etree.Element, kind, name, value string) *etree.Element {
	e := parent.CreateElement("Option")
	e.CreateAttr("type", kind)
	if name != "" {
		e.CreateAttr("name", name)
	}
	if value != "" {
		e.CreateAttr("value", value)
	}
	return e
}

// spelling returns what a widget says, whatever the order of its attributes and its white space.
func spelling(widget *etree.Element) (text string) {
	for _, e := range append(widget.FindElements(".//Option"), widget) {
		text += e.SelectAttrValue("type", "") + "\x00" + e.SelectAttrValue("name", "") + "\x00" + e.SelectAttrValue("value", "") + "\x00"
	}
	return text
}
