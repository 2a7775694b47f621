decode_sources = files(
  'charset.c',
  'decoder.c',
  'error.c',
  'feed.c',
  'format.c',
  'gzip.c',
  'index.c',
  'input.c',
  'member.c',
  'points.c',
  'scan.c',
  'source.c',
  'tar.c',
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

decode = declare_dependency(
  link_with: static_library(
    'decode', decode_sources,
    c_args: decode_args, dependencies: decode_deps, include_directories: top,
  ),
  dependencies: decode_deps,
  include_directories: top,
)
