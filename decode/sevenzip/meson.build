decode_sources += files(
  'aes.c',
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

# libarchive mostly loads Nettle anyway, and it needs no setting up. OpenSSL would add 3 ms to every start.
decode_deps += dependency('nettle', version: '>= 3.4')
