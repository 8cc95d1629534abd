package parity

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
)

// file is one in memory.
type file []byte

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	*f = append(*f, make([]byte, max(0, int(offset)+len(p)-len(*f)))...)
	return copy((*f)[offset:], p), nil
}

func (f file) copy() Copy {
	return Copy{Size: int64(len(f)), Present: int64(len(f)), Fill: func(p []byte, offset int64) {
		clear(p)
		copy(p, f[min(int(offset), len(f)):])
	}}
}

func protected(t testing.TB, size, percent int) (content, side file) {
	content = make(file, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(percent)}).Read(content)
	n, err := Write(context.Background(), &side, io.NewSectionReader(bytes.NewReader(content), 0, int64(size)), percent)
	if err != nil || n != int64(len(side)) {
		t.Fatal(n, len(side), err)
	}
	return content, side
}

func zeroed(f file, from, length int) file {
	f = slices.Clone(f)
	clear(f[from:min(from+length, len(f))])
	return f
}

func mends(t *testing.T, want, side file, copies ...file) {
	t.Helper()
	var from []Copy
	for _, c := range copies {
		from = append(from, c.copy())
	}
	var got file
	if damage, err := Mend(t.Context(), &got, from, side.copy()); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%d bytes were not mended: %+v, %v", len(want), damage, err)
	}
}

func TestAnyStretchWithinTheBudgetIsMended(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{1, 700, 4096, 5000, 101_889, 600_000, 15_000_001} {
		for _, percent := range []int{1, 5, 100} {
			content, side := protected(t, size, percent)
			budget := max(size*percent/100, sector)
			mends(t, content, side, zeroed(content, random.IntN(size), budget))
			mends(t, content, side, content[:max(0, size-budget)])
			mends(t, content, side, append(zeroed(content, 0, budget), "more"...))
			if most := size*(percent+4)/100 + sector + 2*leastCell; len(side) > most {
				t.Errorf("%d%% of %d bytes takes %d", percent, size, len(side))
			}
		}
	}
}

func TestParityThatIsDamagedItselfStillMends(t *testing.T) {
	content, side := protected(t, 600_000, 5)
	damaged := zeroed(content, 70_000, sector)
	for from := 0; from < len(side); from += sector {
		mends(t, content, zeroed(side, from, sector), damaged)
	}
	mends(t, content, side[:len(side)/2], damaged)
}

func TestCopiesMakeUpForWhatParityCannot(t *testing.T) {
	content, side := protected(t, 600_000, 5)
	first, second := zeroed(content, 0, 300_000), zeroed(content, 290_000, 400_000)
	damage, err := Mend(t.Context(), &file{}, []Copy{first.copy()}, side.copy())
	if !errors.Is(err, ErrBeyond) || damage.Lost != 300_032 {
		t.Errorf("%+v, %v", damage, err)
	}
	mends(t, content, side, first, second)
}

func TestCopiesAreCombinedWithNoParity(t *testing.T) {
	content, _ := protected(t, 300_001, 5)
	first, second := zeroed(content, 100_000, 50_000), slices.Clone(content[:250_010])
	for i := range 3 {
		first[1000+i*20_000] ^= 1
		second[11_000+i*20_000] ^= 4
	}
	var got file
	isRight := func() bool { return bytes.Equal(got, content) }
	for _, copies := range [][]Copy{{first.copy(), second.copy()}, {second.copy(), first.copy()}} {
		if found, err := Combine(t.Context(), &got, copies, int64(len(content)), isRight); !found || err != nil {
			t.Error(found, err)
		}
	}
	second[1000] ^= 2
	if found, err := Combine(t.Context(), &got, []Copy{first.copy(), second.copy()}, int64(len(content)), isRight); found || err != nil {
		t.Error("with one byte wrong in both:", found, err)
	}
}

func TestAHugeClaimIsRefusedUnread(t *testing.T) {
	unread := Copy{Size: 10, Present: 10, Fill: func([]byte, int64) { t.Fatal("the file was read") }}
	if _, err := Mend(t.Context(), nil, []Copy{unread}, file(newGrid(maxSize, 5).header()).copy()); !errors.Is(err, ErrBeyond) {
		t.Error(err)
	}
}

// FuzzMend gets past the header's checksum by making the header itself.
func FuzzMend(f *testing.F) {
	content, side := protected(f, 3000, 5)
	f.Add([]byte(content[:2000]), []byte(side), uint32(0), uint8(0))
	f.Add([]byte(content), []byte(side[headerBytes:]), uint32(3000), uint8(5))
	f.Fuzz(func(t *testing.T, content, side []byte, size uint32, percent uint8) {
		if size > 0 {
			side = append(grid{size: int64(size), percent: int(percent)}.header(), side...)
		}
		var got file
		damage, err := Mend(t.Context(), &got, []Copy{file(content).copy()}, file(side).copy())
		known := err == nil && int64(len(got)) == damage.Size || errors.Is(err, ErrBeyond) || errors.Is(err, ErrUnreadable)
		if !known || len(got) > len(content)+len(side) {
			t.Fatalf("%d bytes, %+v, %v", len(got), damage, err)
		}
	})
}
