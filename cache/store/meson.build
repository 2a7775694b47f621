store_sources = files(
  'arena.c',
  'database.c',
  'indexes.c',
  'store.c',
)
