#include "fs/archive/layers.h"

#include <inttypes.h>

#include "cache/store/indexes.h"
#include "decode/scan/guess.h"
#include "fs/archive/catalog_builder.h"
#include "fs/tree/names.h"
#include "fs/tree/provisional.h"
#include "fs/tree/source_names.h"

/* What index keys were first made of. A later version of the index, or a further format, must not change
 * them, or users would lose their indexes. pfs_index_is_trusted() deals with both. */
constexpr int KEY_VERSION = 1;
constexpr int KEY_FORMATS = 17;

static PfsCatalogBuilder *
new_catalog(const void *data, unsigned levels, PfsKey key, int spill_folder)
{
    const PfsView *view = data;
    PfsViewOptions options = pfs_options_below(view->options, levels);
    return pfs_catalog_builder_new(&options, pfs_view_voids_sidecars(view), key, spill_folder);
}

static PfsKey
add_list(PfsKey key, char **texts)
{
    for (; texts != nullptr && *texts != nullptr; texts++)
        key = pfs_key_add_text(key, *texts);
    return pfs_key_add_text(key, nullptr);
}

/* Adds the options that affect this layer's scan and no others, so that unlike mounts share what they can. */
static PfsKey
add_options(PfsKey key, const PfsView *view, const PfsRecipe *recipe)
{
    const PfsViewOptions *options = view->options;
    const PfsDecodeOptions *decode = &view->cache->options.decode;
    bool archive = recipe->new_catalog != nullptr;
    key = pfs_key_add_numbers(key, KEY_VERSION, KEY_FORMATS, archive, recipe->max_size, decode->max_window,
                              decode->password != nullptr && (archive || recipe->parameters != nullptr));
    key = pfs_key_add_text(key, recipe->format->name);
    if (recipe->format == &pfs_format_charset)
        key = pfs_key_add_text(key, decode->charset);
    if (!archive)
        return key;
    key = pfs_key_add_numbers(key, options->keep_suffix, options->max_members, decode->charset != nullptr);
    if (options->by_content || options->owners)
        key = pfs_key_add_numbers(key, options->by_content, options->owners,
                                  options->max_depth - recipe->levels);
    /* Under the default options, the names in an archive are what they were in version 1. */
    if (options->max_depth != PFS_DEFAULT_LEVELS || recipe->levels == options->max_depth ||
        options->name_charset != nullptr)
        key = pfs_key_add_numbers(key, options->max_depth);
    return add_list(add_list(pfs_key_add_text(key, options->name_charset), options->raw), options->also);
}

static bool
next_suffix(const PfsLayers *self, const PfsView *view, const char *name, PfsSuffix *suffix)
{
    if (self->by_content)
        *suffix = (PfsSuffix){&pfs_format_by_content, 0, true};
    return self->levels < view->options->max_depth &&
           (self->by_content || pfs_name_suffix(view->options, name, self->stem, suffix));
}

static bool
wants_charset(const PfsLayers *self, const PfsView *view)
{
    return view->cache->options.decode.charset != nullptr && !self->converted;
}

static void
add_layer(PfsLayers *self, PfsNode *node, const char *name, const PfsFormat *format, GBytes *parameters,
          bool archive)
{
    PfsView *view = node->view;
    PfsSuffix suffix;
    bool has_readers = archive || next_suffix(self, view, name, &suffix) || wants_charset(self, view);
    PfsRecipe recipe = {
        .input = self->bytes,
        .origin = node->origin,
        .format = format,
        .parameters = parameters,
        .max_size = self->budget,
        .depth = self->depth++,
        .secret = self->secret,
        .has_readers = has_readers,
        .web_page = pfs_has_suffix(name, self->stem, "html") || pfs_has_suffix(name, self->stem, "htm"),
        /* A lazy mount's scans can outlive their nodes. */
        .divert = has_readers || view->options->lazy ? nullptr : pfs_provisional_take,
        .divert_data = node,
        .new_catalog = archive ? new_catalog : nullptr,
        .catalog_data = view,
        .levels = self->levels,
    };
    recipe.options = add_options(pfs_key_add_numbers((PfsKey){}, recipe.web_page), view, &recipe);
    recipe.top = view->top;
    recipe.key = self->key = add_options(self->key, view, &recipe);
    g_clear_pointer(&self->layer, pfs_stream_unref);
    self->layer = pfs_stream_new(view->cache, &recipe);
}

bool
pfs_layers_are_shown(const PfsLayers *self, const PfsViewOptions *options)
{
    return pfs_verdict_is_usable(self->verdict.kind) ||
           (options->on_error == PFS_ON_ERROR_SALVAGE &&
            pfs_verdict_class(self->verdict.kind) == PFS_CLASS_DAMAGED);
}

