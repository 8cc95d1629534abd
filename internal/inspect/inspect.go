// Package inspect describes a bundle without applying it.
package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/site"
	"github.com/satchel-sync/satchel/internal/store"
)

// Report describes a bundle.
type Report struct {
	Network string `json:"network"`
	From    string `json:"from"`
	To      string `json:"to"`
	Serial  uint64 `json:"serial"`
	Bytes   int64  `json:"bytes"`
	// Signature is "valid" or "invalid".
	Signature string `json:"signature"`
	// Fault is why an import would refuse it.
	Fault string `json:"fault,omitempty"`
	// Contents is nil without the recipient's key.
	Contents *Contents `json:"contents"`
}

// Contents counts what a bundle holds.
type Contents struct {
	Made      time.Time `json:"made"`
	Version   string    `json:"version"`
	Position  uint64    `json:"position"`
	Revisions int       `json:"revisions"`
	Verdicts  int       `json:"verdicts"`
	Conflicts int       `json:"conflicts"`
	Rows      int       `json:"rows"`
	Files     int       `json:"files,omitempty"`
	Layers    []*Layer  `json:"layers"`
}

// Layer counts a bundle's changes to one layer.
type Layer struct {
	Name     string `json:"name"`
	Snapshot bool   `json:"snapshot"`
	Inserts  int    `json:"inserts"`
	Updates  int    `json:"updates"`
	Deletes  int    `json:"deletes"`
	// Removals are rows that left the unit's part.
	Removals int `json:"removals"`

	id bundle.LayerID
}

// Bundle describes file, with the keys and layer names of the node in dir if there is one.
func Bundle(ctx context.Context, file io.ReadSeeker, dir string) (r Report, err error) {
	label, _, err := bundle.Verify(file)
	if r.Signature = "invalid"; label.To.Name != "" {
		r.Network, r.From, r.To, r.Serial = label.Keys.Network(), label.Keys.Owner().Name, label.To.Name, label.Serial
	}
	size, failure := file.Seek(0, io.SeekEnd)
	if r.Bytes = size; failure != nil {
		return r, failure
	}
	if err == nil {
		r.Signature = "valid"
		r.Contents, err = contents(ctx, file, dir)
	}
	if errors.Is(err, bundle.ErrInvalid) {
		r.Fault, err = err.Error(), nil
	}
	return r, err
}

func contents(ctx context.Context, file io.ReadSeeker, dir string) (*Contents, error) {
	keys, _ := site.ReadKeys(dir) // outside a node there are none
	if _, err := file.Seek(0, io.SeekStart); err != nil || keys == nil {
		return nil, err
	}
	r, err := bundle.NewReader(file, keys.Decrypters())
	if errors.Is(err, bundle.ErrNoKey) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer r.Close()
	c := &Contents{Made: time.Unix(r.Head.Made, 0).UTC(), Version: r.Head.Version, Position: r.Head.Position.Seq, Layers: []*Layer{}}
	for {
		section, err := r.Next()
		if errors.Is(err, io.EOF) {
			c.name(ctx, dir)
			return c, nil
		} else if err != nil {
			return nil, err
		}
		c.add(section)
	}
}

func (c *Contents) layer(id bundle.LayerID) *Layer {
	if i := slices.IndexFunc(c.Layers, func(l *Layer) bool { return l.id == id }); i >= 0 {
		return c.Layers[i]
	}
	c.Layers = append(c.Layers, &Layer{id: id, Name: fmt.Sprintf("%08x", uint32(id))})
	return c.Layers[len(c.Layers)-1]
}

func (c *Contents) add(section bundle.Section) {
	switch s := section.(type) {
	case *bundle.Revision:
		c.Revisions++
	case *bundle.Verdicts:
		c.Verdicts += len(s.Judged)
	case *bundle.Conflict:
		c.Conflicts++
	case *bundle.Attachment:
		c.Files++
	case *bundle.Layer:
		c.layer(s.ID).Name = s.Name
	case *bundle.Snapshot:
		c.layer(s.Layer).Snapshot = true
	case *bundle.Block:
		l := c.layer(s.Layer)
		c.Rows += len(s.Changes)
		for _, change := range s.Changes {
			*[...]*int{bundle.Insert: &l.Inserts, bundle.Update: &l.Updates, bundle.Delete: &l.Deletes, bundle.Remove: &l.Removals}[change.Op]++
		}
	}
}

// name gives layers their names. If the database cannot be read their ids will do.
func (c *Contents) name(ctx context.Context, dir string) {
	s, err := site.Open(dir)
	if err != nil {
		return
	}
	defer func() { _ = s.Close() }()
	_ = s.Do(ctx, store.Read, func(l *ledger.Ledger) error {
		for _, layer := range c.Layers {
			if ly := l.Layer(layer.id); ly != nil {
				layer.Name = ly.Name
			}
		}
		return nil
	})
}
