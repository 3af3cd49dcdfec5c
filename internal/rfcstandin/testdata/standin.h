/* A stand-in for SAP's RFC library, written from public descriptions of its
 * interface. It holds every value as text, and leaves the ABAP side to the
 * bridge in the Go package, whose bridge.go describes what the two exchange. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

typedef uint16_t SAP_UC;

typedef enum {
    RFC_OK = 0,
    RFC_COMMUNICATION_FAILURE = 1,
    RFC_ABAP_EXCEPTION = 5,
    RFC_CANCELED = 7,
    RFC_INVALID_HANDLE = 13,
    RFC_ILLEGAL_STATE = 19,
    RFC_INVALID_PARAMETER = 20,
    RFC_CONVERSION_FAILURE = 22,
    RFC_BUFFER_TOO_SMALL = 23,
    RFC_TABLE_MOVE_EOF = 25,
    RFC_CRYPTOLIB_FAILURE = 31
} RFC_RC;

typedef enum {
    RFCTYPE_CHAR = 0,
    RFCTYPE_DATE = 1,
    RFCTYPE_TIME = 3,
    RFCTYPE_TABLE = 5,
    RFCTYPE_NUM = 6,
    RFCTYPE_FLOAT = 7,
    RFCTYPE_INT = 8,
    RFCTYPE_INT2 = 9,
    RFCTYPE_INT1 = 10,
    RFCTYPE_STRUCTURE = 17,
    RFCTYPE_STRING = 29,
    RFCTYPE_INT8 = 31
} RFCTYPE;

typedef enum { RFC_IMPORT = 1, RFC_EXPORT = 2 } RFC_DIRECTION;

typedef struct {
    const SAP_UC *name, *value;
} RFC_CONNECTION_PARAMETER;

typedef struct {
    RFC_RC code;
    unsigned group;
    SAP_UC key[128], message[512];
    SAP_UC abapMsgClass[21], abapMsgType[2], abapMsgNumber[4];
    SAP_UC abapMsgV1[51], abapMsgV2[51], abapMsgV3[51], abapMsgV4[51];
} RFC_ERROR_INFO;

typedef struct {
    SAP_UC name[31];
    RFCTYPE type;
    RFC_DIRECTION direction;
    unsigned nucLength, ucLength, decimals;
    const void *typeDescHandle;
    SAP_UC defaultValue[31], parameterText[80];
    unsigned char optional;
    void *extendedDescription;
} RFC_PARAMETER_DESC;

typedef struct {
    SAP_UC name[31];
    RFCTYPE type;
    unsigned nucLength, nucOffset, ucLength, ucOffset, decimals;
    const void *typeDescHandle;
    void *extendedDescription;
} RFC_FIELD_DESC;

/* Description describes a function, a parameter or a field. */
typedef struct Description {
    SAP_UC name[31];
    RFCTYPE type;
    RFC_DIRECTION direction;
    unsigned length, count;
    struct Description *fields, *nextCached;
} Description;

/* Value is a scalar with count units of text, or has count parts: the fields of
 * a function, structure or row, or the rows of a table. */
typedef struct Value {
    const Description *of;
    int isTable, inCall;
    unsigned count, cursor;
    SAP_UC *text;
    struct Value **parts;
} Value;

/* What a test can check: open connections and functions, blocks of memory
 * outside the cache of descriptions, and uses that SAP's library forbids. */
extern _Atomic unsigned handles, allocations, misuses;

void *allocate(size_t size);
void release(void *block);
unsigned length(const SAP_UC *text);
int same(const SAP_UC *a, const SAP_UC *b);
void append(SAP_UC *to, unsigned capacity, const SAP_UC *text);
RFC_RC succeed(RFC_ERROR_INFO *e);
RFC_RC fail(RFC_ERROR_INFO *e, RFC_RC code, const SAP_UC *message, const SAP_UC *detail);

Value *appendRow(Value *table);
void clear(Value *value);

/* After a failed read, ferror or feof says so and further reads give zeros. */
unsigned readNumber(FILE *from);
void readInto(FILE *from, SAP_UC *buffer, unsigned capacity);
void readDescription(FILE *from, Description *into);
void readValue(FILE *from, Value *into);
void writeNumber(FILE *to, unsigned n);
void writeText(FILE *to, const SAP_UC *text, unsigned units);
void writeValue(FILE *to, const Value *value);
