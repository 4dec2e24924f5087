package redistribute

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/stateinspect/stateinspect/internal/repartition"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// ListRescale is what happens to one even-split, union or broadcast state. A broadcast state's elements are its copies.
type ListRescale struct {
	State string         `json:"state"`
	Kind  savepoint.Kind `json:"kind"`
	// Elements and Bytes are what the old subtasks hold together, and the restored ones what the new subtasks would.
	Elements         int   `json:"elements"`
	Bytes            int64 `json:"bytes"`
	RestoredElements int   `json:"restored_elements"`
	RestoredBytes    int64 `json:"restored_bytes"`
	// Empty lists the new subtasks that would get no element.
	Empty []int `json:"empty_subtasks,omitempty"`
	// Before and After show each subtask's elements in the order that it reads them. Only a small state has them.
	// An element that is too long to show is "#S.I", number I of old subtask S.
	Before [][]string `json:"before,omitempty"`
	After  [][]string `json:"after,omitempty"`
}

// A state is small, and its elements are shown, within these bounds.
const (
	mostLabelled      = 1024
	mostLabelledBytes = 256 << 10
	mostShown         = 4 * mostLabelled
	longestLabel      = 48
	// Ordering more shares than this takes longer than a key press may.
	mostOrdered = 20_000
)

type listName struct {
	state string
	mode  repartition.Mode
}

// totals sums up each state over the old subtasks.
func (l *storedLists) totals() map[listName]*ListRescale {
	totals := map[listName]*ListRescale{}
	for part, before := range l.before {
		name := listName{part.state, part.mode}
		if totals[name] == nil {
			totals[name] = &ListRescale{State: part.state, Kind: listKinds[part.mode]}
		}
		totals[name].Elements += len(before) - 1
		totals[name].Bytes += before[len(before)-1]
	}
	return totals
}

// loadLabels reads the elements of the small managed states.
func (s *stored) loadLabels(ctx context.Context, sp *savepoint.Savepoint) error {
	lists := &s.lists[0]
	lists.labels = map[listPart][]string{}
	for part := range lists.before {
		if part.mode == repartition.Broadcast {
			lists.labels[part] = []string{fmt.Sprint("copy ", part.subtask)}
		}
	}
	small := lists.totals()
	maps.DeleteFunc(small, func(name listName, total *ListRescale) bool {
		return name.mode == repartition.Broadcast || total.Elements == 0 || total.Elements > mostLabelled || total.Bytes > mostLabelledBytes
	})
	if len(small) == 0 {
		return nil
	}
	splits, err := sp.Splits(ctx, savepoint.Query{
		Handles: func(h *savepoint.Handle) bool { return h.Operator == s.Operator && h.Slot == savepoint.SlotOperator },
		States: func(state *savepoint.State) bool {
			return state.Kind != savepoint.KindBroadcast && small[listName{state.Name, modeOf(state.Kind)}] != nil
		},
	})
	for _, split := range splits {
		for row, err := range split.Rows(ctx) {
			if err != nil {
				return err
			}
			element, err := row.Value()
			if err != nil {
				return err
			}
			part := listPart{row.State.Name, modeOf(row.State.Kind), row.Subtask}
			lists.labels[part] = append(lists.labels[part], cmp.Or(label(element), position(row.Subtask, row.Index)))
		}
	}
	for part, before := range lists.before {
		// One row stands for all elements whose borders only the job's classes know.
		if labels := lists.labels[part]; small[listName{part.state, part.mode}] != nil && len(labels) != len(before)-1 {
			lists.labels[part] = nil
			for index := range len(before) - 1 {
				lists.labels[part] = append(lists.labels[part], position(part.subtask, index))
			}
		}
	}
	return err
}

func position(subtask, index int) string { return fmt.Sprintf("#%d.%d", subtask, index) }

// label is empty for bytes and for large elements, which their position names better.
func label(element value.Value) string {
	topic, hasTopic := element.Field("topic").Text()
	partition, hasPartition := element.Field("partition").Int()
	var text string
	switch plain, _ := element.Text(); {
	case hasTopic && hasPartition:
		return fmt.Sprintf("%s-%d", topic, partition)
	case element.Kind() == value.Bytes || element.Kind() == value.Opaque:
	case element.Kind() == value.String && len(plain) > 0:
		text = string(plain)
	default:
		text = element.String()
	}
	if len(text) > longestLabel {
		return ""
	}
	return text
}

func (p placement) describeLists() []ListRescale {
	var lists []ListRescale
	for _, plan := range p.plans {
		totals := plan.totals()
		plan.addRestored(totals, len(p.subtasks))
		if plan.Exact {
			plan.addElements(totals, len(p.subtasks))
		}
		for _, total := range totals {
			lists = append(lists, *total)
		}
	}
	slices.SortFunc(lists, func(a, b ListRescale) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.State, b.State)) })
	return lists
}

func (p listPlan) addRestored(totals map[listName]*ListRescale, parallelism int) {
	for subtask := range parallelism {
		served := map[listName]bool{}
		for _, share := range p.Own(subtask) {
			name := listName{share.State, share.Mode}
			totals[name].RestoredElements += share.Count
			totals[name].RestoredBytes += p.bytes(share)
			served[name] = served[name] || share.Count > 0
		}
		for name, total := range totals {
			if name.mode == repartition.Union {
				total.RestoredElements += total.Elements
				total.RestoredBytes += total.Bytes
			} else if !served[name] && total.Elements > 0 {
				total.Empty = append(total.Empty, subtask)
			}
		}
	}
}

func (p listPlan) addElements(totals map[listName]*ListRescale, parallelism int) {
	if len(p.Union())*parallelism > mostOrdered {
		return
	}
	for part, labels := range p.labels {
		total := totals[listName{part.state, part.mode}]
		if total.RestoredElements > mostShown {
			continue
		}
		if total.Before == nil {
			total.Before, total.After = emptyLists(len(p.subtasks)), emptyLists(parallelism)
		}
		total.Before[part.subtask] = labels
	}
	for subtask := range parallelism {
		for _, share := range p.Shares(subtask) {
			if after := totals[listName{share.State, share.Mode}].After; after != nil && share.Count > 0 {
				after[subtask] = append(after[subtask], p.labels[partOf(share)][share.First:][:share.Count]...)
			}
		}
	}
}

func emptyLists(n int) [][]string { return slices.Repeat([][]string{{}}, n) }
