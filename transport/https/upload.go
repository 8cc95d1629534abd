package https

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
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
	isUnit := client.ID != 0
	ownRoute := layout.Route{Unit: client.Name, Way: layout.Up}
	switch {
	case !layout.Listed(c.name) || isUnit && layout.RouteOf(c.name) != ownRoute:
		return refusef(http.StatusForbidden, "%s may upload only bundles, to %[1]s/%s", client.Name, layout.Up)
	case r.ContentLength < 0 || part.Offset+r.ContentLength > part.Total:
		return refusef(http.StatusBadRequest, "an upload must state its length, and a part must lie within its bundle")
	case r.ContentLength > maxPiece:
		return refusef(http.StatusRequestEntityTooLarge,
			"one upload may hold %s; send the bundle in parts", humanize.IBytes(maxPiece))
	}
	content := deadlineReader{Reader: r.Body, extend: http.NewResponseController(w).SetReadDeadline}
	body := bufio.NewReaderSize(content, labelRoom)
	if isUnit {
		incoming := h.reserve(client, r.ContentLength)
		defer h.reserve(client, -r.ContentLength)
		if err := h.checkRoom(r.Context(), client, c.name, part, incoming); err != nil {
			return err
		}
		if err := h.checkSender(body, client, part); err != nil {
			return err
		}
	}
	if err := h.store(r.Context(), c, body); err != nil {
		return err
	}
	endsBundle := part.Offset+r.ContentLength == part.Total
	if h.Arrived != nil && isUnit && endsBundle {
		h.Arrived(client.Name)
	}
	return nil
}

// reserve adds to the bytes that a unit is uploading at this moment, and returns their new total.
func (h *Handler) reserve(client bundle.Peer, bytes int64) int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.clients[client.ID].incoming += bytes
	return h.clients[client.ID].incoming
}

// checkRoom refuses an upload that is too large, or that would give a unit too much waiting. used is
// the bytes of its uploads under way. It may have twice the largest bundle waiting, since it
// deletes a bundle only once the next is whole.
func (h *Handler) checkRoom(ctx context.Context, client bundle.Peer, name string, part layout.Part, used int64) error {
	if part.Total > h.MaxUpload {
		return refusef(http.StatusRequestEntityTooLarge,
			"a bundle of %s is over this server's limit of %s; carry it on a drive, or have --max-upload raised",
			humanize.Bytes(uint64(part.Total)), humanize.Bytes(uint64(h.MaxUpload)))
	}
	waiting, err := h.Box.List(ctx, client.Name+"/"+layout.Up)
	for _, e := range waiting {
		if e.Name != name {
			used += e.Size
		}
	}
	if used > 2*h.MaxUpload || len(waiting) >= maxFiles {
		return refusef(http.StatusRequestEntityTooLarge,
			"%s has too much waiting on this server; ask central's administrator why its bundles are not taken", client.Name)
	}
	return err
}

var errCut = refusef(http.StatusRequestTimeout, "the upload was cut short or changed on the way")

// checkSender refuses the first part of a bundle unless its label names the client as the sender.
func (h *Handler) checkSender(body *bufio.Reader, client bundle.Peer, part layout.Part) error {
	if part.Offset > 0 {
		return nil
	}
	start, peekErr := body.Peek(labelRoom)
	if peekErr != nil && peekErr != io.EOF {
		return errCut
	}
	label, err := bundle.ReadLabel(bytes.NewReader(start))
	if err != nil || label.Keys.Network() != h.Network || label.Keys.Owner() != client {
		return refusef(http.StatusForbidden, "%s may upload only bundles of its own", client.Name)
	}
	return nil
}

// store spools the body, and puts it in the box only if it has the sum that the client signed.
func (h *Handler) store(ctx context.Context, c call, body io.Reader) error {
	f, err := os.CreateTemp(h.Spool, "upload-*")
	if err != nil {
		return err
	}
	defer func() {
		_ = f.Close()
		_ = os.Remove(f.Name())
	}()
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
