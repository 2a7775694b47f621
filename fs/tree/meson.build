tree_sources = files(
  'access.c',
  'entry.c',
  'folder.c',
  'links.c',
  'name_table.c',
  'names.c',
  'node.c',
  'plain.c',
  'provisional.c',
  'source_names.c',
  'verdict_log.c',
)
