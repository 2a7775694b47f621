#include "fs/view/content.h"

#include <string.h>

static bool
is_archive(const PfsFormat *format)
{
    return format != NULL && format->file_suffixes == NULL;
}

/* The first bytes of an ISO image show nothing, and those of a jar may be a launcher script. */
static const PfsFormat *
format_by_name_alone(const char *name)
{
    static const char *const suffixes[] = {"iso", "jar"};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        if (pfs_has_suffix(name, strlen(name), suffixes[i]))
            return pfs_format_for_also(suffixes[i]);
    }
    return NULL;
}

bool
pfs_content_identify(PfsSource *file, const char *name, const PfsDecodeOptions *options, PfsSuffix *suffix,
                     GError **error)
{
    uint8_t head[PFS_HEAD_SIZE];
    size_t size = MIN(sizeof head, file->size);
    if (size > 0 && !pfs_source_read(file, head, size, 0, error))
        return false;
    const PfsFormat *format = pfs_format_by_head(head, size);
    *suffix = (PfsSuffix){format != NULL ? format : format_by_name_alone(name), 0, true};
    if (format == NULL || is_archive(format))
        return true;

    g_autoptr(GError) cause = NULL;
    g_autoptr(PfsDecoder) decoder =
        format->open(&(PfsDecoderSetup){.input = file, .options = options}, &cause);
    size = 0;
    bool decodes = decoder != NULL && pfs_decoder_read(decoder, head, sizeof head, &size, &cause);
    if (!decodes && !pfs_is_verdict(cause))
        return pfs_pass_on(error, &cause);
    /* A text can begin with a short magic number, and after zlib's "x^" it may even yield a few bytes. */
    if (!decodes && pfs_verdict_class(cause->code) == PFS_CLASS_DAMAGED &&
        (size == 0 || format == &pfs_format_deflate))
        suffix->format = NULL;
    suffix->archive = is_archive(pfs_format_by_head(head, size));
    return true;
}
