package sdk

import (
	"cmp"
	"structs"
)

// This file mirrors SAP's C interface. Text is UTF-16 in the host's byte order,
// and a name ends in a zero unit.

// handle is opaque, and 0 after a failure.
type handle uintptr

// returnCode is an RFC_RC.
type returnCode uint32

const (
	rcOK             returnCode = 0
	rcIllegalState   returnCode = 19
	rcBufferTooSmall returnCode = 23
)

// returnCodeNames lists each RFC_RC from 0 on, without its prefix.
const returnCodeNames = `OK COMMUNICATION_FAILURE LOGON_FAILURE ABAP_RUNTIME_FAILURE ABAP_MESSAGE ABAP_EXCEPTION
	CLOSED CANCELED TIMEOUT MEMORY_INSUFFICIENT VERSION_MISMATCH INVALID_PROTOCOL SERIALIZATION_FAILURE
	INVALID_HANDLE RETRY EXTERNAL_FAILURE EXECUTED NOT_FOUND NOT_SUPPORTED ILLEGAL_STATE INVALID_PARAMETER
	CODEPAGE_CONVERSION_FAILURE CONVERSION_FAILURE BUFFER_TOO_SMALL TABLE_MOVE_BOF TABLE_MOVE_EOF
	START_SAPGUI_FAILURE ABAP_CLASS_EXCEPTION UNKNOWN_ERROR AUTHORIZATION_FAILURE AUTHENTICATION_FAILURE
	CRYPTOLIB_FAILURE IO_FAILURE LOCKING_FAILURE`

// abapType is an RFCTYPE.
type abapType uint32

const (
	typeChar       abapType = 0
	typeDate       abapType = 1
	typePacked     abapType = 2
	typeTime       abapType = 3
	typeRaw        abapType = 4
	typeTable      abapType = 5
	typeNumc       abapType = 6
	typeFloat      abapType = 7
	typeInt4       abapType = 8
	typeInt2       abapType = 9
	typeInt1       abapType = 10
	typeNull       abapType = 14
	typeObject     abapType = 16
	typeStructure  abapType = 17
	typeDecfloat16 abapType = 23
	typeDecfloat34 abapType = 24
	typeXML        abapType = 28
	typeString     abapType = 29
	typeRawString  abapType = 30
	typeInt8       abapType = 31
	typeUTCLong    abapType = 32
	typeBox        abapType = 41
	typeGenericBox abapType = 42
)

// directionImport is the one RFC_DIRECTION that brings nothing back.
const directionImport = 1

// connectionParameter is an RFC_CONNECTION_PARAMETER.
type connectionParameter struct {
	_           structs.HostLayout
	name, value *uint16
}

// errorInfo is an RFC_ERROR_INFO.
type errorInfo struct {
	_             structs.HostLayout
	code          returnCode
	group         uint32
	key           [128]uint16
	message       [512]uint16
	abapMsgClass  [21]uint16
	abapMsgType   [2]uint16
	abapMsgNumber [4]uint16
	abapMsgV1     [51]uint16
	abapMsgV2     [51]uint16
	abapMsgV3     [51]uint16
	abapMsgV4     [51]uint16
}

// parameterDesc is an RFC_PARAMETER_DESC.
type parameterDesc struct {
	_                   structs.HostLayout
	name                [31]uint16
	kind                abapType
	direction           uint32
	nucLength           uint32
	ucLength            uint32
	decimals            uint32
	typeDescHandle      handle
	defaultValue        [31]uint16
	parameterText       [80]uint16
	optional            uint8
	extendedDescription uintptr
}

// fieldDesc is an RFC_FIELD_DESC.
type fieldDesc struct {
	_                   structs.HostLayout
	name                [31]uint16
	kind                abapType
	nucLength           uint32
	nucOffset           uint32
	ucLength            uint32
	ucOffset            uint32
	decimals            uint32
	typeDescHandle      handle
	extendedDescription uintptr
}

