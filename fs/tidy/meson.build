tidy_sources = files(
  'attributes.c',
  'discard.c',
  'disk.c',
  'exchange.c',
  'guard.c',
  'journal.c',
  'mirror.c',
  'readers.c',
  'run_lock.c',
)
