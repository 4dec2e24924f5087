package inspect

import (
	"context"

	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// splitCounter tallies one split. A split holds whole key groups, so it sees all of each key.
type splitCounter struct {
	asOf    int64
	top     int
	budget  int64
	tallies map[*savepoint.State]*tally
	order   []*tally
}

// tally is the running count of one state.
type tally struct {
	StateStats
	state *savepoint.State
	edges [len(TimeEdges)]int64

	keyGroup   int
	groupStart int64 // Bytes when the current group began
	current    keyTotal
	largest    ranking
	unranked   int // a key of at most this size cannot join them any more
	// scattered gathers the keys of a group whose rows need not be adjacent.
	scattered *keyTable
}

type keyTotal struct {
	key         []byte
	keyGroup    int
	rows, bytes int64
}

func (c *splitCounter) count(ctx context.Context, split savepoint.Split, q *savepoint.Query, losses *savepoint.Losses) ([]*StateStats, error) {
	defer func() {
		for _, t := range c.order {
			t.scattered.release()
		}
	}()
	c.tallies = map[*savepoint.State]*tally{}
	if header, err := split.Handle.Header(ctx); err == nil { // Otherwise the scan reports it.
		for _, state := range header.States {
			if q.Selects(state) {
				c.tallyOf(state) // A state without rows is worth a line too.
			}
		}
	}
	t := new(tally)
	for row, err := range split.Rows(ctx) {
		if err != nil {
			if err = losses.Absorb(err); err != nil {
				return nil, err
			}
			continue
		}
		if row.State != t.state {
			t = c.tallyOf(row.State)
		}
		if err := t.add(row); err != nil {
			return nil, err
		}
		if q.Keys == nil { // To pick keys, the scan must see each.
			row.Stored().SumKeysUpTo = t.unranked
		}
	}
	counted := make([]*StateStats, len(c.order))
	for i, t := range c.order {
		if err := t.finish(); err != nil {
			return nil, err
		}
		counted[i] = &t.StateStats
	}
	return counted, nil
}

func (c *splitCounter) tallyOf(state *savepoint.State) *tally {
	t := c.tallies[state]
	if t != nil {
		return t
	}
	t = &tally{StateStats: *newStateStats(state), state: state, largest: ranking{top: c.top}}
	if state.Kind.Keyed() {
		t.Spread = newSpread(state.Operator.MaxParallelism)
	}
	if state.Kind == savepoint.KindTimer || state.Namespace != nil {
		t.scattered = newKeyTable(c.budget)
	}
	for i, edge := range TimeEdges {
		t.edges[i] = c.asOf + edge.Milliseconds()
	}
	c.tallies[state], c.order = t, append(c.order, t)
	return t
}

func (t *tally) add(row *savepoint.Row) (err error) {
	rows, size, entry := row.Count(), row.Size(), row.Stored()
	switch {
	case t.Spread == nil:
	case entry.Keys > 0: // They follow a row of their key group.
		t.Keys += int64(entry.Keys)
	default:
		if entry.KeyGroup != t.keyGroup {
			if err := t.endGroup(entry.KeyGroup); err != nil {
				return err
			}
		}
		if t.scattered != nil {
			err = t.scattered.add(keyTotal{key: entry.Key, rows: rows, bytes: size})
		} else {
			if string(entry.Key) != string(t.current.key) {
				t.endKey()
				t.current.key = append(t.current.key[:0], entry.Key...)
			}
			t.current.rows += rows
			t.current.bytes += size
		}
		if t.TTL || t.Kind == savepoint.KindTimer {
			t.addTime(row)
		}
	}
	t.Rows += rows
	t.Bytes += size
	return err
}

func (t *tally) addTime(row *savepoint.Row) {
	millis, ok := row.LastAccess()
	if !ok {
		if millis, ok = row.Timestamp(); !ok {
			return
		}
	}
	if t.Times == nil {
		t.Times = newTimes()
	}
	bucket := 0
	for _, edge := range &t.edges {
		if millis >= edge {
			bucket++
		}
	}
	t.Times.Rows[bucket]++
	t.Times.Earliest, t.Times.Latest = min(t.Times.Earliest, millis), max(t.Times.Latest, millis)
}

// endKey closes the current run of rows with one key.
func (t *tally) endKey() {
	if t.current.rows > 0 {
		t.countKey(t.current)
	}
	t.current.rows, t.current.bytes = 0, 0
}

func (t *tally) endGroup(nextGroup int) (err error) {
	t.endKey()
	if t.scattered != nil {
		err = t.scattered.drain(t.countKey)
	}
	if t.Bytes > t.groupStart {
		t.Spread.addGroup(t.keyGroup, t.Bytes-t.groupStart)
	}
	t.keyGroup, t.groupStart = nextGroup, t.Bytes
	return err
}

// countKey takes a key's whole total.
func (t *tally) countKey(total keyTotal) {
	t.Keys++
	if bar := t.largest.bar(); bar != nil {
		if t.unranked = int(bar.bytes); t.keyGroup <= bar.keyGroup {
			t.unranked--
		}
		if total.bytes <= int64(t.unranked) {
			return
		}
	}
	total.keyGroup = t.keyGroup
	t.largest.offer(total)
}

func (t *tally) finish() error {
	if t.Spread == nil {
		return nil
	}
	if err := t.endGroup(-1); err != nil {
		return err
	}
	var tape value.Tape
	for _, total := range t.largest.ranked() {
		key, err := t.state.Decode(savepoint.PartKey, total.key, &tape)
		if err != nil {
			return err
		}
		t.LargestKeys = append(t.LargestKeys, KeyStats{Key: key.AppendJSON(nil), KeyGroup: total.keyGroup, Rows: total.rows, Bytes: total.bytes})
	}
	return nil
}
