package node

import (
	"fmt"
	"strings"

	"github.com/satchel-sync/satchel/internal/files"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/system/filedir"
	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Attachments says that a column holds the paths of files that travel with their rows.
// The paths are relative to the GeoPackage's folder, or to the node's for PostGIS, and lie inside Dir.
type Attachments struct{ Column, Dir string }

// cleanDir leaves an empty folder as it is, since that turns attachments off.
func (a Attachments) cleanDir() (string, error) {
	if a.Dir == "" {
		return "", nil
	}
	dir, err := filedir.CleanDir(strings.TrimSpace(a.Dir))
	if err != nil {
		return "", fmt.Errorf("the folder %q cannot hold attachments, since %w; "+
			"name one beside the GeoPackage, or in a PostGIS node's folder, as in %s=DCIM",
			a.Dir, err, a.Column)
	}
	return dir, nil
}

var (
	looksLikeFile = lazy.Regexp(`(?i)^.{1,250}\.(jpe?g|png|heic|tiff?|gif|webp|bmp|svg|` +
		`pdf|docx?|xlsx?|od[ts]|mp[34]|m4a|mov|wav|ogg|3gp)$`)
	looksLikeColumn = lazy.Regexp(`(?i)(^|_)(photo|foto|picture|image|attachment)s?_?(\d*|path|file)$`)
)

// attachmentHints points out the columns of a new layer that seem to name files which would stay behind.
func attachmentHints(db *replica.DB, ly *ledger.Layer) (hints []string) {
	const sample = 2000
	filled := make([]int, len(ly.Columns))
	paths := make([]int, len(ly.Columns))
	example := make([]string, len(ly.Columns))
	n := 0
	for _, r := range db.Base.All(ly) {
		for i, v := range r.Row {
			if v.Kind != wire.Text || v.Data == "" {
				continue
			}
			filled[i]++
			if len(v.Data) < 300 && !strings.Contains(v.Data, "://") && looksLikeFile().MatchString(v.Data) {
				paths[i]++
				example[i] = v.Data
			}
		}
		n++
		if n == sample {
			break
		}
	}
	for i, c := range ly.Columns {
		empty := filled[i] == 0 && looksLikeColumn().MatchString(c.Name)
		if c.Attachments != "" || c.Type != wire.TypeText || ly.IsKey(i) || 2*paths[i] <= filled[i] && !empty {
			continue
		}
		dir, _, nested := strings.Cut(strings.TrimPrefix(strings.ReplaceAll(example[i], `\`, "/"), "./"), "/")
		if _, err := filedir.CleanDir(dir); err != nil || !nested {
			dir = "DIR"
		}
		hints = append(hints, fmt.Sprintf("column %s of %s looks like file paths; "+
			"the files travel only after `satchel layer set %[2]s --attachments %[1]s=%[3]s`",
			c.Name, ly.Name, dir))
	}
	return hints
}

// describeFiles adds the attachments to a status. It changes the state, so the caller must undo its transaction.
func describeFiles(db *replica.DB, s *Status) {
	if !db.Meta.Files {
		return
	}
	for from, _ := db.Files.PlaceAll(""); from != ""; from, _ = db.Files.PlaceAll(from) {
		db.TrimCaches()
	}
	s.Files = &Files{Missing: db.Meta.Missing}
	for _, p := range db.Peers.All() {
		if !p.Revoked {
			s.Files.Waiting += db.Queue.Count(p.ID)
		}
	}
	const shown = 10
	problems, notes := 0, 0
	for m := range db.Files.MissingFiles() {
		if len(s.MissingFiles) < maxMissingFiles {
			s.MissingFiles = append(s.MissingFiles, describeMissing(db, m))
		}
		// A bad path is for its author, or for central, to mend.
		if m.Fault != "" && (m.Own || db.IsCentral() || m.Path != filedir.Path{}) {
			problems++
			if problems <= shown {
				s.Problems = append(s.Problems, Problem{
					Kind:    "file",
					Subject: db.Layers.Get(m.Layer).Name,
					Text:    db.Files.Report(m),
				})
			}
			continue
		}
		notes++
		if notes <= shown {
			s.Notes = append(s.Notes, db.Files.Report(m))
		}
	}
	if more := max(problems-shown, 0) + max(notes-shown, 0); more > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("%d more files are missing", more))
	}
}

// Files counts a node's attachments and published files.
type Files struct {
	// Missing counts the files that rows, conflicts or central's listing name, and that are not here.
	Missing int64 `json:"missing"`
	// Waiting counts those that are here, and that a peer has yet to acknowledge. Central adds up its units'.
	Waiting int64 `json:"waiting"`
}

const maxMissingFiles = 100

// MissingFile is an attachment that is not here.
type MissingFile struct {
	Layer string `json:"layer"`
	// Key is that of a row which names the file. It is empty if only a conflict does.
	Key  string `json:"key"`
	Path string `json:"path"`
	// Text says why, and what to do.
	Text string `json:"text"`
}

func describeMissing(db *replica.DB, m *files.Missing) MissingFile {
	ly := db.Layers.Get(m.Layer)
	file := MissingFile{Layer: ly.Name, Path: m.Text, Text: db.Files.Report(m)}
	if row := db.Base.Get(ly, m.Row).Row; row != nil {
		file.Key = db.Numbers.KeyText(ly, row)
	}
	return file
}
