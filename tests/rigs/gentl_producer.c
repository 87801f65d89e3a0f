/* A GenTL producer with two cameras that serve given pictures on a trigger.
 *
 * It is steered through files in the folder that SORTLINE_RIG names, so that it works in any process:
 *   camera.xml, module.xml  the node maps; every node is eight bytes in `registers`
 *   registers               the nodes' values, read at open and written back at each change
 *   frame                   the bytes that the next exposure delivers
 *   wire                    a FIFO; each pulse on Line0 is two doubles: its time in ms, and the letter of its fate
 *   fate                    the fate of the next software trigger, used once
 *   unplugged               while it exists, the cameras are gone
 * Fates: o arrives, i arrives incomplete, l is lost after taking an id, x is ignored, d arrives late.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { OK, NOT_IMPLEMENTED = -1003, IO = -1010, TIMEOUT = -1011, NOT_AVAILABLE = -1014 };
enum { STRING = 1, INT32 = 5, UINT32 = 6, UINT64 = 8, PTR = 10, BOOL8 = 11, SIZET = 12 };
/* In the order of NODES in gentl.py. */
enum { WIDTH, HEIGHT, PADDING, NEXT_ID, TRIGGER_MODE, TRIGGER_SOURCE, TRIGGER_SOFTWARE, OPENED, REGISTERS = 32 };
enum { BUFFERS = 64, PAYLOAD = 4 << 20, LATE_MS = 400 };

typedef void *Handle;
typedef struct { void *memory, *user; uint64_t id, order; double exposed_ms, due_ms; int queued, incomplete; } Buffer;

static char system_, interface, device, remote, stream, event;
static int64_t registers[REGISTERS];
static Buffer buffers[BUFFERS];
static uint64_t filled;
static double started_ms;
static int acquiring, broken, wire = -1;

#define ANSWER int32_t *type, void *out, size_t *size
#define GIVE(kind, ctype, value) return give(kind, &(ctype){value}, sizeof(ctype), type, out, size)
#define TEXT(value) return give(STRING, value, strlen(value) + 1, type, out, size)

static int give(int kind, const void *value, size_t length, ANSWER) {
    if (type) *type = kind;
    if (out) memcpy(out, value, length);
    *size = length;
    return OK;
}

static const char *path(const char *name) {
    static char joined[4096];
    snprintf(joined, sizeof joined, "%s/%s", getenv("SORTLINE_RIG"), name);
    return joined;
}

static size_t load(const char *name, void *into, size_t most) {
    FILE *file = fopen(path(name), "rb");
    size_t length = file ? fread(into, 1, most, file) : 0;
    if (file) fclose(file);
    return length;
}

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static int unplugged(void) { return access(path("unplugged"), F_OK) == 0; }
static int gone(void) { return broken |= unplugged(); } /* an old handle stays dead after a replug */

static void expose(char fate, double at_ms) {
    if (!acquiring || at_ms < started_ms || fate == 'x' || gone()) return;
    uint64_t id = registers[NEXT_ID];
    registers[NEXT_ID] = id == 65535 ? 1 : id + 1;
    for (Buffer *b = buffers; b < buffers + BUFFERS && fate != 'l'; b++) {
        if (!b->queued) continue;
        load("frame", b->memory, PAYLOAD);
        *b = (Buffer){b->memory, b->user, id, ++filled, at_ms, at_ms + (fate == 'd') * LATE_MS, 0, fate == 'i'};
        return;
    }
}

int GCInitLib(void) { return OK; }
int GCCloseLib(void) { return OK; }
int GCGetLastError(int32_t *code, char *out, size_t *size) { *code = IO; return give(STRING, "no answer", 10, 0, out, size); }
int GCGetInfo(int32_t what, ANSWER) {
    if (what == 8) GIVE(INT32, int32_t, 0);
    if (what == 9 || what == 10) GIVE(UINT32, uint32_t, what == 9 ? 1 : 5);
    TEXT("Custom");
}

