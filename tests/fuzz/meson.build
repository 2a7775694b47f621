foreach name : ['gzip', 'hadoop', 'zip', 'scan', 'index']
  executable(
    'fuzz_' + name, 'fuzz_' + name + '.c', 'fuzz.c', scanned_sources,
    dependencies: decode, link_args: '-fsanitize=fuzzer',
  )
endforeach
