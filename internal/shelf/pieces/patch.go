package pieces

import (
	"errors"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Version is an earlier version of a file, in which to look for what the pieces of a later one were made from.
type Version struct {
	list List
	// ends has the place of the piece that ends with each mark, and offsets the offset at which each piece ends.
	ends    map[uint32]int
	offsets []int64
}

// NewVersion indexes a file.
func NewVersion(list List) *Version {
	v := &Version{list: list, ends: map[uint32]int{}}
	var offset int64
	for i, p := range list {
		offset += int64(p.Size)
		v.ends[p.Mark] = i
		v.offsets = append(v.offsets, offset)
	}
	return v
}

// Like returns the pieces that are likeliest to share bytes with the one at a place and an offset in a later version.
// Those are the ones that start or end as it does, or failing that the ones at its offset.
func (v *Version) Like(later List, place int, offset int64) List {
	var places []int
	if at, ok := v.ends[later[place].Mark]; ok {
		places = append(places, at)
	}
	if place == 0 {
		places = append(places, 0)
	} else if at, ok := v.ends[later[place-1].Mark]; ok {
		places = append(places, at+1)
	}
	if places == nil {
		first, _ := slices.BinarySearch(v.offsets, offset+1)
		last, _ := slices.BinarySearch(v.offsets, offset+int64(later[place].Size))
		places = []int{first, last}
	}
	first, last := slices.Min(places), slices.Max(places)
	if len(places) == 1 {
		// The edit has moved one of the piece's ends, so it may have joined a neighbour.
		first, last = max(first-1, 0), last+1
	}
	last = min(last, first+wire.MaxPatchBases-1, len(v.list)-1)
	return v.list[min(first, last+1) : last+1]
}

// window holds a piece with its bases.
const window = 4 << 20

// dictionary is the id by which a patch names its bases.
const dictionary = 1

// Patch returns data as a patch to bases.
func Patch(data, bases []byte) ([]byte, error) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderDictRaw(dictionary, bases), zstd.WithWindowSize(window),
		zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithLowerEncoderMem(true))
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll(data, nil), encoder.Close()
}

// Apply returns the piece that a patch was made from. The caller must check it against its sum.
func Apply(patch, bases []byte) ([]byte, error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderDictRaw(dictionary, bases), zstd.WithDecoderMaxMemory(window),
		zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	data, err := decoder.DecodeAll(patch, nil)
	if err == nil && len(data) > MaxSize {
		err = errors.New("the piece is too large")
	}
	return data, err
}
