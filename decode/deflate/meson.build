decode_sources += files(
  'ahead.c',
  'blocks.c',
  'checksum.c',
  'codes.c',
  'deflate.c',
  'gzip.c',
  'inflate.c',
  'pace.c',
  'piece.c',
  'raw.c',
  'starts.c',
  'symbols.c',
)

decode_deps += dependency('zlib')
isal = dependency('libisal', required: get_option('isal'))
if isal.found()
  decode_deps += isal
  decode_args += '-DPFS_HAVE_ISAL'
endif
