package changefiles

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/target"
	"github.com/spile-agent/spile/target/folder"
)

const (
	containerName = ".sap.rms.container"
	metadataName  = ".sap.partfile.metadata"

	flowNamespace = "com.sap.rms"
	// ownNamespace marks a folder as spile's, and names its initial load.
	ownNamespace = "spile"
)

// metadata has the shape that readers of SAP's files expect. SAP does not publish it.
type metadata struct {
	Version    int        `json:"version"`
	Format     string     `json:"format"`
	Properties []property `json:"properties"`
	Columns    []column   `json:"columns"`
}

type property struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Value     string `json:"value"`
}

type column struct {
	Name       string     `json:"name"`
	DataType   string     `json:"dataType"`
	Length     int        `json:"length,omitempty"`
	Precision  int        `json:"precision,omitempty"`
	Scale      *int       `json:"scale,omitempty"`
	Nullable   bool       `json:"nullable"`
	PrimaryKey bool       `json:"primaryKey,omitempty"`
	Properties []property `json:"properties"`
}

func describeColumn(c record.Column, key bool) column {
	const longest = 5000 // the store keeps no lengths
	names := map[record.Kind][2]string{
		record.Binary: {"VARBINARY", "binary"}, record.Boolean: {"BOOLEAN", "bool"}, record.Int32: {"INTEGER", "int32"}, record.Int64: {"BIGINT", "int64"},
		record.Decimal: {"DECIMAL", "decimal"}, record.Float: {"DOUBLE", "float64"}, record.Date: {"DATE", "date"}, record.Timestamp: {"TIMESTAMP", "timestamp"},
		record.TimeMillis: {"TIME", "time"}, record.TimeMicros: {"BIGINT", "int64"},
	}[c.Type.Kind]
	out := column{Name: c.Name, Nullable: !key || !c.Type.IsText(), PrimaryKey: key}
	switch {
	case c.Name == target.OperationColumn:
		names, out.Length = [2]string{"NVARCHAR", "string"}, 1
	case c.Type.IsText():
		names, out.Length = [2]string{"NVARCHAR", "string"}, longest
	case c.Type.Kind == record.Binary:
		out.Length = longest
	case c.Type.Kind == record.Decimal:
		out.Precision, out.Scale = c.Type.Precision, &c.Type.Scale
	}
	out.DataType, out.Properties = names[0], []property{{"com.sap.vflow", "vtype-template", names[1]}}
	if slices.Contains([]string{target.OperationColumn, target.SequenceColumn, target.TimestampColumn}, c.Name) {
		out.Properties = append(out.Properties, property{flowNamespace, "semanticType", "_change_mode"})
	}
	return out
}

// describe puts the markers of the container and of some folders, where they are not as they should be.
func (s *dataset) describe(schema *record.Schema, folders []string) error {
	m := metadata{Version: 3, Format: strings.ToUpper(string(s.Format.Kind)), Properties: []property{
		{flowNamespace, "loadType", "REPLICATE"},
		{flowNamespace, "replicationTaskID", strings.ToUpper(strings.ReplaceAll(s.plan.Load, "-", ""))},
		{flowNamespace, "groupDeltaFilesBy", map[Grouping]string{Ungrouped: "NONE", ByDate: "DATE", ByHour: "HOUR"}[s.Grouping]},
		{ownNamespace, "load", s.plan.Load},
	}}
	for i, c := range s.Format.Columns(schema.Columns) {
		m.Columns = append(m.Columns, describeColumn(c, slices.Contains(schema.Key, i)))
	}
	data, err := json.Marshal(m)
	if _, missing := folder.ReadAll(s.ctx, s.Folder, containerName); err == nil && missing != nil {
		err = s.Put(s.ctx, containerName, folder.Bytes([]byte("{}")))
	}
	for i := 0; err == nil && i < len(folders); i++ {
		name := folders[i] + "/" + metadataName
		if there, _ := folder.ReadAll(s.ctx, s.Folder, name); !bytes.Equal(there, data) {
			err = s.Put(s.ctx, name, folder.Bytes(data))
		}
	}
	return err
}

// readMarkers returns the initial load that the folder holds, if any. It refuses a
// folder that has been written and has lost a marker, and one that is another program's.
func (s *dataset) readMarkers() (load string, err error) {
	written, name := s.plan.Done || s.Cursor != record.Sequence{}, s.Entity+"/"+metadataName
	data, err := folder.ReadAll(s.ctx, s.Folder, name)
	if err == nil && written {
		name = containerName
		_, err = folder.ReadAll(s.ctx, s.Folder, name)
	}
	foreign := fmt.Errorf("%s holds files that spile did not write; move them, or choose another `url`", s.Place(s.Entity))
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && written:
		return "", target.Lost(s.At.Locate(name))
	case missing:
		return "", s.List(s.ctx, s.Entity, func(folder.Entry) error { return foreign })
	case err != nil:
		return "", err
	}
	var m metadata
	_ = json.Unmarshal(data, &m) // what cannot be read is not ours
	if i := slices.IndexFunc(m.Properties, func(p property) bool { return p.Namespace == ownNamespace }); i >= 0 {
		return m.Properties[i].Value, nil
	}
	return "", foreign
}
