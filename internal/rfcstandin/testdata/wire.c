/* What travels to and from the bridge. */
#include "standin.h"
#include <stdlib.h>

unsigned readNumber(FILE *from) {
    uint32_t n;
    return fread(&n, sizeof n, 1, from) == 1 ? n : 0;
}

static SAP_UC *readText(FILE *from, unsigned *units) {
    *units = readNumber(from);
    SAP_UC *text = allocate((*units + 1) * sizeof *text);
    *units = fread(text, sizeof *text, *units, from);
    return text;
}

void readInto(FILE *from, SAP_UC *buffer, unsigned capacity) {
    unsigned units;
    SAP_UC *text = readText(from, &units);
    buffer[0] = 0;
    append(buffer, capacity, text);
    release(text);
}

void readDescription(FILE *from, Description *into) {
    readInto(from, into->name, 31);
    into->type = readNumber(from);
    into->direction = readNumber(from);
    into->length = readNumber(from);
    into->count = readNumber(from);
    into->fields = calloc(into->count + 1, sizeof *into->fields);
    for (unsigned i = 0; i < into->count; i++) readDescription(from, &into->fields[i]);
}

void readValue(FILE *from, Value *into) {
    if (into->isTable) {
        clear(into);
        for (unsigned rows = readNumber(from); rows > 0; rows--) readValue(from, appendRow(into));
    } else if (into->parts) {
        for (unsigned i = 0; i < into->count; i++)
            if (into->parts[i]->of->direction != RFC_IMPORT) readValue(from, into->parts[i]);
    } else {
        clear(into);
        into->text = readText(from, &into->count);
    }
}

void writeNumber(FILE *to, unsigned n) { fwrite(&n, sizeof n, 1, to); }

void writeText(FILE *to, const SAP_UC *text, unsigned units) {
    writeNumber(to, units);
    if (units) fwrite(text, sizeof *text, units, to);
}

void writeValue(FILE *to, const Value *value) {
    if (value->isTable) {
        writeNumber(to, value->count);
        for (unsigned i = 0; i < value->count; i++) writeValue(to, value->parts[i]);
    } else if (value->parts) {
        for (unsigned i = 0; i < value->count; i++)
            if (value->parts[i]->of->direction != RFC_EXPORT) writeValue(to, value->parts[i]);
    } else {
        writeText(to, value->text, value->count);
    }
}
