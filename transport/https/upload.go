package https

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/dustin/go-humanize"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/box/layout"
)

const (
	// maxFiles is the most that one unit may have waiting: 8 GB in the smallest pieces.
	maxFiles = 1 << 16
	// labelRoom holds any label.
	labelRoom = 16 << 10
)

// upload checks all that it can before it reads the body, and the rest before the box gets it.
func (h *Handler) upload(w http.ResponseWriter, r *http.Request, c call, client bundle.Peer) error {
	part, isPart := layout.PartOf(c.name)
	if !isPart {
		part.Total = r.ContentLength
	}
	switch {
	case !layout.Listed(c.name) || client.ID != 0 && layout.RouteOf(c.name) != layout.Route{Unit: client.Name, Way: layout.Up}:
		return refusal{http.StatusForbidden, fmt.Sprintf("%s may upload only bundles, to %[1]s/%s", client.Name, layout.Up)}
	case r.ContentLength < 0 || part.Offset+r.ContentLength > part.Total:
		return refusal{http.StatusBadRequest, "an upload must state its length, and a part must lie within its bundle"}
	case r.ContentLength > maxPiece:
		return refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("one upload may hold %s; send the bundle in parts", humanize.IBytes(maxPiece))}
	}
	body := bufio.NewReaderSize(patient{r.Body, http.NewResponseController(w).SetReadDeadline}, labelRoom)
	if client.ID != 0 {
		defer h.reserve(client, -r.ContentLength)
		if err := h.checkRoom(r.Context(), client, c.name, part, h.reserve(client, r.ContentLength)); err != nil {
			return err
		}
		if err := h.checkSender(body, client, part); err != nil {
			return err
		}
	}
	if err := h.store(r.Context(), c, body); err != nil {
		return err
	}
	if h.Arrived != nil && client.ID != 0 && part.Offset+r.ContentLength == part.Total {
		h.Arrived(client.Name)
	}
	return nil
}

// reserve counts bytes as on their way, and returns how many are.
func (h *Handler) reserve(client bundle.Peer, bytes int64) int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.clients[client.ID].incoming += bytes
	return h.clients[client.ID].incoming
}

// checkRoom allows twice the largest bundle, since a bundle is deleted only once the next is whole.
func (h *Handler) checkRoom(ctx context.Context, client bundle.Peer, name string, part layout.Part, used int64) error {
	if part.Total > h.MaxUpload {
		return refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("a bundle of %s is over this server's limit of %s; carry it on a drive, or have --max-upload raised",
			humanize.Bytes(uint64(part.Total)), humanize.Bytes(uint64(h.MaxUpload)))}
	}
	waiting, err := h.Box.List(ctx, client.Name+"/"+layout.Up)
	for _, e := range waiting {
		if e.Name != name {
			used += e.Size
		}
	}
	if used > 2*h.MaxUpload || len(waiting) >= maxFiles {
		return refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("%s has too much waiting on this server; ask central's administrator why its bundles are not taken", client.Name)}
	}
	return err
}

var errCut = refusal{http.StatusRequestTimeout, "the upload was cut short or changed on the way"}

func (h *Handler) checkSender(body *bufio.Reader, client bundle.Peer, part layout.Part) error {
	if part.Offset > 0 {
		return nil
	}
	start, err := body.Peek(labelRoom)
	if err != nil && err != io.EOF {
		return errCut
	}
	if label, err := bundle.ReadLabel(bytes.NewReader(start)); err != nil || label.Keys.Network() != h.Network || label.Keys.Owner() != client {
		return refusal{http.StatusForbidden, fmt.Sprintf("%s may upload only bundles of its own", client.Name)}
	}
	return nil
}

func (h *Handler) store(ctx context.Context, c call, body io.Reader) error {
	f, err := os.CreateTemp(h.Spool, "upload-*")
	if err != nil {
		return err
	}
	defer func() { _, _ = f.Close(), os.Remove(f.Name()) }()
	sum := sha256.New()
	size, err := io.Copy(io.MultiWriter(f, sum), body)
	if _, local := errors.AsType[*os.PathError](err); local {
		return err
	}
	if err != nil || hex.EncodeToString(sum.Sum(nil)) != c.sum {
		return errCut
	}
	return h.Box.Put(ctx, c.name, io.NewSectionReader(f, 0, size))
}
