package export

import (
	"io"
	"strings"

	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/export/internal/parquetfile"
)

// parquetFile is the file of one state.
type parquetFile struct {
	job   *job
	state *savepoint.State
	file  *parquetfile.File
}

func (j *job) newParquetFile(w io.Writer, state *savepoint.State) (f *parquetFile, err error) {
	f = &parquetFile{job: j, state: state}
	f.file, err = parquetfile.NewFile(w, f.newRowGroup().table)
	return f, err
}

func (f *parquetFile) newBatch() batch { return f.newRowGroup() }
func (f *parquetFile) finish() error   { return f.file.Close() }

// rowGroup is one worker's rows of one state.
type rowGroup struct {
	shredder
	file           *parquetfile.File
	shared, own    []shreddedField
	overflow       overflow
	overflowColumn *parquetfile.Column
	torn           bool // a row was left half written

	run     savepoint.Run
	runSize int
}

type shreddedField struct {
	rowField
	*node
}

func (f *parquetFile) newRowGroup() *rowGroup {
	table, root := parquetfile.NewTable()
	g := &rowGroup{shredder: shredder{table: table}, file: f.file, overflow: overflow{rows: &f.job.overflowed}}
	root.Constant("operator", []byte(f.state.Operator.ID.String()))
	if f.state.Kind != savepoint.KindCoordinator {
		root.Constant("state", []byte(validText(f.state.Name)))
	}
	root.Constant("kind", []byte(f.state.Kind.String()))
	addColumns := func(fields []rowField) (added []shreddedField) {
		for field, shape := range f.job.presentFields(f.state, fields) {
			added = append(added, shreddedField{field, g.newNode(root, field.name, shape, 0)})
		}
		return added
	}
	g.shared = addColumns(sharedFields)
	table.ShareColumns()
	g.own = addColumns(ownFields)
	g.overflowColumn = root.Column(overflowColumn, parquetfile.Optional, parquetfile.JSON)
	return g
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func (g *rowGroup) add(row *savepoint.Row) error {
	if row.Run() != g.run || !g.table.Repeat() {
		if err := g.startRun(row); err != nil {
			return err
		}
	}
	if err := g.putFields(row, g.own); err != nil {
		return err
	}
	extra := g.overflow.take()
	if extra == nil {
		g.overflowColumn.Null(0, 0)
	} else {
		g.overflowColumn.JSON(0, extra)
	}
	return g.table.EndRow(int(row.Size()) + g.runSize + len(extra))
}

func (g *rowGroup) startRun(row *savepoint.Row) error {
	g.table.EndRepeats()
	err := g.putFields(row, g.shared)
	g.run, g.runSize = savepoint.Run{}, len(row.Bytes(savepoint.PartKey))+len(row.Bytes(savepoint.PartNamespace))
	if g.overflow.empty() { // Else each row needs that overflow again.
		g.run = row.Run()
	}
	return err
}

func (g *rowGroup) putFields(row *savepoint.Row, fields []shreddedField) error {
	for i := range fields {
		field := &fields[i]
		if field.number != nil {
			if n, ok := field.number(row); !ok || !field.putInt(0, n) {
				field.null(0)
			}
			continue
		}
		v, err := row.Decode(field.part)
		if err != nil {
			g.torn = true
			return err
		}
		if g.put(field.node, 0, v); g.inexact {
			g.inexact = false
			g.overflow.add(field.name, v)
		}
	}
	return nil
}

func (g *rowGroup) size() int { return g.table.Size() }

func (g *rowGroup) close() error {
	if g.torn {
		return nil
	}
	return g.file.Add(g.table)
}
