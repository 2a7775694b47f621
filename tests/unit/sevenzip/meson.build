foreach name : ['sevenzip', 'sevenzip_limits', 'more_codecs']
  program = executable('test_' + name, 'test_' + name + '.c', 'ordeals.c', dependencies: harness)
  test(name, program, suite: 'unit', timeout: 900)
endforeach
