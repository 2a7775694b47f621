store_sources = files(
  'arena.c',
  'connection.c',
  'database.c',
  'envelope.c',
  'fingerprint.c',
  'indexes.c',
  'page.c',
  'seal.c',
  'store.c',
  'stored.c',
  'writer.c',
)

store_deps = [dependency('sqlite3', version: '>= 3.34')]
