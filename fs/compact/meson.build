compact_sources = files(
  'codecs.c',
  'compaction.c',
  'dates.c',
  'export.c',
  'grouping.c',
  'part_file.c',
  'partitions.c',
  'record.c',
  'series.c',
  'undo.c',
  'writer.c',
)
compact_deps = [dependency('libdeflate'), declare_dependency(compile_args: decode_args)]
