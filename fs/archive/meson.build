archive_sources = files(
  'archive.c',
  'catalog.c',
  'catalog_builder.c',
  'catalog_layout.c',
  'catalog_tree.c',
  'layers.c',
  'member_node.c',
  'packed.c',
  'watch.c',
)