int TLOpen(Handle *out) { *out = &system_; return OK; }
int TLClose(Handle h) { return OK; }
int TLGetInfo(Handle h, int32_t what, ANSWER) { return GCGetInfo(what, type, out, size); }
int TLUpdateInterfaceList(Handle h, uint8_t *changed, uint64_t ms) { if (changed) *changed = 1; return OK; }
int TLGetNumInterfaces(Handle h, uint32_t *count) { *count = 1; return OK; }
int TLGetInterfaceID(Handle h, uint32_t index, char *out, size_t *size) { return give(STRING, "bus", 4, 0, out, size); }
int TLGetInterfaceInfo(Handle h, const char *id, int32_t what, ANSWER) { TEXT(what ? "Custom" : "bus"); }
int TLOpenInterface(Handle h, const char *id, Handle *out) { *out = &interface; return OK; }

int IFClose(Handle h) { return OK; }
int IFGetInfo(Handle h, int32_t what, ANSWER) { return TLGetInterfaceInfo(h, "", what, type, out, size); }
int IFUpdateDeviceList(Handle h, uint8_t *changed, uint64_t ms) { if (changed) *changed = 1; return OK; }
int IFGetNumDevices(Handle h, uint32_t *count) { *count = unplugged() ? 0 : 2; return OK; }
int IFGetDeviceID(Handle h, uint32_t index, char *out, size_t *size) { return give(STRING, index ? "1002" : "1001", 5, 0, out, size); }
int IFGetDeviceInfo(Handle h, const char *id, int32_t what, ANSWER) {
    if (what == 5) GIVE(INT32, int32_t, 1);
    if (what == 9) GIVE(UINT64, uint64_t, 1000000000);
    TEXT(what == 0 || what == 7 ? id : "Custom");
}
int IFOpenDevice(Handle h, const char *id, int32_t flags, Handle *out) {
    load("registers", registers, sizeof registers);
    registers[OPENED] = atoi(id);
    wire = open(path("wire"), O_RDONLY | O_NONBLOCK);
    broken = 0;
    *out = &device;
    return OK;
}

int DevClose(Handle h) { close(wire); acquiring = 0; memset(buffers, 0, sizeof buffers); return OK; }
int DevGetInfo(Handle h, int32_t what, ANSWER) { return IFGetDeviceInfo(h, registers[OPENED] == 1001 ? "1001" : "1002", what, type, out, size); }
int DevGetPort(Handle h, Handle *out) { *out = &remote; return OK; }
int DevGetNumDataStreams(Handle h, uint32_t *count) { *count = 1; return OK; }
int DevGetDataStreamID(Handle h, uint32_t index, char *out, size_t *size) { return give(STRING, "stream", 7, 0, out, size); }
int DevOpenDataStream(Handle h, const char *id, Handle *out) { *out = &stream; return OK; }

int GCGetPortInfo(Handle port, int32_t what, ANSWER) {
    if (what >= 5 && what <= 10) GIVE(BOOL8, uint8_t, what == 5 || what == 7 || what == 8);
    TEXT(what == 12 ? "Device" : "Custom");
}
int GCGetPortURL(Handle port, char *out, size_t *size) {
    char url[4200];
    snprintf(url, sizeof url, "file://%s", path(port == &remote ? "camera.xml" : "module.xml"));
    return give(STRING, url, strlen(url) + 1, 0, out, size);
}
int GCGetNumPortURLs(Handle port, uint32_t *count) { *count = 1; return OK; }
int GCGetPortURLInfo(Handle port, uint32_t index, int32_t what, ANSWER) {
    if (what) return NOT_AVAILABLE;
    if (type) *type = STRING;
    return GCGetPortURL(port, out, size);
}
int GCReadPort(Handle port, uint64_t address, void *out, size_t *size) {
    if (gone()) return IO;
    memcpy(out, (char *)registers + address, *size);
    return OK;
}
int GCWritePort(Handle port, uint64_t address, const void *in, size_t *size) {
    if (gone()) return IO;
    if (address == 8 * TRIGGER_SOFTWARE) {
        char fate = 'o';
        if (load("fate", &fate, 1)) unlink(path("fate"));
        if (registers[TRIGGER_MODE] && !registers[TRIGGER_SOURCE]) expose(fate, now_ms());
        return OK;
    }
    memcpy((char *)registers + address, in, *size);
    FILE *file = fopen(path("registers"), "wb");
    fwrite(registers, 1, sizeof registers, file);
    return fclose(file);
}

