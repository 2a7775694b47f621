decode_sources += files(
  'also.c',
  'entry.c',
  'libarchive.c',
  'rar.c',
  'sevenzip.c',
  'tar.c',
  'tar_input.c',
  'tar_member.c',
  'tar_pax.c',
  'tar_sparse.c',
  'unpack.c',
  'zip.c',
  'zip_entry.c',
  'zip_member.c',
)
decode_deps += dependency('libarchive')
