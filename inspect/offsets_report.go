package inspect

import (
	"slices"
	"strconv"

	"github.com/stateinspect/stateinspect/report"
)

// Report has the tables "offsets", "positions" and "commits", each if it has rows.
func (o *Offsets) Report() report.Report {
	positions := report.Table{Key: "positions", Title: "Other sources", Columns: []string{"SOURCE", "CONNECTOR", "SUBTASK", "RESUMES"}}
	for _, p := range o.Positions {
		text := p.Position
		if p.Split != "" { // They share the last column, the only one that is never cut short.
			text = p.Split + " at " + text
		}
		positions.Add(report.Text(p.Label), report.Text(p.Connector), subtaskCell(p.Subtask), report.Text(text))
	}
	commits := report.Table{Key: "commits", Title: "Pending commits", Columns: []string{"SINK", "SUBTASK", "CHECKPOINT", "DETAIL", "COMMIT"}}
	for _, c := range o.Commits {
		checkpoint := report.Unknown()
		if c.Checkpoint > 0 {
			checkpoint = report.Number(c.Checkpoint)
		}
		commits.Add(report.Text(c.Label), report.Number(c.Subtask), checkpoint, report.Text(c.Detail), report.Text(c.ID))
	}
	shown := report.Report{Findings: o.Findings}
	shown.Tables = slices.DeleteFunc([]report.Table{o.kafkaTable(), positions, commits}, func(t report.Table) bool { return t.Rows == nil })
	if len(o.Offsets)+len(o.Positions) == 0 {
		shown.Notes = append(shown.Notes, "No Kafka, file or MySQL CDC source has a position here.")
	}
	if len(o.Commits) == 0 {
		shown.Notes = append(shown.Notes, "No pending commit was found.")
	}
	return shown
}

func (o *Offsets) kafkaTable() report.Table {
	table := report.Table{Key: "offsets", Title: "Kafka", Columns: []string{"SOURCE", "TOPIC", "PARTITION", "SUBTASK", "NEXT OFFSET"}}
	bounded := slices.ContainsFunc(o.Offsets, func(offset Offset) bool { return offset.StopsAt != "never" })
	if bounded {
		table.Columns = append(table.Columns, "STOPS AT")
	}
	for _, offset := range o.Offsets {
		row := []report.Cell{report.Text(offset.Label), report.Text(offset.Topic), report.Number(offset.Partition),
			subtaskCell(offset.Subtask), offsetCell(offset.Next, offset.StartsAt), offsetCell(offset.Stop, offset.StopsAt)}
		if table.Add(row[:len(table.Columns)]...); offset.Next != nil && *offset.Next != offset.Offset {
			table.Notes = []string{"The legacy consumer stores the last offset that it read, which is one less than is shown."}
		}
	}
	return table
}

func subtaskCell(subtask *int) report.Cell {
	if subtask == nil {
		return report.Text("none yet")
	}
	return report.Number(*subtask)
}

// offsetCell is text, since a numeric cell would round a large offset.
func offsetCell(offset *int64, meaning string) report.Cell {
	if offset == nil {
		return report.Text(meaning)
	}
	return report.Text(strconv.FormatInt(*offset, 10))
}
