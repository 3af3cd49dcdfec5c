/* Connections and calls. Whatever the parameters say, a connection goes to the
 * bridge on 127.0.0.1: to the port in gwserv, or else to the one in dest. */
#include "standin.h"
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { DESCRIBE = 1, CALL = 2 };

/* A handle is an id that is never used again, so a dead one is recognised. */
typedef struct Connection {
    uintptr_t id;
    FILE *in, *out;
    int inCall, cancels;
    struct Connection *next;
} Connection;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards these, inCall and cancels */
static Connection *connections;
static uintptr_t lastID;
static Description *cache;
static SAP_UC cryptoLibrary[512];

/* It comes from a library beside this one, as ICU does for SAP's. */
int standinCommon(void);

static Connection **place(uintptr_t id) {
    Connection **c = &connections;
    while (*c && (*c)->id != id) c = &(*c)->next;
    return c;
}

static RFC_RC deadHandle(RFC_ERROR_INFO *e) { return fail(e, RFC_INVALID_HANDLE, u"the connection is closed", u""); }

static void hangUp(Connection **at) {
    Connection *c = *at;
    *at = c->next;
    fclose(c->out);
    fclose(c->in);
    release(c);
    handles--;
}

/* begin returns a connection that is the caller's until end. */
static Connection *begin(uintptr_t id, RFC_ERROR_INFO *e) {
    pthread_mutex_lock(&lock);
    Connection *c = *place(id);
    if (c && c->inCall) {
        misuses++;
        c = NULL;
    }
    if (c) c->inCall = 1;
    pthread_mutex_unlock(&lock);
    if (!c) deadHandle(e);
    return c;
}

/* ask sends what was written, and tells whether a result follows. */
static int ask(Connection *c, RFC_ERROR_INFO *e) {
    fflush(c->out);
    fail(e, readNumber(c->in), u"", u"");
    readInto(c->in, e->key, 128);
    readInto(c->in, e->message, 512);
    return e->code == RFC_OK && !feof(c->in) && !ferror(c->in);
}

/* end closes the connection after any failure but an exception. */
static RFC_RC end(Connection *c, RFC_ERROR_INFO *e) {
    pthread_mutex_lock(&lock);
    c->inCall = 0;
    if (c->cancels > 1)
        fail(e, RFC_CANCELED, u"the call was cancelled", u"");
    else if (feof(c->in) || ferror(c->in))
        fail(e, RFC_COMMUNICATION_FAILURE, u"the connection\nwas lost", u"");
    if (e->code != RFC_OK && e->code != RFC_ABAP_EXCEPTION) hangUp(place(c->id));
    pthread_mutex_unlock(&lock);
    return e->code;
}

static int bridgePort(const RFC_CONNECTION_PARAMETER *params, unsigned count, const SAP_UC *name) {
    int port = 0;
    for (unsigned i = 0; i < count; i++)
        for (const SAP_UC *u = params[i].value; same(params[i].name, name) && *u; u++)
            if (*u >= '0' && *u <= '9') port = (10 * port + *u - '0') & 0xffff;
    return port;
}

