reshape_sources = files(
  'filtered.c',
  'flat.c',
  'flatten.c',
  'follow.c',
  'joining.c',
  'merge.c',
  'merged.c',
  'part.c',
  'snapshot.c',
  'text.c',
  'wrapper.c',
)