// library holds the functions that the driver calls. A container is a function,
// a structure or a row.
type library struct {
	module uintptr

	openConnection  func(params *connectionParameter, count uint32, e *errorInfo) handle
	closeConnection func(conn handle, e *errorInfo) returnCode
	cancel          func(conn handle, e *errorInfo) returnCode
	invoke          func(conn, function handle, e *errorInfo) returnCode

	getFunctionDesc   func(conn handle, name *uint16, e *errorInfo) handle
	getParameterCount func(description handle, count *uint32, e *errorInfo) returnCode
	getParameterDesc  func(description handle, index uint32, desc *parameterDesc, e *errorInfo) returnCode
	getFieldCount     func(typeDesc handle, count *uint32, e *errorInfo) returnCode
	getFieldDesc      func(typeDesc handle, index uint32, desc *fieldDesc, e *errorInfo) returnCode

	createFunction  func(description handle, e *errorInfo) handle
	destroyFunction func(function handle, e *errorInfo) returnCode

	getStructure, getTable      func(container handle, name *uint16, part *handle, e *errorInfo) returnCode
	getRowCount                 func(table handle, count *uint32, e *errorInfo) returnCode
	moveTo                      func(table handle, index uint32, e *errorInfo) returnCode
	getCurrentRow, appendNewRow func(table handle, e *errorInfo) handle

	setString        func(container handle, name, value *uint16, units uint32, e *errorInfo) returnCode
	getStringLength  func(container handle, name *uint16, units *uint32, e *errorInfo) returnCode
	getString        func(container handle, name, buffer *uint16, capacity uint32, units *uint32, e *errorInfo) returnCode
	getChars, getNum func(container handle, name, buffer *uint16, capacity uint32, e *errorInfo) returnCode
	getDate, getTime func(container handle, name, buffer *uint16, e *errorInfo) returnCode
	getInt           func(container handle, name *uint16, value *int32, e *errorInfo) returnCode
	getInt8          func(container handle, name *uint16, value *int64, e *errorInfo) returnCode
	getFloat         func(container handle, name *uint16, value *float64, e *errorInfo) returnCode
}

// bindAll resolves every function but the optional RfcLoadCryptoLibrary.
func (l *library) bindAll() error {
	return cmp.Or(
		bind(l.module, "RfcOpenConnection", &l.openConnection),
		bind(l.module, "RfcCloseConnection", &l.closeConnection),
		bind(l.module, "RfcCancel", &l.cancel),
		bind(l.module, "RfcInvoke", &l.invoke),
		bind(l.module, "RfcGetFunctionDesc", &l.getFunctionDesc),
		bind(l.module, "RfcGetParameterCount", &l.getParameterCount),
		bind(l.module, "RfcGetParameterDescByIndex", &l.getParameterDesc),
		bind(l.module, "RfcGetFieldCount", &l.getFieldCount),
		bind(l.module, "RfcGetFieldDescByIndex", &l.getFieldDesc),
		bind(l.module, "RfcCreateFunction", &l.createFunction),
		bind(l.module, "RfcDestroyFunction", &l.destroyFunction),
		bind(l.module, "RfcGetStructure", &l.getStructure),
		bind(l.module, "RfcGetTable", &l.getTable),
		bind(l.module, "RfcGetRowCount", &l.getRowCount),
		bind(l.module, "RfcMoveTo", &l.moveTo),
		bind(l.module, "RfcGetCurrentRow", &l.getCurrentRow),
		bind(l.module, "RfcAppendNewRow", &l.appendNewRow),
		bind(l.module, "RfcSetString", &l.setString),
		bind(l.module, "RfcGetStringLength", &l.getStringLength),
		bind(l.module, "RfcGetString", &l.getString),
		bind(l.module, "RfcGetChars", &l.getChars),
		bind(l.module, "RfcGetNum", &l.getNum),
		bind(l.module, "RfcGetDate", &l.getDate),
		bind(l.module, "RfcGetTime", &l.getTime),
		bind(l.module, "RfcGetInt", &l.getInt),
		bind(l.module, "RfcGetInt8", &l.getInt8),
		bind(l.module, "RfcGetFloat", &l.getFloat),
	)
}