int DSClose(Handle h) { return OK; }
int DSGetInfo(Handle h, int32_t what, ANSWER) {
    if (what == 0 || what == 10) TEXT(what ? "Custom" : "stream");
    if (what == 7 || what == 12) GIVE(SIZET, size_t, what == 7 ? PAYLOAD : 1);
    if (what == 8 || what == 9) GIVE(BOOL8, uint8_t, what == 9 || acquiring);
    return NOT_AVAILABLE;
}
int DSAnnounceBuffer(Handle h, void *memory, size_t size, void *user, Handle *out) {
    Buffer *b = buffers;
    while (b->memory) b++;
    *b = (Buffer){memory, user};
    *out = b;
    return OK;
}
int DSRevokeBuffer(Handle h, Buffer *b, void **memory, void **user) {
    if (memory) *memory = b->memory;
    if (user) *user = b->user;
    *b = (Buffer){0};
    return OK;
}
int DSQueueBuffer(Handle h, Buffer *b) { b->queued = 1; return OK; }
int DSFlushQueue(Handle h, int32_t how) {
    for (Buffer *b = buffers; b < buffers + BUFFERS; b++) b->queued = b->order = 0;
    return OK;
}
int DSStartAcquisition(Handle h, int32_t flags, uint64_t count) { started_ms = now_ms(), acquiring = 1; return OK; }
int DSStopAcquisition(Handle h, int32_t flags) { acquiring = 0; return gone() ? IO : OK; }
int DSGetBufferInfo(Handle h, Buffer *b, int32_t what, ANSWER) {
    switch (what) {
    case 0: GIVE(PTR, void *, b->memory);
    case 1: case 9: GIVE(SIZET, size_t, PAYLOAD);
    case 2: GIVE(PTR, void *, b->user);
    case 3: case 28: GIVE(UINT64, uint64_t, b->exposed_ms * 1e6);
    case 7: GIVE(BOOL8, uint8_t, b->incomplete);
    case 8: TEXT("Custom");
    case 10: GIVE(SIZET, size_t, registers[WIDTH]);
    case 11: GIVE(SIZET, size_t, registers[HEIGHT]);
    case 14: GIVE(SIZET, size_t, registers[PADDING]);
    case 16: GIVE(UINT64, uint64_t, b->id);
    case 19: GIVE(SIZET, size_t, 1);
    case 30: GIVE(BOOL8, uint8_t, 0);
    }
    return NOT_AVAILABLE;
}

int GCRegisterEvent(Handle source, int32_t kind, Handle *out) { *out = &event; return kind == 1 ? OK : NOT_IMPLEMENTED; }
int GCUnregisterEvent(Handle source, int32_t kind) { return OK; }
int EventFlush(Handle h) { return OK; }
int EventKill(Handle h) { return OK; }
int EventGetInfo(Handle h, int32_t what, ANSWER) {
    if (what == 0) GIVE(INT32, int32_t, 1);
    GIVE(SIZET, size_t, what < 3 ? 0 : 2 * sizeof(void *));
}
int EventGetData(Handle h, void **out, size_t *size, uint64_t ms) {
    double pulse[2];
    while (read(wire, pulse, sizeof pulse) == sizeof pulse)
        if (registers[TRIGGER_MODE] && registers[TRIGGER_SOURCE]) expose(pulse[1], pulse[0]);
    Buffer *oldest = NULL;
    for (Buffer *b = buffers; b < buffers + BUFFERS; b++)
        if (b->order && (!oldest || b->order < oldest->order)) oldest = b;
    if (!oldest || oldest->due_ms > now_ms()) return TIMEOUT;
    oldest->order = 0;
    out[0] = oldest, out[1] = oldest->user;
    *size = 2 * sizeof(void *);
    return OK;
}

/* A consumer wants these to be there. */
int GCReadPortStacked() { return NOT_IMPLEMENTED; }
int GCWritePortStacked() { return NOT_IMPLEMENTED; }
int EventGetDataInfo() { return NOT_IMPLEMENTED; }
int DSAllocAndAnnounceBuffer() { return NOT_IMPLEMENTED; }
int DSGetBufferID() { return NOT_IMPLEMENTED; }
int DSGetBufferChunkData() { return NOT_IMPLEMENTED; }
