foreach name : ['scheduler', 'ledger', 'pattern', 'spill', 'cursors']
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [harness, cache]), suite: ['unit', 'cache'])
endforeach
