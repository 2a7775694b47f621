decode_sources += files(
  'deflate.c',
  'gzip.c',
  'inflate.c',
)

isal = dependency('libisal', required: get_option('isal'))
if isal.found()
  decode_sources += files('inflate_isal.c')
  decode_deps += isal
else
  decode_sources += files('inflate_zlib.c')
  decode_deps += dependency('zlib')
endif
