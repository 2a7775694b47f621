decode_sources += files(
  'also.c',
  'entry.c',
  'libarchive.c',
  'rar.c',
  'tar.c',
  'unpack.c',
  'zip.c',
  'zip_entry.c',
  'zip_member.c',
)
decode_deps += dependency('libarchive')
