decode_sources += files(
  'archive.c',
  'bcj2.c',
  'block.c',
  'chain.c',
  'cursor.c',
  'directory.c',
  'entry.c',
  'header.c',
  'key.c',
  'members.c',
  'methods.c',
  'pipe.c',
  'ppmd.c',
)

if codecs['xz'][0].found()
  decode_sources += files('lzma.c')
endif

libcrypto = dependency('libcrypto', version: '>= 1.1', required: get_option('crypto'))
if libcrypto.found()
  decode_deps += libcrypto
  decode_sources += files('aes.c')
  decode_args += '-DPFS_HAVE_CRYPTO'
endif
