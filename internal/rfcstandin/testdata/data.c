/* Descriptions, containers and their values. */
#include "standin.h"
#include <stdlib.h>
#include <string.h>

RFC_RC RfcGetFieldCount(const Description *d, unsigned *count, RFC_ERROR_INFO *e) {
    *count = d->count;
    return succeed(e);
}

RFC_RC RfcGetParameterCount(const Description *d, unsigned *count, RFC_ERROR_INFO *e) {
    return RfcGetFieldCount(d, count, e);
}

RFC_RC RfcGetParameterDescByIndex(const Description *d, unsigned i, RFC_PARAMETER_DESC *out, RFC_ERROR_INFO *e) {
    if (i >= d->count) return fail(e, RFC_INVALID_PARAMETER, u"no such parameter", u"");
    const Description *f = &d->fields[i];
    *out = (RFC_PARAMETER_DESC){.type = f->type, .direction = f->direction, .nucLength = f->length,
                                .ucLength = 2 * f->length, .typeDescHandle = f->count ? f : NULL};
    append(out->name, 31, f->name);
    return succeed(e);
}

RFC_RC RfcGetFieldDescByIndex(const Description *d, unsigned i, RFC_FIELD_DESC *out, RFC_ERROR_INFO *e) {
    if (i >= d->count) return fail(e, RFC_INVALID_PARAMETER, u"no such field", u"");
    const Description *f = &d->fields[i];
    *out = (RFC_FIELD_DESC){.type = f->type, .nucLength = f->length, .ucLength = 2 * f->length,
                            .typeDescHandle = f->count ? f : NULL};
    append(out->name, 31, f->name);
    return succeed(e);
}

static Value *create(const Description *d, int isTable) {
    Value *v = allocate(sizeof *v);
    *v = (Value){.of = d, .isTable = isTable};
    if (isTable || (d->type != RFCTYPE_TABLE && d->type != RFCTYPE_STRUCTURE)) return v;
    v->parts = allocate(d->count * sizeof *v->parts);
    for (; v->count < d->count; v->count++)
        v->parts[v->count] = create(&d->fields[v->count], d->fields[v->count].type == RFCTYPE_TABLE);
    return v;
}

void clear(Value *v) {
    for (unsigned i = 0; v->parts && i < v->count; i++) {
        clear(v->parts[i]);
        release(v->parts[i]);
    }
    release(v->parts);
    release(v->text);
    v->parts = NULL, v->text = NULL, v->count = 0;
}

Value *appendRow(Value *table) {
    Value **rows = allocate((table->count + 1) * sizeof *rows);
    if (table->count) memcpy(rows, table->parts, table->count * sizeof *rows);
    release(table->parts);
    table->parts = rows;
    table->cursor = table->count++;
    return rows[table->cursor] = create(table->of, 0);
}

Value *RfcCreateFunction(const Description *d, RFC_ERROR_INFO *e) {
    handles++;
    succeed(e);
    return create(d, 0);
}

RFC_RC RfcDestroyFunction(Value *function, RFC_ERROR_INFO *e) {
    if (function->inCall) {
        misuses++;
        return fail(e, RFC_ILLEGAL_STATE, u"the function is in a call", u"");
    }
    clear(function);
    release(function);
    handles--;
    return succeed(e);
}

#define TYPE(name) (1ull << RFCTYPE_##name)
#define SCALARS (~(TYPE(TABLE) | TYPE(STRUCTURE)))
#define INTEGERS (TYPE(INT) | TYPE(INT2) | TYPE(INT1))

/* find returns a container's field, if it has one of the types. */
static Value *find(Value *container, const SAP_UC *name, unsigned long long types, RFC_ERROR_INFO *e) {
    for (unsigned i = 0; i < container->count; i++) {
        Value *v = container->parts[i];
        if (!same(v->of->name, name)) continue;
        if (!(types >> v->of->type & 1)) {
            fail(e, RFC_CONVERSION_FAILURE, u"wrong type of field ", name);
            return NULL;
        }
        succeed(e);
        return v;
    }
    fail(e, RFC_INVALID_PARAMETER, u"there is no field ", name);
    return NULL;
}

RFC_RC RfcGetStructure(Value *container, const SAP_UC *name, Value **out, RFC_ERROR_INFO *e) {
    *out = find(container, name, TYPE(STRUCTURE), e);
    return e->code;
}

RFC_RC RfcGetTable(Value *container, const SAP_UC *name, Value **out, RFC_ERROR_INFO *e) {
    *out = find(container, name, TYPE(TABLE), e);
    return e->code;
}

RFC_RC RfcGetRowCount(Value *table, unsigned *count, RFC_ERROR_INFO *e) {
    *count = table->count;
    return succeed(e);
}

