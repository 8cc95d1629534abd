package tables

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
)

// maxXML bounds the XML that is read from a QGIS project. It is far above a project with hundreds of styled layers.
const maxXML = 256 << 20

// projectRelation says that columns of one table hold values of another's. A table is
// named as its source has it: NAME in a GeoPackage, and SCHEMA.NAME in PostgreSQL.
type projectRelation struct {
	Child, Parent string
	Columns, To   []string
	// List says that each cell holds several values.
	List bool
}

// projectFile is the part of a QGIS project's XML that tells of relations.
type projectFile struct {
	Layers    []projectLayer `xml:"projectlayers>maplayer"`
	Relations []struct {
		Child  string `xml:"referencingLayer,attr"`
		Parent string `xml:"referencedLayer,attr"`
		Fields []struct {
			Column string `xml:"referencingField,attr"`
			To     string `xml:"referencedField,attr"`
		} `xml:"fieldRef"`
	} `xml:"relations>relation"`
}

type projectLayer struct {
	ID     string `xml:"id"`
	Source string `xml:"datasource"`
	Fields []struct {
		Name   string `xml:"name,attr"`
		Widget struct {
			Type    string `xml:"type,attr"`
			Options []struct {
				Name  string `xml:"name,attr"`
				Value string `xml:"value,attr"`
			} `xml:"config>Option>Option"`
		} `xml:"editWidget"`
	} `xml:"fieldConfiguration>field"`
}

// projectRelations returns the relations and value relations of a .qgz between tables.
func projectRelations(qgz []byte) ([]projectRelation, error) {
	doc, err := readProject(qgz)
	if err != nil {
		return nil, err
	}
	tables := map[string]string{}
	for _, l := range doc.Layers {
		tables[l.ID] = tableOf(l.Source)
	}
	var found []projectRelation
	for _, r := range doc.Relations {
		relation := projectRelation{Child: tables[r.Child], Parent: tables[r.Parent]}
		for _, f := range r.Fields {
			relation.Columns = append(relation.Columns, f.Column)
			relation.To = append(relation.To, f.To)
		}
		found = append(found, relation)
	}
	for _, l := range doc.Layers {
		found = append(found, l.valueRelations(tables)...)
	}
	incomplete := func(r projectRelation) bool { return r.Child == "" || r.Parent == "" || r.Columns == nil }
	return slices.DeleteFunc(found, incomplete), nil
}

func (l projectLayer) valueRelations(tables map[string]string) (found []projectRelation) {
	for _, f := range l.Fields {
		if f.Widget.Type != "ValueRelation" {
			continue
		}
		options := map[string]string{}
		for _, o := range f.Widget.Options {
			options[o.Name] = o.Value
		}
		found = append(found, projectRelation{
			Child:   tables[l.ID],
			Parent:  tables[options["Layer"]],
			Columns: []string{f.Name},
			To:      []string{options["Key"]},
			List:    options["AllowMulti"] == "true",
		})
	}
	return found
}

func readProject(qgz []byte) (doc projectFile, err error) {
	archive, err := zip.NewReader(bytes.NewReader(qgz), int64(len(qgz)))
	if err != nil {
		return doc, err
	}
	i := slices.IndexFunc(archive.File, func(f *zip.File) bool { return strings.EqualFold(path.Ext(f.Name), ".qgs") })
	if i < 0 {
		return doc, errors.New("the archive holds no .qgs file")
	}
	f, err := archive.File[i].Open()
	if err != nil {
		return doc, err
	}
	err = xml.NewDecoder(io.LimitReader(f, maxXML)).Decode(&doc)
	return doc, errors.Join(err, f.Close())
}

var (
	geoPackageTable = regexp.MustCompile(`(?i)\.gpkg\|(?:.*\|)?layername=([^|]+)`)
	postgresTable   = regexp.MustCompile(`\btable="((?:[^"\\]|\\.)*)"\."((?:[^"\\]|\\.)*)"`)
)

// tableOf returns the table that a QGIS data source names, or "" if it names none.
func tableOf(source string) string {
	if m := geoPackageTable.FindStringSubmatch(source); m != nil {
		return m[1]
	}
	if m := postgresTable.FindStringSubmatch(source); m != nil {
		return m[1] + "." + m[2]
	}
	return ""
}
