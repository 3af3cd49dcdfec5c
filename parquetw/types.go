package parquetw

import (
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/spile-agent/spile/record"
)

func physical(t record.Type) format.Type {
	switch {
	case t.IsWide():
		return format.FixedLenByteArray
	case t.InBlobs():
		return format.ByteArray
	case t.Kind == record.Boolean:
		return format.Boolean
	case t.Kind == record.Float:
		return format.Double
	case t.Kind == record.Int32, t.Kind == record.Date, t.Kind == record.TimeMillis, t.Kind == record.Decimal && t.Precision <= 9:
		return format.Int32
	}
	return format.Int64
}

func schemaElement(c record.Column) format.SchemaElement {
	t := c.Type
	e := format.SchemaElement{Name: c.Name, Type: thrift.New(physical(t)), RepetitionType: thrift.New(format.Optional)}
	annotate := func(logical format.LogicalTypeValue, converted deprecated.ConvertedType) {
		e.LogicalType.Value, e.ConvertedType = logical, thrift.New(converted)
	}
	switch {
	case t.IsText():
		annotate(&format.StringType{}, deprecated.UTF8)
	case t.Kind == record.Date:
		annotate(&format.DateType{}, deprecated.Date)
	case t.Kind == record.Timestamp:
		annotate(&format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: &format.MicroSeconds{}}}, deprecated.TimestampMicros)
	case t.Kind == record.TimeMillis:
		// The older annotation would claim that the time is in UTC.
		e.LogicalType.Value = &format.TimeType{Unit: format.TimeUnit{Value: &format.MilliSeconds{}}}
	case t.Kind == record.Decimal:
		precision, scale := int32(t.Precision), int32(t.Scale)
		annotate(&format.DecimalType{Precision: precision, Scale: scale}, deprecated.Decimal)
		e.Precision, e.Scale = thrift.New(precision), thrift.New(scale)
		if t.IsWide() {
			e.TypeLength = thrift.New(int32(t.DecimalSize()))
		}
	}
	return e
}

// TypeName names the Parquet type that a column gets.
func TypeName(t record.Type) string {
	switch {
	case t.IsText():
		return "STRING"
	case t.Kind == record.Decimal, t.Kind == record.Date:
		return strings.ToUpper(t.String())
	case t.Kind == record.Timestamp:
		return "TIMESTAMP(micros, UTC)"
	case t.Kind == record.TimeMillis:
		return "TIME(millis)"
	}
	return physical(t).String()
}
