/* Memory, text and errors. */
#include "standin.h"
#include <stdlib.h>
#include <string.h>

_Atomic unsigned handles, allocations, misuses;

void *allocate(size_t size) {
    void *block = calloc(1, size + 1);
    if (!block) abort();
    allocations++;
    return block;
}

void release(void *block) {
    if (block) allocations--;
    free(block);
}

unsigned length(const SAP_UC *text) {
    unsigned n = 0;
    while (text[n]) n++;
    return n;
}

int same(const SAP_UC *a, const SAP_UC *b) {
    return length(a) == length(b) && memcmp(a, b, length(a) * sizeof *a) == 0;
}

/* append cuts off what does not fit. */
void append(SAP_UC *to, unsigned capacity, const SAP_UC *text) {
    unsigned n = length(to);
    while (*text && n + 1 < capacity) to[n++] = *text++;
    to[n] = 0;
}

RFC_RC succeed(RFC_ERROR_INFO *e) {
    e->key[0] = e->message[0] = 0;
    return e->code = RFC_OK;
}

RFC_RC fail(RFC_ERROR_INFO *e, RFC_RC code, const SAP_UC *message, const SAP_UC *detail) {
    memset(e, 0, sizeof *e);
    append(e->message, 512, message);
    append(e->message, 512, detail);
    return e->code = code;
}
