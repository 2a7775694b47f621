store_sources = files(
  'arena.c',
  'connection.c',
  'database.c',
  'fingerprint.c',
  'indexes.c',
  'page.c',
  'record.c',
  'seal.c',
  'store.c',
  'stored.c',
  'writer.c',
)

store_deps = [dependency('sqlite3', version: '>= 3.34'), dependency('libcrypto', version: '>= 1.1')]
if cc.has_function('XXH3_64bits_dispatch', prefix: '#include <xxh_x86dispatch.h>', dependencies: dependency('libxxhash'))
  store_deps += declare_dependency(compile_args: '-DPFS_HAVE_XXH_DISPATCH')
endif