RFC_RC RfcMoveTo(Value *table, unsigned index, RFC_ERROR_INFO *e) {
    if (index >= table->count) return fail(e, RFC_TABLE_MOVE_EOF, u"no such row", u"");
    table->cursor = index;
    return succeed(e);
}

Value *RfcGetCurrentRow(Value *table, RFC_ERROR_INFO *e) {
    return RfcMoveTo(table, table->cursor, e) == RFC_OK ? table->parts[table->cursor] : NULL;
}

Value *RfcAppendNewRow(Value *table, RFC_ERROR_INFO *e) {
    succeed(e);
    return appendRow(table);
}

/* digits copies a number's text into a buffer of 40. */
static char *digits(char *buffer, const SAP_UC *text, unsigned units) {
    unsigned n = 0;
    for (; n < units && n < 39; n++) buffer[n] = (char)text[n];
    buffer[n] = 0;
    return buffer;
}

RFC_RC RfcSetString(Value *container, const SAP_UC *name, const SAP_UC *text, unsigned units, RFC_ERROR_INFO *e) {
    Value *v = find(container, name, SCALARS, e);
    if (!v) return e->code;
    if (INTEGERS >> v->of->type & 1) {
        char buffer[40], *end;
        long long n = strtoll(digits(buffer, text, units), &end, 10);
        if (*end || n != (int32_t)n) return fail(e, RFC_CONVERSION_FAILURE, u"no integer for field ", name);
    }
    clear(v);
    v->text = memcpy(allocate(units * sizeof *text), text, units * sizeof *text);
    v->count = units;
    return RFC_OK;
}

RFC_RC RfcGetStringLength(Value *container, const SAP_UC *name, unsigned *units, RFC_ERROR_INFO *e) {
    Value *v = find(container, name, TYPE(STRING), e);
    if (v) *units = v->count;
    return e->code;
}

RFC_RC RfcGetString(Value *container, const SAP_UC *name, SAP_UC *buffer, unsigned capacity, unsigned *units,
                    RFC_ERROR_INFO *e) {
    Value *v = find(container, name, SCALARS, e);
    if (!v) return e->code;
    *units = v->count;
    if (capacity <= v->count) return fail(e, RFC_BUFFER_TOO_SMALL, u"no room for field ", name);
    if (v->count) memcpy(buffer, v->text, v->count * sizeof *buffer);
    buffer[v->count] = 0;
    return RFC_OK;
}

static RFC_RC getPadded(Value *v, SAP_UC *buffer, unsigned capacity, SAP_UC padding, RFC_ERROR_INFO *e) {
    if (!v) return e->code;
    if (capacity < v->of->length) return fail(e, RFC_BUFFER_TOO_SMALL, u"no room for field ", v->of->name);
    for (unsigned i = 0; i < capacity; i++) buffer[i] = i < v->count ? v->text[i] : padding;
    return RFC_OK;
}

RFC_RC RfcGetChars(Value *container, const SAP_UC *name, SAP_UC *buffer, unsigned capacity, RFC_ERROR_INFO *e) {
    return getPadded(find(container, name, TYPE(CHAR), e), buffer, capacity, ' ', e);
}

RFC_RC RfcGetNum(Value *container, const SAP_UC *name, SAP_UC *buffer, unsigned capacity, RFC_ERROR_INFO *e) {
    return getPadded(find(container, name, TYPE(NUM), e), buffer, capacity, '0', e);
}

RFC_RC RfcGetDate(Value *container, const SAP_UC *name, SAP_UC *buffer, RFC_ERROR_INFO *e) {
    return getPadded(find(container, name, TYPE(DATE), e), buffer, 8, '0', e);
}

RFC_RC RfcGetTime(Value *container, const SAP_UC *name, SAP_UC *buffer, RFC_ERROR_INFO *e) {
    return getPadded(find(container, name, TYPE(TIME), e), buffer, 6, '0', e);
}

RFC_RC RfcGetInt(Value *container, const SAP_UC *name, int32_t *out, RFC_ERROR_INFO *e) {
    char buffer[40];
    Value *v = find(container, name, INTEGERS, e);
    if (v) *out = atoi(digits(buffer, v->text, v->count));
    return e->code;
}

RFC_RC RfcGetInt8(Value *container, const SAP_UC *name, int64_t *out, RFC_ERROR_INFO *e) {
    char buffer[40];
    Value *v = find(container, name, TYPE(INT8), e);
    if (v) *out = atoll(digits(buffer, v->text, v->count));
    return e->code;
}

RFC_RC RfcGetFloat(Value *container, const SAP_UC *name, double *out, RFC_ERROR_INFO *e) {
    char buffer[40];
    Value *v = find(container, name, TYPE(FLOAT), e);
    if (v) *out = atof(digits(buffer, v->text, v->count));
    return e->code;
}
