common = files('fuzz.c') + scanned_sources
targets = {
  'catalog': files('../../fs/archive/catalog.c'),
  'inflate': files('../unit/against_zlib.c'),
}
foreach name : ['7z', 'brotli', 'compress', 'gzip', 'hadoop', 'index', 'lzip', 'names', 'pieces', 'scan', 'tar', 'zip']
  targets += {name: common}
endforeach

foreach name, sources : targets
  executable(
    'fuzz_' + name, 'fuzz_' + name + '.c', sources,
    dependencies: name in ['catalog', 'names'] ? view : decode, link_args: '-fsanitize=fuzzer',
  )
endforeach
