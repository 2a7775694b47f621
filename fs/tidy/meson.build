tidy_sources = files(
  'attributes.c',
  'compaction.c',
  'cuts.c',
  'discard.c',
  'disk.c',
  'exchange.c',
  'guard.c',
  'gzip_writer.c',
  'journal.c',
  'mirror.c',
  'partitions.c',
  'run_lock.c',
)
