tidy_sources = files(
  'attributes.c',
  'discard.c',
  'disk.c',
  'guard.c',
)
