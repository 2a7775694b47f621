decode_sources = files(
  'also.c',
  'charset.c',
  'decoder.c',
  'deflate.c',
  'error.c',
  'feed.c',
  'format.c',
  'frames.c',
  'gzip.c',
  'hadoop.c',
  'index.c',
  'inflate.c',
  'input.c',
  'libarchive.c',
  'member.c',
  'parallel.c',
  'points.c',
  'rar.c',
  'scan.c',
  'sevenzip.c',
  'source.c',
  'sum.c',
  'tar.c',
  'unpack.c',
  'zip.c',
  'zip_entry.c',
  'zip_member.c',
  'zstd.c',
)
decode_deps = [
  dependency('threads'),
  dependency('glib-2.0', version: '>= 2.72', include_type: 'system'),
  dependency('libarchive'),
  dependency('libxxhash', version: '>= 0.8'),
  dependency('libzstd'),
]
decode_args = []

isal = dependency('libisal', required: get_option('isal'))
if isal.found()
  decode_sources += files('inflate_isal.c')
  decode_deps += isal
else
  decode_sources += files('inflate_zlib.c')
  decode_deps += dependency('zlib')
endif

# Each of these has an option of its name, and is left out if its library is missing.
codecs = {
  'xz': [dependency('liblzma', required: get_option('xz')), files('liblzma.c', 'lzma.c', 'xz.c')],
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

decode = declare_dependency(
  link_with: static_library(
    'decode', decode_sources,
    c_args: decode_args, dependencies: decode_deps, include_directories: top,
  ),
  dependencies: decode_deps,
  include_directories: top,
)
