executable(
  'fuzz_inflate', 'fuzz_inflate.c', '../unit/against_zlib.c',
  dependencies: decode, link_args: '-fsanitize=fuzzer',
)

foreach name : ['gzip', 'hadoop', 'tar', 'zip', 'scan', 'index', 'names']
  executable(
    'fuzz_' + name, 'fuzz_' + name + '.c', 'fuzz.c', scanned_sources,
    dependencies: name == 'names' ? view : decode, link_args: '-fsanitize=fuzzer',
  )
endforeach

foreach name : ['7z', 'brotli', 'compress', 'lzip', 'pieces']
  executable('fuzz_' + name, 'fuzz_' + name + '.c', 'fuzz.c', scanned_sources, dependencies: decode, link_args: '-fsanitize=fuzzer')
endforeach
