package layout

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/wire"
)

// ErrUnsplit means that the borders between elements are not stored, and that only the job's classes could find them.
var ErrUnsplit = errors.New("only the job's classes could tell its elements apart")

// CopyElements writes the elements of one state of a managed operator source as their serializer wrote them. A broadcast state is
// one element: its count and its pairs. It returns where in out each starts, and where the last ends.
func CopyElements(ctx context.Context, source Source, state *State, out Output) (borders []int64, err error) {
	borders = []int64{out.Size()}
	if o := source.(*operatorState); state.Kind == KindBroadcast {
		i := slices.IndexFunc(o.lists, func(list storedList) bool { return list.state == state })
		if i < 0 {
			return borders, nil
		}
		err = o.copyWhole(ctx, o.lists[i], out)
		return append(borders, out.Size()), err
	}
	for e, err := range source.Scan(ctx, Request{Want: func(s *State) bool { return s == state }}) {
		if err != nil {
			return nil, err
		}
		if e.Flags&Unsplit != 0 {
			return nil, ErrUnsplit
		}
		if _, err := out.Write(e.Value); err != nil {
			return nil, err
		}
		borders = append(borders, out.Size())
	}
	return borders, nil
}

func (o *operatorState) copyWhole(ctx context.Context, list storedList, out Output) error {
	s := newStream(ctx, o.blob, o.blob.Size, nil)
	defer s.close()
	r := s.open(list.elements[0], o.Compressed)
	if err := copyRest(out, r); !r.Failed() {
		return err
	}
	return s.fault(list.state, -1, r.Err())
}

// HeaderVersion returns the version of a managed operator source's header, which its Flink release can read again.
func HeaderVersion(ctx context.Context, source Source) (int32, error) {
	var version [4]byte
	err := source.(*operatorState).blob.ReadAt(ctx, version[:], 0)
	return int32(binary.BigEndian.Uint32(version[:])), err
}

// WriteLists writes a whole operator state stream, and returns what _metadata must say about it. fill writes the elements
// of the state with an index, and returns where each starts. Nothing is compressed, since Flink's releases disagree on how.
func WriteLists(out Output, version int32, infos []*MetaInfo, fill func(index int) ([]int64, error)) ([]metadata.StateOffsets, error) {
	var header wire.Writer
	if header.I32(version); version == headerVersion {
		header.Bool(false)
	}
	var ordered []*MetaInfo
	for _, backend := range []Backend{BackendOperator, BackendBroadcast} {
		some := slices.DeleteFunc(slices.Clone(infos), func(info *MetaInfo) bool { return info.Backend != backend })
		if err := writeMetaInfos(&header, some); err != nil {
			return nil, err
		}
		ordered = append(ordered, some...)
	}
	if _, err := out.Write(header.Buf); err != nil {
		return nil, err
	}
	states := make([]metadata.StateOffsets, len(ordered))
	for i, info := range ordered {
		offsets, err := fill(slices.Index(infos, info))
		if err == nil && len(offsets) == 0 && info.Backend == BackendBroadcast {
			offsets = []int64{out.Size()}
			_, err = out.Write(make([]byte, 4)) // Flink reads a count even if there is nothing.
		}
		if err != nil {
			return nil, err
		}
		states[i] = metadata.StateOffsets{Name: info.Name, Mode: info.mode(), Offsets: offsets}
	}
	return states, nil
}

func (m *MetaInfo) mode() metadata.Mode {
	switch {
	case m.Backend == BackendBroadcast:
		return metadata.ModeBroadcast
	case m.Option(OptionDistribution) == "UNION":
		return metadata.ModeUnion
	}
	return metadata.ModeSplit
}
