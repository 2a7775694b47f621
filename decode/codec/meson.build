decode_sources += files(
  'charset.c',
  'compress.c',
  'frames.c',
  'hadoop.c',
  'zstd.c',
)

# Each of these has an option of its name, and is left out if its library is missing.
codecs = {
  'xz': [dependency('liblzma', required: get_option('xz')), files('liblzma.c', 'lzip.c', 'lzma.c', 'xz.c')],
  'brotli': [dependency('libbrotlidec', required: get_option('brotli')), files('brotli.c')],
  'bzip2': [cc.find_library('bz2', has_headers: 'bzlib.h', required: get_option('bzip2')), files('bzip2.c')],
  'lz4': [dependency('liblz4', required: get_option('lz4')), files('lz4.c')],
  'snappy': [cc.find_library('snappy', has_headers: 'snappy-c.h', required: get_option('snappy')), files('snappy.c')],
}
foreach name, codec : codecs
  if codec[0].found()
    decode_deps += codec[0]
    decode_sources += codec[1]
    decode_args += '-DPFS_HAVE_' + name.to_upper()
  endif
endforeach
