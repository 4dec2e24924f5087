package savepoint

import (
	"cmp"
	"context"
	"fmt"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/metadata"
)

// Release is a minor release of Flink, such as 1.20.
type Release struct{ Major, Minor int }

func (r Release) String() string { return fmt.Sprintf("%d.%d", r.Major, r.Minor) }

// Before reports whether r is older than other.
func (r Release) Before(other Release) bool {
	return cmp.Or(r.Major-other.Major, r.Minor-other.Minor) < 0
}

// metadataReleases gives the first and the last release that write each version of _metadata.
var metadataReleases = map[int][2]Release{3: {{1, 11}, {1, 15}}, 4: {{1, 16}, {1, 20}}, 5: {{2, 0}, {2, 0}}, 6: {{2, 1}, {2, 3}}}

// handleReleases gives the release that brought a kind of handle, where that took no new version of _metadata.
var handleReleases = map[metadata.KeyedCode]Release{
	metadata.KeyGroupsSavepoint: {1, 13}, metadata.ChangelogV1: {1, 14}, metadata.KeyGroups: {1, 15}, metadata.Files: {1, 15},
}

// Releases bounds the Flink release that wrote the snapshot, by the formats in it. No release before oldest can read it.
func (sp *Savepoint) Releases(ctx context.Context) (oldest, newest Release, err error) {
	oldest, newest = metadataReleases[sp.Version][0], metadataReleases[sp.Version][1]
	if sp.Version >= metadata.VersionOperatorNames {
		return oldest, newest, nil
	}
	needs := func(r Release) {
		if oldest.Before(r) {
			oldest = r
		}
	}
	var lists *Handle
	for _, op := range sp.Operators {
		if op.Finished || len(op.FinishedSubtasks) > 0 {
			needs(Release{1, 14})
		}
		for _, h := range op.Handles {
			if h.keyed != nil {
				needs(handleReleases[h.keyed.Code])
			} else if h.Slot == SlotOperator && len(h.lists.States) > 0 {
				lists = h
			}
		}
	}
	for _, stream := range sp.meta.Streams() {
		if stream.Code == metadata.StreamSegment || stream.Code == metadata.StreamEmptySegment {
			needs(Release{1, 20})
		}
	}
	if lists == nil || newest.Before(Release{1, 18}) {
		return oldest, newest, nil
	}
	source, err := lists.open(ctx)
	if err != nil {
		return oldest, newest, err
	}
	const headerBefore118 = 5
	switch version, err := layout.HeaderVersion(ctx, source); {
	case err != nil:
		return oldest, newest, lists.readError(ctx, err)
	case version == headerBefore118:
		newest = Release{1, 17}
	default:
		needs(Release{1, 18})
	}
	return oldest, newest, nil
}
