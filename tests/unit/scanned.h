/* Scans bytes in memory and keeps all that the scan reports. The unit tests and fuzz targets share it. */
#pragma once
#include "decode/scan/scan.h"

typedef struct {
    PfsMember member; /* its strings are copies; `parameters` and `damage` are below */
    GBytes *parameters;
    PfsVerdictKind damage;
} Listed;

typedef struct {
    PfsDecoderSetup setup;
    PfsIndex *index; /* nullptr after a fault */
    GError *fault;
    GByteArray *output;
    GArray *members; /* of Listed */
} Scanned;

/* What every scan uses. Change it between scans alone. */
extern PfsDecodeOptions scan_options;
extern uint64_t scan_max_size;

Scanned *scan_source(PfsSource *input, const PfsFormat *format, bool archive, GBytes *parameters);
/* The name's suffix chooses the format. An unknown one is taken as `also=` would take it. */
Scanned *scan_named(const char *name, PfsSource *input);
Scanned *scan_bytes(const char *name, GBytes *input);
void scanned_free(Scanned *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scanned, scanned_free)

/* Scans a member that has an encoding. */
Scanned *scan_member(const Scanned *archive, const Listed *listed);

/* The bytes of a file member, or nullptr if it is damaged. */
GBytes *read_member(const Scanned *archive, const Listed *listed, PfsVerdictKind *damage);

/* Whether a decoder opened at each seek point gives the scan's output, on into the next span. */
bool spans_match(const Scanned *self);
