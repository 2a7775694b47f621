cache_sources = files(
  'ahead.c',
  'arena.c',
  'cache.c',
  'chunks.c',
  'courtesy.c',
  'cursors.c',
  'database.c',
  'decoded.c',
  'files.c',
  'origin/entries.c',
  'origin/trust.c',
  'pool.c',
  'scans.c',
  'scrap.c',
  'spill.c',
  'stamp.c',
  'store.c',
  'stream.c',
  'sweep.c',
)
cache_deps = [decode, dependency('sqlite3', version: '>= 3.34')]

cache = declare_dependency(
  link_with: static_library('cache', cache_sources, dependencies: cache_deps),
  dependencies: cache_deps,
)
