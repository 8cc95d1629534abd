package orders

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/system/filedir"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// attach adds a folder to those of each column that names files. An empty folder stops its files from travelling.
func (e *layerEdit) attach(folders []wire.Folder) error {
	for _, f := range folders {
		i, err := e.find(f.Column)
		if err != nil {
			return err
		}
		c := &e.def.Columns[i]
		c.AddFolder(f.Dir)
		if f.Dir == "" {
			e.note("the files of", c.Name, "stay where they are")
		} else {
			e.note(c.Name, "names files in", f.Dir)
		}
	}
	return nil
}

// checkAttachments allows attachments only in a usable folder, and in columns whose values central is free to
// change. Central renames a file if two have one name.
func checkAttachments(db *replica.DB, def *wire.Layer) error {
	for i, c := range def.Columns {
		if c.Attachments == "" || c.Dropped {
			continue
		}
		refers := slices.ContainsFunc(def.References, func(k wire.Reference) bool { return slices.Contains(k.Columns, i) })
		isOwner := def.Mode == policy.Backup && def.Owner == i
		if c.Type != wire.TypeText || def.IsKey(i) || refers || c.Latest || isOwner {
			return refuse("column %s of %s cannot name files: "+
				"that takes a text column which is no key, reference, owner or edit stamp", c.Name, def.Name)
		}
		for _, dir := range c.Folders() {
			if clean, err := filedir.CleanDir(dir); err == nil && clean != dir {
				return refuse("the folder of column %s must be spelt %s", c.Name, clean)
			}
			if err := db.Files.Place.Check(dir); err != nil {
				return refuse("%v; name another", err)
			}
		}
	}
	return nil
}
