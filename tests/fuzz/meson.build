foreach name : ['gzip', 'hadoop', 'tar', 'zip', 'scan', 'index', 'names']
  executable(
    'fuzz_' + name, 'fuzz_' + name + '.c', 'fuzz.c', scanned_sources,
    dependencies: name == 'names' ? view : decode, link_args: '-fsanitize=fuzzer',
  )
endforeach
