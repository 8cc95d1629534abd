// Package qgs reads, edits and makes QGIS projects. It needs no QGIS, touches no file, and leaves alone every part of
// the XML that it is not asked to change.
package qgs

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/beevik/etree"
)

// These limits are far above a project with hundreds of styled layers.
const (
	// MaxSize is the most bytes of a project, both as a file and unpacked.
	MaxSize    = 100_000_000
	maxMembers = 1000
	maxDepth   = 200
)

// ErrTooLarge is the error for a project that is past [MaxSize].
var ErrTooLarge = fmt.Errorf("it is over the limit of %d MB, unpacked", MaxSize/1_000_000)

// Project is a .qgs, or a .qgz with all that it holds.
type Project struct {
	doc *etree.Document
	// name is the XML's name in the archive, or "" for a .qgs.
	name string
	// members are the archive's other files.
	members []member
}

type member struct {
	name    string
	content []byte
}

// IsProject reports whether a file's name is that of a project.
func IsProject(name string) bool {
	return slices.Contains([]string{".qgs", ".qgz"}, strings.ToLower(path.Ext(name)))
}

// Read parses a .qgs or a .qgz. Its errors quote nothing of the content, which can hold passwords.
func Read(content []byte) (*Project, error) {
	if len(content) > MaxSize {
		return nil, ErrTooLarge
	}
	p := &Project{}
	content = bytes.TrimPrefix(content, []byte("\ufeff"))
	if bytes.HasPrefix(content, []byte("PK")) {
		var err error
		if content, err = p.unzip(content); err != nil {
			return nil, err
		}
	}
	var ok bool
	if p.doc, ok = parse(content); !ok {
		return nil, errors.New("it is damaged, or no QGIS project")
	}
	return p, nil
}

// parse reads the XML of a project or a style.
func parse(content []byte) (doc *etree.Document, ok bool) {
	doc = newDocument()
	err := doc.ReadFromBytes(content)
	return doc, err == nil && doc.Root() != nil && doc.Root().Tag == "qgis"
}

func newDocument() *etree.Document {
	doc := etree.NewDocument()
	doc.ReadSettings.PreserveCData = true
	doc.ReadSettings.MaxDepth = maxDepth
	// Otherwise a line break in an attribute would be written as it is, and QGIS would read it as a space.
	doc.WriteSettings = etree.WriteSettings{CanonicalText: true, CanonicalAttrVal: true}
	return doc
}

// unzip keeps the archive's other files, and returns the XML.
func (p *Project) unzip(content []byte) (xml []byte, err error) {
	errDamaged := errors.New("its archive is damaged")
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return nil, errDamaged
	}
	if len(archive.File) > maxMembers {
		return nil, fmt.Errorf("its archive is over the limit of %d files", maxMembers)
	}
	var size uint64
	for _, f := range archive.File {
		// The library reads no further than the size that an entry declares.
		size += min(f.UncompressedSize64, MaxSize+1)
	}
	if size > MaxSize {
		return nil, ErrTooLarge
	}
	for _, f := range archive.File {
		data, err := readMember(f)
		switch {
		case err != nil:
			return nil, errDamaged
		case !IsProject(f.Name):
			p.members = append(p.members, member{name: f.Name, content: data})
		case p.name == "":
			p.name, xml = f.Name, data
		}
	}
	if p.name == "" {
		return nil, errors.New("its archive holds no .qgs file")
	}
	return xml, nil
}

func readMember(f *zip.File) ([]byte, error) {
	r, err := f.Open()
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(r)
	return data, errors.Join(err, r.Close())
}

// Bytes returns the project as the file that name calls for. Equal projects give equal bytes.
func (p *Project) Bytes(name string) ([]byte, error) {
	xml, err := p.doc.WriteToBytes()
	if err != nil || !strings.EqualFold(path.Ext(name), ".qgz") {
		return xml, err
	}
	main := member{name: p.name, content: xml}
	if main.name == "" {
		main.name = strings.TrimSuffix(path.Base(name), path.Ext(name)) + ".qgs"
	}
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, m := range append([]member{main}, p.members...) {
		w, err := archive.Create(m.name)
		if err == nil {
			_, err = w.Write(m.content)
		}
		if err != nil {
			return nil, err
		}
	}
	err = archive.Close()
	return out.Bytes(), err
}

// DropMembers takes out of the archive the files whose names pass test.
func (p *Project) DropMembers(test func(name string) bool) {
	p.members = slices.DeleteFunc(p.members, func(m member) bool { return test(m.name) })
}
