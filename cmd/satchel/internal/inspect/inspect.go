// Package inspect describes a bundle without applying it.
package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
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
	Queries   int       `json:"queries,omitempty"`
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

	id wire.LayerID
}

// Bundle describes file, with the keys and layer names of the node in dir if there is one.
func Bundle(ctx context.Context, file io.ReadSeeker, dir string) (r Report, err error) {
	label, _, err := wire.Verify(file)
	r.Signature = "invalid"
	if label.To.Name != "" {
		r.Network = label.Keys.Network()
		r.From = label.Keys.Owner().Name
		r.To = label.To.Name
		r.Serial = label.Serial
	}
	size, seekErr := file.Seek(0, io.SeekEnd)
	r.Bytes = size
	if seekErr != nil {
		return r, seekErr
	}
	if err == nil {
		r.Signature = "valid"
		r.Contents, err = contents(ctx, file, dir)
	}
	if errors.Is(err, wire.ErrInvalid) {
		r.Fault = err.Error()
		err = nil
	}
	return r, err
}

// contents reads the whole bundle. It returns nil and no error if there is no key in dir that decrypts it.
func contents(ctx context.Context, file io.ReadSeeker, dir string) (*Contents, error) {
	keys, _ := nodedir.ReadKeys(dir) // outside a node there are none
	_, err := file.Seek(0, io.SeekStart)
	if err != nil || keys == nil {
		return nil, err
	}
	r, err := wire.NewReader(file, keys.Decrypters())
	if errors.Is(err, wire.ErrNoKey) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer r.Close()
	c := &Contents{
		Made:     time.Unix(r.Head.Made, 0).UTC(),
		Version:  r.Head.Version,
		Position: r.Head.Position.Seq,
		Layers:   []*Layer{},
	}
	for {
		section, err := r.Next()
		if errors.Is(err, io.EOF) {
			c.nameLayers(ctx, dir)
			return c, nil
		}
		if err != nil {
			return nil, err
		}
		c.add(section)
	}
}

func (c *Contents) layer(id wire.LayerID) *Layer {
	if i := slices.IndexFunc(c.Layers, func(l *Layer) bool { return l.id == id }); i >= 0 {
		return c.Layers[i]
	}
	c.Layers = append(c.Layers, &Layer{id: id, Name: fmt.Sprintf("%08x", uint32(id))})
	return c.Layers[len(c.Layers)-1]
}

func (c *Contents) add(section wire.Section) {
	switch s := section.(type) {
	case *wire.Revision:
		c.Revisions++
	case *wire.Verdicts:
		c.Verdicts += len(s.Judged)
	case *wire.Conflict:
		c.Conflicts++
	case *wire.Attachment, *wire.Piece:
		c.Files++
	case *wire.Layer:
		c.layer(s.ID).Name = s.Name
	case *wire.Snapshot:
		c.layer(s.Layer).Snapshot = true
	case *wire.Question, *wire.Reply:
		c.Queries++
	case *wire.Block:
		// The rows of a query change no layer.
		if s.Layer == 0 {
			return
		}
		l := c.layer(s.Layer)
		c.Rows += len(s.Changes)
		for _, change := range s.Changes {
			switch change.Op {
			case wire.Insert:
				l.Inserts++
			case wire.Update:
				l.Updates++
			case wire.Delete:
				l.Deletes++
			case wire.Remove:
				l.Removals++
			}
		}
	}
}

// nameLayers looks up the layers' names in the node's database. If that cannot be read, they keep their ids as names.
func (c *Contents) nameLayers(ctx context.Context, dir string) {
	s, err := nodedir.Open(dir)
	if err != nil {
		return
	}
	defer func() { _ = s.Close() }()
	_ = s.Do(ctx, store.Read, func(db *replica.DB) error {
		for _, layer := range c.Layers {
			if ly := db.Layers.Get(layer.id); ly != nil {
				layer.Name = ly.Name
			}
		}
		return nil
	})
}
