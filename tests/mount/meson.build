shared_module(
  'faults', 'faults.c',
  dependencies: cc.find_library('dl', required: false), override_options: ['b_sanitize=none'],
)
shared_module('steps', 'steps.c', override_options: ['b_sanitize=none'])
