package deltalake

// action is a line of a commit, or a row of a checkpoint. One field is set. What
// spile has no use for is left out, also of the checkpoints that it writes.
type action struct {
	Info     *commitInfo `json:"commitInfo,omitempty" parquet:"-"`
	Protocol *protocol   `json:"protocol,omitempty" parquet:"protocol"`
	Metadata *metadata   `json:"metaData,omitempty" parquet:"metaData"`
	Txn      *txn        `json:"txn,omitempty" parquet:"txn"`
	Add      *add        `json:"add,omitempty" parquet:"add"`
	Remove   *remove     `json:"remove,omitempty" parquet:"remove"`
}

// commitInfo is what DESCRIBE HISTORY shows. Times are milliseconds since 1970, here and below.
type commitInfo struct {
	Timestamp int64  `json:"timestamp"`
	Operation string `json:"operation"`
	Engine    string `json:"engineInfo"`
}

type protocol struct {
	Reader int32 `json:"minReaderVersion" parquet:"minReaderVersion"`
	Writer int32 `json:"minWriterVersion" parquet:"minWriterVersion"`
}

const readerVersion, writerVersion = 1, 2

type metadata struct {
	ID          string            `json:"id" parquet:"id"`
	Name        string            `json:"name,omitempty" parquet:"name,optional"`
	Description string            `json:"description,omitempty" parquet:"description,optional"`
	Format      fileFormat        `json:"format" parquet:"format"`
	Schema      string            `json:"schemaString" parquet:"schemaString"`
	PartitionBy []string          `json:"partitionColumns" parquet:"partitionColumns,list"`
	Properties  map[string]string `json:"configuration" parquet:"configuration"`
	Created     int64             `json:"createdTime,omitempty" parquet:"createdTime,optional"`
}

type fileFormat struct {
	Provider string            `json:"provider" parquet:"provider"`
	Options  map[string]string `json:"options" parquet:"options"`
}

type txn struct {
	App     string `json:"appId" parquet:"appId"`
	Version int64  `json:"version" parquet:"version"`
	Updated int64  `json:"lastUpdated" parquet:"lastUpdated,optional"`
}

type add struct {
	// Path is a URI, which may be relative to the table's folder.
	Path       string            `json:"path" parquet:"path"`
	Partition  map[string]string `json:"partitionValues" parquet:"partitionValues"`
	Size       int64             `json:"size" parquet:"size"`
	Modified   int64             `json:"modificationTime" parquet:"modificationTime"`
	DataChange bool              `json:"dataChange" parquet:"dataChange"`
	Stats      string            `json:"stats" parquet:"stats,optional"`
}

type remove struct {
	Path       string `json:"path" parquet:"path"`
	Deleted    int64  `json:"deletionTimestamp" parquet:"deletionTimestamp,optional"`
	DataChange bool   `json:"dataChange" parquet:"dataChange"`
}
