decode_sources += files(
  'chunks.c',
  'crew.c',
  'decoder.c',
  'error.c',
  'feed.c',
  'format.c',
  'helpers.c',
  'input.c',
  'lock.c',
  'member.c',
  'parallel.c',
  'points.c',
  'source.c',
  'sum.c',
  'trailer.c',
  'verdict.c',
)

if cc.has_function('XXH3_64bits_dispatch', prefix: '#include <xxh_x86dispatch.h>', dependencies: decode_deps)
  decode_args += '-DPFS_HAVE_XXH_DISPATCH'
endif
