work_sources = files(
  'chunks.c',
  'courtesy.c',
  'pool.c',
)