static unsigned
gravity(PfsVerdictKind kind)
{
    /* A limit outranks damage, as salvaging would else decode on past it. */
    return kind == PFS_UNREADABLE_LIMIT ? G_MAXUINT
                                        : 2 * pfs_verdict_class(kind) + pfs_verdict_may_hide_rows(kind);
}

static void
note_verdict(PfsLayers *self, PfsVerdict verdict)
{
    if (gravity(verdict.kind) <= gravity(self->verdict.kind))
        return;
    pfs_verdict_clear(&self->verdict);
    self->verdict = pfs_verdict_copy(verdict);
}

/* `wrapped`: an archive was expected, and another compressed stream came out. */
static void
add_next(PfsLayers *self, PfsNode *node, const char *name, bool wrapped)
{
    const PfsView *view = node->view;
    PfsSuffix suffix = {self->unwrapper, 0, true};
    if (wrapped && self->levels == view->options->max_depth) {
        note_verdict(self,
                     (PfsVerdict){PFS_ODD_NOT_AN_ARCHIVE, "it is packed more times than max_depth allows"});
        wrapped = false;
    }
    bool more = !self->is_archive && pfs_layers_are_shown(self, view->options);
    if (more && (wrapped || next_suffix(self, view, name, &suffix))) {
        self->levels++;
        self->stem = suffix.archive ? 0 : self->stem - suffix.length;
        self->by_content = false;
        self->unwrapper = pfs_format_is_guessed(suffix.format) ? suffix.format : &pfs_format_tar;
        bool reads_pieces = self->joined != nullptr && self->bytes == &self->joined->source;
        add_layer(self, node, name, suffix.format, reads_pieces ? self->joined->layout : nullptr,
                  suffix.archive);
    } else if (more && wants_charset(self, view)) {
        self->converted = true;
        add_layer(self, node, name, &pfs_format_charset, nullptr, false);
    } else {
        self->done = true;
    }
}

void
pfs_layers_start(PfsLayers *self, PfsNode *node, const char *name, const PfsFormat *encoding,
                 GBytes *parameters)
{
    if (encoding != nullptr)
        add_layer(self, node, name, encoding, parameters, false);
    else
        add_next(self, node, name, false);
}

void
pfs_layers_start_as(PfsLayers *self, PfsNode *node, const char *name, const PfsSuffix *content)
{
    self->levels++;
    self->stem = 0;
    self->by_content = false;
    self->unwrapper = content->format;
    add_layer(self, node, name, content->format, nullptr, content->archive);
}

void
pfs_layers_advance(PfsLayers *self, PfsNode *node, const char *name, const PfsIndex *index)
{
    if (self->joined != nullptr && self->bytes == &self->joined->source)
        self->joined->has_checksums = !pfs_index_is_direct(index) || index->format == &pfs_format_zip;
    pfs_source_unref(self->bytes);
    self->bytes = pfs_source_ref(pfs_stream_content(self->layer));
    self->key =
        pfs_key_add_numbers(pfs_indexed_lineage(index, self->key), index->header.digest, index->header.edges);
    self->secret = pfs_stream_is_secret(self->layer);
    if (!pfs_index_is_direct(index))
        self->budget -= MIN(self->budget, index->header.size);
    if (self->depth == 1) {
        self->edges = index->header.edges;
        self->has_no_end = index->format->has_no_end;
    }
    note_verdict(self, index->verdict);
    self->is_archive = index->header.content == PFS_CONTENT_ARCHIVE;
    /* A look at the leading bytes has found nothing to decode, and its index says nothing about the text. */
    if (index->format == &pfs_format_stored && index->verdict.kind == PFS_SOUND)
        g_clear_pointer(&self->layer, pfs_stream_unref);
    add_next(self, node, name, index->header.content == PFS_CONTENT_WRAPPED);
}

PfsLayers
pfs_layers_copy(const PfsLayers *self)
{
    PfsLayers copy = *self;
    pfs_source_ref(copy.bytes);
    if (copy.layer != nullptr)
        pfs_source_ref(pfs_stream_content(copy.layer));
    if (copy.joined != nullptr)
        pfs_joined_ref(copy.joined);
    copy.verdict = pfs_verdict_copy(copy.verdict);
    return copy;
}

void
pfs_layers_clear(PfsLayers *self)
{
    g_clear_pointer(&self->bytes, pfs_source_unref);
    g_clear_pointer(&self->layer, pfs_stream_unref);
    g_clear_pointer(&self->joined, pfs_joined_unref);
    pfs_verdict_clear(&self->verdict);
}

bool
pfs_layers_are_current(const PfsLayers *self, PfsFile *origin)
{
    return self->joined != nullptr ? pfs_joined_is_current(self->joined) : pfs_file_is_current(origin);
}