static Connection *connectTo(int port) {
    struct sockaddr_in bridge = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int on = 1, fd = socket(AF_INET, SOCK_STREAM, 0);
    if (!port || connect(fd, (struct sockaddr *)&bridge, sizeof bridge) != 0) {
        close(fd);
        return NULL;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    Connection *c = allocate(sizeof *c);
    pthread_mutex_lock(&lock);
    *c = (Connection){.id = ++lastID, .in = fdopen(fd, "r"), .out = fdopen(dup(fd), "w"), .next = connections};
    connections = c;
    pthread_mutex_unlock(&lock);
    handles++;
    return c;
}

/* unreachable quotes every parameter, secrets too, as no library should. */
static uintptr_t unreachable(const RFC_CONNECTION_PARAMETER *params, unsigned count, RFC_ERROR_INFO *e) {
    fail(e, RFC_COMMUNICATION_FAILURE, u"partner not reached:", u"");
    for (unsigned i = 0; i < count; i++) {
        const SAP_UC *words[] = {u" ", params[i].name, u"=", params[i].value};
        for (int w = 0; w < 4; w++) append(e->message, 512, words[w]);
    }
    return 0;
}

uintptr_t RfcOpenConnection(const RFC_CONNECTION_PARAMETER *params, unsigned count, RFC_ERROR_INFO *e) {
    unsigned counters[] = {handles, allocations, misuses};
    int port = bridgePort(params, count, u"gwserv");
    Connection *c = standinCommon() ? connectTo(port ? port : bridgePort(params, count, u"dest")) : NULL;
    if (!c) return unreachable(params, count, e);
    for (int i = 0; i < 3; i++) writeNumber(c->out, counters[i]);
    writeText(c->out, cryptoLibrary, length(cryptoLibrary));
    writeNumber(c->out, count);
    for (unsigned i = 0; i < count; i++) {
        writeText(c->out, params[i].name, length(params[i].name));
        writeText(c->out, params[i].value, length(params[i].value));
    }
    ask(c, e);
    if (end(c, e) == RFC_OK) return c->id;
    return e->code == RFC_COMMUNICATION_FAILURE ? unreachable(params, count, e) : 0;
}

RFC_RC RfcCloseConnection(uintptr_t id, RFC_ERROR_INFO *e) {
    if (!begin(id, e)) return e->code;
    pthread_mutex_lock(&lock);
    hangUp(place(id));
    pthread_mutex_unlock(&lock);
    return succeed(e);
}

/* A connection's first RfcCancel comes too early, as it can with SAP's library. */
RFC_RC RfcCancel(uintptr_t id, RFC_ERROR_INFO *e) {
    pthread_mutex_lock(&lock);
    Connection *c = *place(id);
    if (!c) {
        deadHandle(e);
    } else if (!c->inCall || c->cancels++ == 0) {
        fail(e, RFC_ILLEGAL_STATE, u"no call is running", u"");
    } else {
        shutdown(fileno(c->in), SHUT_RD);
        succeed(e);
    }
    pthread_mutex_unlock(&lock);
    return e->code;
}

const Description *RfcGetFunctionDesc(uintptr_t id, const SAP_UC *name, RFC_ERROR_INFO *e) {
    Connection *c = begin(id, e);
    if (!c) return NULL;
    pthread_mutex_lock(&lock);
    Description *d = cache;
    while (d && !same(d->name, name)) d = d->nextCached;
    pthread_mutex_unlock(&lock);
    int cached = d != NULL;
    succeed(e);
    if (!cached) {
        writeNumber(c->out, DESCRIBE);
        writeText(c->out, name, length(name));
        if (ask(c, e)) readDescription(c->in, d = calloc(1, sizeof *d));
    }
    if (end(c, e) != RFC_OK) return NULL;
    if (!cached) {
        pthread_mutex_lock(&lock);
        d->nextCached = cache, cache = d;
        pthread_mutex_unlock(&lock);
    }
    return d;
}

RFC_RC RfcInvoke(uintptr_t id, Value *function, RFC_ERROR_INFO *e) {
    Connection *c = begin(id, e);
    if (!c) return e->code;
    function->inCall = 1;
    writeNumber(c->out, CALL);
    writeText(c->out, function->of->name, length(function->of->name));
    writeValue(c->out, function);
    if (ask(c, e)) readValue(c->in, function);
    function->inCall = 0;
    return end(c, e);
}

RFC_RC RfcLoadCryptoLibrary(const SAP_UC *path, RFC_ERROR_INFO *e) {
    if (cryptoLibrary[0]) return fail(e, RFC_CRYPTOLIB_FAILURE, u"already loaded: ", cryptoLibrary);
    append(cryptoLibrary, 512, path);
    return succeed(e);
}
