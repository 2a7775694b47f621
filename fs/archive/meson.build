archive_sources = files(
  'archive.c',
  'catalog.c',
  'catalog_builder.c',
  'catalog_layout.c',
  'catalog_tree.c',
  'joined.c',
  'layers.c',
  'member_node.c',
  'owners.c',
  'packed.c',
  'watch.c',
)
