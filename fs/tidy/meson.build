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
  'packer.c',
  'partitions.c',
  'run_lock.c',
)
tidy_deps = [
  dependency('libdeflate'),
  dependency('zlib'),
  declare_dependency(compile_args: isal.found() ? ['-DPFS_HAVE_ISAL'] : []),
]
