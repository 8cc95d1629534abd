package qgs

import (
	"slices"
	"strings"

	"github.com/beevik/etree"

	"github.com/satchel-sync/satchel/internal/system/lazy"
)

// Relation says that columns of one layer hold values of another's.
type Relation struct {
	Child, Parent Source
	Columns, To   []string
	// List says that each cell holds several values.
	List bool
}

// widget is how a form shows one field.
type widget struct {
	layer Layer
	field string
	// options may be nil.
	options *etree.Element
}

func (p *Project) widgets(kind string) (found []widget) {
	for _, l := range p.Layers() {
		for _, e := range l.element.FindElements("fieldConfiguration/field/editWidget") {
			if e.SelectAttrValue("type", "") == kind {
				field := e.Parent().SelectAttrValue("name", "")
				found = append(found, widget{layer: l, field: field, options: e.FindElement("config/Option")})
			}
		}
	}
	return found
}

// Relations returns the project's relations and value relations.
func (p *Project) Relations() (found []Relation) {
	sources := map[string]Source{}
	for _, l := range p.Layers() {
		sources[l.ID] = l.Source
	}
	for _, e := range p.doc.Root().FindElements("relations/relation") {
		r := Relation{Child: sources[e.SelectAttrValue("referencingLayer", "")], Parent: sources[e.SelectAttrValue("referencedLayer", "")]}
		for pair := range e.SelectElementsSeq("fieldRef") {
			r.Columns = append(r.Columns, pair.SelectAttrValue("referencingField", ""))
			r.To = append(r.To, pair.SelectAttrValue("referencedField", ""))
		}
		found = append(found, r)
	}
	for _, w := range p.widgets("ValueRelation") {
		found = append(found, Relation{
			Child:   w.layer.Source,
			Parent:  sources[option(w.options, "Layer").get()],
			Columns: []string{w.field},
			To:      []string{option(w.options, "Key").get()},
			List:    option(w.options, "AllowMulti").get() == "true",
		})
	}
	return slices.DeleteFunc(found, func(r Relation) bool { return r.Child.Table == "" || r.Parent.Table == "" || r.Columns == nil })
}

// Attachment is a field whose widget picks a file.
type Attachment struct {
	Source Source
	Field  string
	// Folder is where the widget starts, with slashes. It is relative to the project unless it is absolute, and may be empty.
	Folder string
	// FromFolder says that cells are relative to Folder, and Absolute that they are whole paths.
	FromFolder, Absolute bool

	options *etree.Element
}

// underProject matches the usual expression for a folder beside the project.
var underProject = lazy.Regexp(`^\s*@project_(?:folder|home)\s*(?:\+|\|\|)\s*'[/\\]+([^']*)'\s*$`)

// Attachments returns the fields that name files on the disk.
func (p *Project) Attachments() (found []Attachment) {
	for _, w := range p.widgets("ExternalResource") {
		if w.options == nil || option(w.options, "StorageType").get() != "" || option(w.options, "StorageMode").get() == "1" {
			continue
		}
		a := Attachment{Source: w.layer.Source, Field: w.field, Folder: option(w.options, "DefaultRoot").get(), options: w.options}
		rule := w.options.FindElement(".//Option[@name='propertyRootPath']")
		if m := underProject().FindStringSubmatch(option(rule, "expression").get()); m != nil {
			a.Folder = m[1]
		}
		a.Folder = strings.ReplaceAll(a.Folder, `\`, "/")
		storage := option(w.options, "RelativeStorage").get()
		a.FromFolder = storage == "2" && a.Folder != ""
		a.Absolute = storage != "1" && storage != "2"
		found = append(found, a)
	}
	return found
}

// StoreRelative has the widget save paths relative to the project.
func (a Attachment) StoreRelative() {
	if storage := option(a.options, "RelativeStorage"); storage.element != nil {
		storage.set("1")
		return
	}
	a.options.CreateAttr("type", "Map")
	add(a.options, "Option", "type", "int", "name", "RelativeStorage", "value", "1")
}

// StartIn has the widget offer a folder beside the project, in place of one that only the project's author has.
func (a Attachment) StartIn(folder string) { option(a.options, "DefaultRoot").set(folder) }
