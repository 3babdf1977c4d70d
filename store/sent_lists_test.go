package store

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/sluice/sluice/model"
)

func TestASentListReadsBackWhateverItsSize(t *testing.T) {
	s, random := newJournal(t), rand.NewChaCha8([32]byte{1})
	for _, size := range []int{1, sentPartSize - 1, sentPartSize, sentPartSize + 1, 2*sentPartSize + 7} {
		content := make([]byte, size)
		_, _ = random.Read(content)
		digest, err := s.SaveList(t.Context(), "ann", iotest.HalfReader(bytes.NewReader(content)))
		check(t, err)
		in, err := s.OpenList(t.Context(), "ann", digest)
		check(t, err)
		if got, err := io.ReadAll(in); err != nil || !bytes.Equal(got, content) {
			t.Errorf("%d bytes came back as %d (%v)", size, len(got), err)
		}
	}
}

func TestOnlyWholeListsThatDatasetsNameAreKept(t *testing.T) {
	s, ctx := newJournal(t), t.Context()
	cutShort := io.MultiReader(bytes.NewReader(make([]byte, sentPartSize+9)), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err := s.SaveList(ctx, "ann", cutShort); !errors.Is(err, model.ErrInvalid) {
		t.Errorf("half a list gave %v", err)
	}
	_, err := s.SaveList(ctx, "ann", strings.NewReader("unused"))
	check(t, err)
	digest, err := s.SaveList(ctx, "ann", strings.NewReader("named twice"))
	check(t, err)
	wantParts := func(want int) {
		t.Helper()
		if parts, err := queryOne[int](ctx, s, `SELECT count(*) FROM sent_parts`); err != nil || parts != want {
			t.Errorf("there are %d parts (%v), want %d", parts, err, want)
		}
	}
	wantParts(2)
	var ids []model.DatasetID
	for _, name := range []string{"ann:a", "ann:b"} {
		listing := model.Listing{Lists: []string{model.SentList{Digest: digest}.String()}}
		id, err := s.SaveDataset(ctx, model.Dataset{Owner: "ann", DatasetSpec: model.DatasetSpec{Name: name, Listing: listing}})
		check(t, err)
		ids = append(ids, id)
	}
	check(t, s.ExpireLists(ctx, time.Now().Add(time.Hour)))
	check(t, s.DeleteDataset(ctx, ids[0]))
	wantParts(1)
	check(t, s.DeleteDataset(ctx, ids[1]))
	wantParts(0)
}
