#include "fs/view/layers.h"

#include <inttypes.h>

#include "fs/view/catalog_builder.h"
#include "fs/view/names.h"
#include "fs/view/prefill.h"

static PfsCatalogBuilder *
new_catalog(const void *data, PfsKey key, int spill_folder)
{
    const PfsView *view = data;
    return pfs_catalog_builder_new(view->options, view->cache->options.decode.charset != NULL, key,
                                   spill_folder);
}

static PfsKey
add_list(PfsKey key, char **texts)
{
    for (; texts != NULL && *texts != NULL; texts++)
        key = pfs_key_add_text(key, *texts);
    return pfs_key_add_text(key, NULL);
}

/* Adds the options that affect this layer's scan and no others, so that unlike mounts share what they can. */
static PfsKey
add_options(PfsKey key, const PfsView *view, const PfsRecipe *recipe)
{
    const PfsViewOptions *options = view->options;
    const PfsDecodeOptions *decode = &view->cache->options.decode;
    bool archive = recipe->new_catalog != NULL;
    size_t formats = 0;
    while (pfs_formats[formats] != NULL)
        formats++;
    key = pfs_key_add_numbers(key, PFS_INDEX_VERSION, formats, archive, recipe->max_size, decode->max_window,
                              decode->password != NULL && (archive || recipe->parameters != NULL));
    key = pfs_key_add_text(key, recipe->format->name);
    if (recipe->format == &pfs_format_charset)
        key = pfs_key_add_text(key, decode->charset);
    if (!archive)
        return key;
    key = pfs_key_add_numbers(key, options->keep_suffix, options->max_members, decode->charset != NULL);
    return add_list(add_list(pfs_key_add_text(key, options->name_charset), options->raw), options->also);
}

static void
add_layer(PfsLayers *self, PfsNode *node, const PfsFormat *format, GBytes *parameters, bool archive,
          bool has_readers)
{
    PfsView *view = node->view;
    PfsRecipe recipe = {
        .input = self->bytes,
        .origin = node->origin,
        .format = format,
        .parameters = parameters,
        .max_size = self->budget,
        .depth = self->depth++,
        .secret = self->secret,
        .has_readers = archive || has_readers,
        .divert = archive || has_readers ? NULL : pfs_prefill_take,
        .divert_data = node,
        .new_catalog = archive ? new_catalog : NULL,
        .catalog_data = view,
    };
    recipe.key = self->key = add_options(self->key, view, &recipe);
    g_clear_pointer(&self->layer, pfs_decoded_unref);
    self->layer = pfs_decoded_new(view->cache, &recipe);
}

bool
pfs_layers_salvage(const PfsLayers *self, const PfsViewOptions *options)
{
    return options->on_error == PFS_ON_ERROR_SALVAGE && self->damage->code != PFS_DAMAGE_LIMIT;
}

static bool
has_more(const PfsLayers *self, const PfsView *view, const char *name)
{
    PfsSuffix suffix;
    return pfs_name_suffix(view->options, name, self->stem, &suffix) ||
           view->cache->options.decode.charset != NULL;
}

/* `wrapped`: an archive was expected, and another compressed stream came out. */
static void
add_next(PfsLayers *self, PfsNode *node, const char *name, bool wrapped)
{
    const PfsView *view = node->view;
    const PfsViewOptions *options = view->options;
    PfsSuffix suffix = {&pfs_format_tar, 0, true};
    bool more = !self->is_archive && (self->damage == NULL || pfs_layers_salvage(self, options));
    if (more && (wrapped || pfs_name_suffix(options, name, self->stem, &suffix))) {
        if (self->levels++ < options->max_depth) {
            self->stem = suffix.archive ? 0 : self->stem - suffix.length;
            add_layer(self, node, suffix.format, NULL, suffix.archive, has_more(self, view, name));
            return;
        }
        g_clear_error(&self->damage);
        g_set_error(&self->damage, PFS_DAMAGE, PFS_DAMAGE_LIMIT,
                    "nested more than max_depth=%" PRIu64 " levels deep", options->max_depth);
    } else if (more && view->cache->options.decode.charset != NULL && !self->converted) {
        self->converted = true;
        add_layer(self, node, &pfs_format_charset, NULL, false, false);
        return;
    }
    self->done = true;
}

void
pfs_layers_start(PfsLayers *self, PfsNode *node, const char *name, const PfsFormat *encoding,
                 GBytes *parameters)
{
    if (encoding != NULL)
        add_layer(self, node, encoding, parameters, false, has_more(self, node->view, name));
    else
        add_next(self, node, name, false);
}

void
pfs_layers_advance(PfsLayers *self, PfsNode *node, const char *name, const PfsIndex *index)
{
    pfs_source_unref(self->bytes);
    self->bytes = pfs_source_ref(pfs_decoded_content(self->layer));
    self->key = pfs_key_add_numbers(self->key, index->header.digest, index->header.edges);
    self->secret = pfs_decoded_is_secret(self->layer);
    if (!pfs_index_is_direct(index))
        self->budget -= MIN(self->budget, index->header.size);
    if (index->damage != NULL && (self->damage == NULL || index->damage->code == PFS_DAMAGE_LIMIT)) {
        g_clear_error(&self->damage);
        self->damage = g_error_copy(index->damage);
    }
    self->is_archive = index->header.content == PFS_CONTENT_ARCHIVE;
    add_next(self, node, name, index->header.content == PFS_CONTENT_WRAPPED);
}

PfsLayers
pfs_layers_copy(const PfsLayers *self)
{
    PfsLayers copy = *self;
    pfs_source_ref(copy.bytes);
    if (copy.layer != NULL)
        pfs_source_ref(pfs_decoded_content(copy.layer));
    if (copy.damage != NULL)
        copy.damage = g_error_copy(copy.damage);
    return copy;
}

void
pfs_layers_clear(PfsLayers *self)
{
    g_clear_pointer(&self->bytes, pfs_source_unref);
    g_clear_pointer(&self->layer, pfs_decoded_unref);
    g_clear_error(&self->damage);
}
